# Every namespace labelled trust=yes gets the ConfigMap ca-bundle, with the public CAs and one of your own.
apiVersion: v1
kind: ConfigMap
metadata: {name: example-ca, namespace: cert-manager}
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
---
apiVersion: trust.cert-manager.io/v1alpha1
kind: Bundle
metadata: {name: ca-bundle}
spec:
  sources:
    - useDefaultCAs: true
    - configMap: {name: example-ca, key: ca.crt}
  target:
    configMap: {key: ca-certificates.crt}
    additionalFormats:
      pkcs12: {key: truststore.p12}
    namespaceSelector:
      matchLabels: {trust: "yes"}
