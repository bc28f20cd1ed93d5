apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata: {name: reflector}
spec:
  module: {oci: "registry.example/reflector:1.0"}
  serviceAccount: {namespace: tholepin-system, name: reflector}
