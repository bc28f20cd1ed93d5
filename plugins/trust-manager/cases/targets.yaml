apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: each selected namespace that is not terminating gets the certificates, without duplicates or comments
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources:
      - inLine: |-
          # A comment
          -----BEGIN CERTIFICATE-----
          MIH7MIGuoAMCAQICFAVO0+ACRgHSfWizO5vn1DY9DRDPMAUGAytlcDAVMRMwEQYD
          VQQDDApFeGFtcGxlIENBMB4XDTI2MTIyOTE4MDYzMFoXDTQ2MDIyNzE4MDYzMFow
          FTETMBEGA1UEAwwKRXhhbXBsZSBDQTAqMAUGAytlcAMhAEmIdqadAvoTOA5XEoM8
          YWSeSfn5Rv0KhAB/+aWxoA6QoxAwDjAMBgNVHRMEBTADAQH/MAUGAytlcANBAPX0
          17xj7Sv+4IPRhqm3JmL6o96coyW946vHunUdF2FMG366Bk0YSEyJJNDqxebNBX0x
          vpu9i2/EUkWya1q2Tww=
          -----END CERTIFICATE-----
      - configMap: {name: source, key: ca.crt}
    target: {configMap: {key: ca.crt}, namespaceSelector: {matchLabels: {team: "yes"}}}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {team: "yes"}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: b, labels: {team: "yes"}, deletionTimestamp: "2026-01-01T00:00:00Z"}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: c}}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: source, namespace: cert-manager}
    data:
      ca.crt: |-
        -----BEGIN CERTIFICATE-----
        MIH7MIGuoAMCAQICFAVO0+ACRgHSfWizO5vn1DY9DRDPMAUGAytlcDAVMRMwEQYD
        VQQDDApFeGFtcGxlIENBMB4XDTI2MTIyOTE4MDYzMFoXDTQ2MDIyNzE4MDYzMFow
        FTETMBEGA1UEAwwKRXhhbXBsZSBDQTAqMAUGAytlcAMhAEmIdqadAvoTOA5XEoM8
        YWSeSfn5Rv0KhAB/+aWxoA6QoxAwDjAMBgNVHRMEBTADAQH/MAUGAytlcANBAPX0
        17xj7Sv+4IPRhqm3JmL6o96coyW946vHunUdF2FMG366Bk0YSEyJJNDqxebNBX0x
        vpu9i2/EUkWya1q2Tww=
        -----END CERTIFICATE-----
expect:
  actions:
    - child:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: roots
            namespace: a
            annotations:
              trust.cert-manager.io/hash: bd2ece509eca9071ce2319265712328e5d6fecda33d00e4fc1c513150625b501
            labels: {trust.cert-manager.io/bundle: roots}
          data:
            ca.crt: |-
              -----BEGIN CERTIFICATE-----
              MIH7MIGuoAMCAQICFAVO0+ACRgHSfWizO5vn1DY9DRDPMAUGAytlcDAVMRMwEQYD
              VQQDDApFeGFtcGxlIENBMB4XDTI2MTIyOTE4MDYzMFoXDTQ2MDIyNzE4MDYzMFow
              FTETMBEGA1UEAwwKRXhhbXBsZSBDQTAqMAUGAytlcAMhAEmIdqadAvoTOA5XEoM8
              YWSeSfn5Rv0KhAB/+aWxoA6QoxAwDjAMBgNVHRMEBTADAQH/MAUGAytlcANBAPX0
              17xj7Sv+4IPRhqm3JmL6o96coyW946vHunUdF2FMG366Bk0YSEyJJNDqxebNBX0x
              vpu9i2/EUkWya1q2Tww=
              -----END CERTIFICATE-----
        adopt: true
        onError: continue
        strategy: byMetadata
    - status: {}
    - condition:
        type: Synced
        status: "True"
        reason: Synced
        message: every selected namespace has the Bundle's certificates
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a current target is not written, and one outside targetNamespaces is left alone
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
config: {targetNamespaces: [a]}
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
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: b}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: c}}
children:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      {name: roots, namespace: a, labels: {trust.cert-manager.io/bundle: roots}, annotations: {trust.cert-manager.io/hash: bd2ece509eca9071ce2319265712328e5d6fecda33d00e4fc1c513150625b501}}
    data:
      ca.crt: |-
        -----BEGIN CERTIFICATE-----
        MIH7MIGuoAMCAQICFAVO0+ACRgHSfWizO5vn1DY9DRDPMAUGAytlcDAVMRMwEQYD
        VQQDDApFeGFtcGxlIENBMB4XDTI2MTIyOTE4MDYzMFoXDTQ2MDIyNzE4MDYzMFow
        FTETMBEGA1UEAwwKRXhhbXBsZSBDQTAqMAUGAytlcAMhAEmIdqadAvoTOA5XEoM8
        YWSeSfn5Rv0KhAB/+aWxoA6QoxAwDjAMBgNVHRMEBTADAQH/MAUGAytlcANBAPX0
        17xj7Sv+4IPRhqm3JmL6o96coyW946vHunUdF2FMG366Bk0YSEyJJNDqxebNBX0x
        vpu9i2/EUkWya1q2Tww=
        -----END CERTIFICATE-----
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      {name: roots, namespace: b, labels: {trust.cert-manager.io/bundle: roots}, annotations: {trust.cert-manager.io/hash: old}}
    data: {ca.crt: old}
