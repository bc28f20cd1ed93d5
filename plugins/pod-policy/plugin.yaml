apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata: {name: pod-policy}
spec:
  module: {oci: "registry.example/pod-policy:1.0"}
  serviceAccount: {namespace: tholepin-system, name: pod-policy}
  # The default for a built-in kind is Ignore, which lets a pod into any pool while no host answers.
  webhooks: {failurePolicy: Fail}
