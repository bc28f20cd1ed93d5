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
            projection: &workload
              - kind
              - metadata.name
              - metadata.namespace
              - metadata.uid
              - metadata.annotations
              - metadata.deletionTimestamp
              - spec.paused
              - spec.template.metadata.annotations
              - spec.template.spec.containers.name
              - spec.template.spec.containers.env.name
              - spec.template.spec.containers.env.value
              - spec.template.spec.containers.env.valueFrom
              - spec.template.spec.containers.envFrom.configMap
              - spec.template.spec.containers.envFrom.configMapKeyRef
              - spec.template.spec.containers.envFrom.configMapRef
              - spec.template.spec.containers.envFrom.secret
              - spec.template.spec.containers.envFrom.secretKeyRef
              - spec.template.spec.containers.envFrom.secretRef
              - spec.template.spec.containers.volumeMounts.name
              - spec.template.spec.containers.volumeMounts.secretName
              - spec.template.spec.initContainers.name
              - spec.template.spec.initContainers.env.name
              - spec.template.spec.initContainers.env.value
              - spec.template.spec.initContainers.env.valueFrom
              - spec.template.spec.initContainers.envFrom.configMap
              - spec.template.spec.initContainers.envFrom.configMapKeyRef
              - spec.template.spec.initContainers.envFrom.configMapRef
              - spec.template.spec.initContainers.envFrom.secret
              - spec.template.spec.initContainers.envFrom.secretKeyRef
              - spec.template.spec.initContainers.envFrom.secretRef
              - spec.template.spec.initContainers.volumeMounts.name
              - spec.template.spec.initContainers.volumeMounts.secretName
              - spec.template.spec.volumes.name
              - spec.template.spec.volumes.configMap.name
              - spec.template.spec.volumes.configMap.secretName
              - spec.template.spec.volumes.secret.name
              - spec.template.spec.volumes.secret.secretName
              - spec.template.spec.volumes.projected.sources
          - apiVersion: apps/v1
            kind: StatefulSet
            verbs: [patch]
            projection: *workload
          - apiVersion: apps/v1
            kind: DaemonSet
            verbs: [patch]
            projection: *workload
      - for: {apiVersion: apps/v1, kind: Deployment, projection: ["kind","metadata.name","metadata.namespace","metadata.uid","metadata.annotations","metadata.deletionTimestamp","spec.paused","spec.template.metadata.annotations","spec.template.spec.containers.name","spec.template.spec.containers.env.name","spec.template.spec.containers.env.value","spec.template.spec.containers.env.valueFrom","spec.template.spec.containers.envFrom.configMap","spec.template.spec.containers.envFrom.configMapKeyRef","spec.template.spec.containers.envFrom.configMapRef","spec.template.spec.containers.envFrom.secret","spec.template.spec.containers.envFrom.secretKeyRef","spec.template.spec.containers.envFrom.secretRef","spec.template.spec.containers.volumeMounts.name","spec.template.spec.containers.volumeMounts.secretName","spec.template.spec.initContainers.name","spec.template.spec.initContainers.env.name","spec.template.spec.initContainers.env.value","spec.template.spec.initContainers.env.valueFrom","spec.template.spec.initContainers.envFrom.configMap","spec.template.spec.initContainers.envFrom.configMapKeyRef","spec.template.spec.initContainers.envFrom.configMapRef","spec.template.spec.initContainers.envFrom.secret","spec.template.spec.initContainers.envFrom.secretKeyRef","spec.template.spec.initContainers.envFrom.secretRef","spec.template.spec.initContainers.volumeMounts.name","spec.template.spec.initContainers.volumeMounts.secretName","spec.template.spec.volumes.name","spec.template.spec.volumes.configMap.name","spec.template.spec.volumes.configMap.secretName","spec.template.spec.volumes.secret.name","spec.template.spec.volumes.secret.secretName","spec.template.spec.volumes.projected.sources"]}
        previous: true
        reads:
          - {apiVersion: v1, kind: Namespace, cache: metadata}
          - {apiVersion: v1, kind: ConfigMap}
          - {apiVersion: v1, kind: Secret}
      - for: {apiVersion: apps/v1, kind: StatefulSet, projection: ["kind","metadata.name","metadata.namespace","metadata.uid","metadata.annotations","metadata.deletionTimestamp","spec.paused","spec.template.metadata.annotations","spec.template.spec.containers.name","spec.template.spec.containers.env.name","spec.template.spec.containers.env.value","spec.template.spec.containers.env.valueFrom","spec.template.spec.containers.envFrom.configMap","spec.template.spec.containers.envFrom.configMapKeyRef","spec.template.spec.containers.envFrom.configMapRef","spec.template.spec.containers.envFrom.secret","spec.template.spec.containers.envFrom.secretKeyRef","spec.template.spec.containers.envFrom.secretRef","spec.template.spec.containers.volumeMounts.name","spec.template.spec.containers.volumeMounts.secretName","spec.template.spec.initContainers.name","spec.template.spec.initContainers.env.name","spec.template.spec.initContainers.env.value","spec.template.spec.initContainers.env.valueFrom","spec.template.spec.initContainers.envFrom.configMap","spec.template.spec.initContainers.envFrom.configMapKeyRef","spec.template.spec.initContainers.envFrom.configMapRef","spec.template.spec.initContainers.envFrom.secret","spec.template.spec.initContainers.envFrom.secretKeyRef","spec.template.spec.initContainers.envFrom.secretRef","spec.template.spec.initContainers.volumeMounts.name","spec.template.spec.initContainers.volumeMounts.secretName","spec.template.spec.volumes.name","spec.template.spec.volumes.configMap.name","spec.template.spec.volumes.configMap.secretName","spec.template.spec.volumes.secret.name","spec.template.spec.volumes.secret.secretName","spec.template.spec.volumes.projected.sources"]}
        previous: true
        reads:
          - {apiVersion: v1, kind: Namespace, cache: metadata}
          - {apiVersion: v1, kind: ConfigMap}
          - {apiVersion: v1, kind: Secret}
      - for: {apiVersion: apps/v1, kind: DaemonSet, projection: ["kind","metadata.name","metadata.namespace","metadata.uid","metadata.annotations","metadata.deletionTimestamp","spec.paused","spec.template.metadata.annotations","spec.template.spec.containers.name","spec.template.spec.containers.env.name","spec.template.spec.containers.env.value","spec.template.spec.containers.env.valueFrom","spec.template.spec.containers.envFrom.configMap","spec.template.spec.containers.envFrom.configMapKeyRef","spec.template.spec.containers.envFrom.configMapRef","spec.template.spec.containers.envFrom.secret","spec.template.spec.containers.envFrom.secretKeyRef","spec.template.spec.containers.envFrom.secretRef","spec.template.spec.containers.volumeMounts.name","spec.template.spec.containers.volumeMounts.secretName","spec.template.spec.initContainers.name","spec.template.spec.initContainers.env.name","spec.template.spec.initContainers.env.value","spec.template.spec.initContainers.env.valueFrom","spec.template.spec.initContainers.envFrom.configMap","spec.template.spec.initContainers.envFrom.configMapKeyRef","spec.template.spec.initContainers.envFrom.configMapRef","spec.template.spec.initContainers.envFrom.secret","spec.template.spec.initContainers.envFrom.secretKeyRef","spec.template.spec.initContainers.envFrom.secretRef","spec.template.spec.initContainers.volumeMounts.name","spec.template.spec.initContainers.volumeMounts.secretName","spec.template.spec.volumes.name","spec.template.spec.volumes.configMap.name","spec.template.spec.volumes.configMap.secretName","spec.template.spec.volumes.secret.name","spec.template.spec.volumes.secret.secretName","spec.template.spec.volumes.projected.sources"]}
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
