apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a source is looked for only in the trust namespace
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources: [{configMap: {name: source, key: ca.crt}}]
    target: {configMap: {key: ca.crt}}
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: source, namespace: default}}
expect:
  failure:
    reason: SourceNotFound
    message: "ConfigMap cert-manager/source does not exist: create it"
    permanent: true
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a source lacks the key
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources: [{secret: {name: source, key: ca.crt}}]
    target: {configMap: {key: ca.crt}}
objects:
  - {apiVersion: v1, kind: Secret, metadata: {name: source, namespace: cert-manager}}
expect:
  failure:
    reason: SourceNotFound
    message: "Secret cert-manager/source has no key \"ca.crt\": add it"
    permanent: true
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: includeAllKeys is refused for a TLS Secret
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources: [{secret: {name: source, includeAllKeys: true}}]
    target: {configMap: {key: ca.crt}}
objects:
  - {apiVersion: v1, kind: Secret, type: kubernetes.io/tls, metadata: {name: source, namespace: cert-manager}}
expect:
  failure:
    reason: SourceBuildError
    message: "cannot use Secret cert-manager/source: includeAllKeys would read its private key: name one key"
    permanent: true
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the only certificate has expired
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
config: {filterExpiredCertificates: true}
time: "2060-01-01T00:00:00Z"
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources:
      - inLine: |-
          -----BEGIN CERTIFICATE-----
          MIH7MIGuoAMCAQICFAVO0+ACRgHSfWizO5vn1DY9DRDPMAUGAytlcDAVMRMwEQYD
          VQQDDApFeGFtcGxlIENBMB4XDTI2MTIyOTE4MDYzMFoXDTQ2MDIyNzE4MDYzMFow
          FTETMBEGA1UEAwwKRXhhbXBsZSBDQTAqMAUGAytlcAMhAEmIdqadAvoTOA5XEoM8
          YWSeSfn5Rv0KhAB/+aWxoA6QoxAwDjAMBgNVHRMEBTADAQH/MAUGAytlcANBAPX0
          17xj7Sv+4IPRhqm3JmL6o96coyW946vHunUdF2FMG366Bk0YSEyJJNDqxebNBX0x
          vpu9i2/EUkWya1q2Tww=
          -----END CERTIFICATE-----
    target: {configMap: {key: ca.crt}}
expect:
  failure:
    reason: SourceNotFound
    message: "the sources hold no certificate that passes the filters: add one"
    permanent: true
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: Secret targets are off by default
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources:
      - inLine: |-
          -----BEGIN CERTIFICATE-----
          MIH7MIGuoAMCAQICFAVO0+ACRgHSfWizO5vn1DY9DRDPMAUGAytlcDAVMRMwEQYD
          VQQDDApFeGFtcGxlIENBMB4XDTI2MTIyOTE4MDYzMFoXDTQ2MDIyNzE4MDYzMFow
          FTETMBEGA1UEAwwKRXhhbXBsZSBDQTAqMAUGAytlcAMhAEmIdqadAvoTOA5XEoM8
          YWSeSfn5Rv0KhAB/+aWxoA6QoxAwDjAMBgNVHRMEBTADAQH/MAUGAytlcANBAPX0
          17xj7Sv+4IPRhqm3JmL6o96coyW946vHunUdF2FMG366Bk0YSEyJJNDqxebNBX0x
          vpu9i2/EUkWya1q2Tww=
          -----END CERTIFICATE-----
    target: {secret: {key: ca.crt}}
expect:
  failure:
    reason: SecretTargetsDisabled
    message: "Secret targets are off: set secretTargetsEnabled in the plugin's config"
    permanent: true
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the default CAs are turned off
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
config: {defaultPackage: {enabled: false}}
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources: [{useDefaultCAs: true}]
    target: {configMap: {key: ca.crt}}
expect:
  failure:
    reason: SourceNotFound
    message: "there are no default CAs: set defaultPackage.enabled in the plugin's config"
    permanent: true
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the default package is not one
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
config: {defaultPackage: {configMap: cas}}
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources: [{useDefaultCAs: true}]
    target: {configMap: {key: ca.crt}}
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: cas, namespace: cert-manager}, data: {package.json: "{}"}}
expect:
  failure:
    reason: SourceBuildError
    message: "cannot use the key \"package.json\" of ConfigMap cert-manager/cas: it is not a package: give JSON with the texts \"name\", \"version\" and \"bundle\""
    permanent: true
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a Bundle that the webhook would refuse is not carried out
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources: [{configMap: {name: roots, key: ca.crt}}]
    target: {configMap: {key: ca.crt}}
expect:
  failure:
    reason: InvalidBundle
    message: "spec.sources[0].configMap: is also the Bundle's target: use another name or key"
    permanent: true
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the trust namespace must be a name
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
config: {trustNamespace: "a,b"}
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources: [{useDefaultCAs: true}]
expect:
  failure:
    reason: InvalidConfig
    message: "trustNamespace has \"a,b\": give the name of one namespace"
    permanent: true
