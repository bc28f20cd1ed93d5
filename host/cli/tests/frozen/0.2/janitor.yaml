apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata: {name: janitor}
spec:
  kinds:
    - {group: "", kind: ConfigMap}
    - {group: "*.frozen.tholepin.dev"}
