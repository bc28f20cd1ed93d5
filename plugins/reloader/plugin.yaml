apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata: {name: reloader}
spec:
  module: {oci: "registry.example/reloader:1.0"}
  serviceAccount: {namespace: tholepin-system, name: reloader}