expect:
  actions:
    - status: {}
    - condition:
        type: Synced
        status: "True"
        reason: Synced
        message: every selected namespace has the Bundle's certificates
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an unwanted target is deleted, unless it may hold keys of others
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
    target: {configMap: {key: ca.crt}, namespaceSelector: {matchLabels: {team: "yes"}}}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: b}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: c}}
children:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      {name: roots, namespace: a, labels: {trust.cert-manager.io/bundle: roots}, annotations: {trust.cert-manager.io/hash: bd2ece509eca9071ce2319265712328e5d6fecda33d00e4fc1c513150625b501}}
    data:
      ca.crt: |-
        -----BEGIN CERTIFICATE-----
        MIH7MIGuoAMCAQICFAVO0+ACRgHSfWizO5vn1DY9DRDPMAUGAytlcDAVMRMwEQYD
        VQQDDApFeGFtcGxlIENBMB4XDTI2MTIyOTE4MDYzMFoXDTQ2MDIyNzE4MDYzMFow
        FTETMBEGA1UEAwwKRXhhbXBsZSBDQTAqMAUGAytlcAMhAEmIdqadAvoTOA5XEoM8
        YWSeSfn5Rv0KhAB/+aWxoA6QoxAwDjAMBgNVHRMEBTADAQH/MAUGAytlcANBAPX0
        17xj7Sv+4IPRhqm3JmL6o96coyW946vHunUdF2FMG366Bk0YSEyJJNDqxebNBX0x
        vpu9i2/EUkWya1q2Tww=
        -----END CERTIFICATE-----
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      {name: roots, namespace: b, labels: {trust.cert-manager.io/bundle: roots}, annotations: {trust.cert-manager.io/hash: old}}
    data: {ca.crt: old, theirs: stays}
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      {name: roots, namespace: c, labels: {trust.cert-manager.io/bundle: roots}}
expect:
  actions:
    - delete:
        apiVersion: v1
        kind: ConfigMap
        name: roots
        namespace: a
        ifUnchanged: true
        onError: continue
    - child:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: roots
            namespace: b
            labels: {trust.cert-manager.io/bundle: roots}
        onError: continue
    - delete:
        apiVersion: v1
        kind: ConfigMap
        name: roots
        namespace: c
        ifUnchanged: true
        onError: continue
    - status: {}
    - condition:
        type: Synced
        status: "True"
        reason: Synced
        message: every selected namespace has the Bundle's certificates
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an object of another controller is left alone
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
    target: {configMap: {key: ca.crt}}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: a}}
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: roots
      namespace: a
      ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: u-2, controller: true}]
expect:
  actions:
    - event:
        type: Warning
        reason: SyncConfigMapTargetFailed
        message: "ConfigMap a/roots belongs to Deployment web: delete it, or leave out its namespace"
    - condition:
        type: Synced
        status: "False"
        reason: SyncConfigMapTargetFailed
        message: "ConfigMap a/roots belongs to Deployment web: delete it, or leave out its namespace"
