apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata: {name: trust-manager}
spec:
  module: {oci: "registry.example/trust-manager:1.0"}
  serviceAccount: {namespace: tholepin-system, name: trust-manager}
  crds: skip
  takeOver: {fieldManagers: [trust-manager]}
  webhooks: {failurePolicy: Fail}
  config:
    trustNamespace: cert-manager
