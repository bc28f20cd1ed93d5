apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: it patches workloads, and deletes nothing
expect:
  manifest:
    controllers:
      - for:
          apiVersion: v1
          kind: Namespace
          cache: metadata
          triggers: [labels]
        reads:
          - {apiVersion: v1, kind: ConfigMap}
          - {apiVersion: v1, kind: Secret}
        writes:
          - {apiVersion: v1, kind: Secret}
          - apiVersion: apps/v1
            kind: Deployment
            verbs: [patch]
          - apiVersion: apps/v1
            kind: StatefulSet
            verbs: [patch]
          - apiVersion: apps/v1
            kind: DaemonSet
            verbs: [patch]
      - for: {apiVersion: apps/v1, kind: Deployment}
        previous: true
        reads:
          - {apiVersion: v1, kind: Namespace, cache: metadata}
          - {apiVersion: v1, kind: ConfigMap}
          - {apiVersion: v1, kind: Secret}
      - for: {apiVersion: apps/v1, kind: StatefulSet}
        previous: true
        reads:
          - {apiVersion: v1, kind: Namespace, cache: metadata}
          - {apiVersion: v1, kind: ConfigMap}
          - {apiVersion: v1, kind: Secret}
      - for: {apiVersion: apps/v1, kind: DaemonSet}
        previous: true
        reads:
          - {apiVersion: v1, kind: Namespace, cache: metadata}
          - {apiVersion: v1, kind: ConfigMap}
          - {apiVersion: v1, kind: Secret}
    metrics:
      - type: counter
        name: reloader_reload_executed_total
        help: Restarts of workloads.
        labels: [success]
