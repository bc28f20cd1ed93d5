apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata: {name: cron-job}
spec:
  module: {oci: "registry.example/cron-job:1.0"}
  serviceAccount: {namespace: tholepin-system, name: cron-job}
