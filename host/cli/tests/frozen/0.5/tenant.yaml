apiVersion: tholepin.dev/v1alpha1
kind: NamespacedPlugin
metadata: {name: mirror, namespace: team}
spec:
  module: {oci: "registry.example/team/mirror:1"}
  serviceAccount: {name: mirror}
  rollout:
    canary: {percent: 10, duration: 5m}
