apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a refused object shows its cause, and the others are applied
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: ResourceSet
  metadata: {name: team}
  spec:
    resources:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
failedWrites:
  - {action: child, apiVersion: v1, kind: ConfigMap, namespace: default, name: extra, reason: WriteFailed, code: 403, message: exceeded quota}
expect:
  actions:
    - child:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: extra}
        onError: continue
    - child:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: settings}
          data: {colour: blue}
        onError: continue
    - prune: {kind: "*", group: "*"}
    - status:
        resources:
          - apiVersion: v1
            kind: ConfigMap
            name: extra
            message: exceeded quota
            ready: false
          - apiVersion: v1
            kind: ConfigMap
            name: settings
            namespace: default
            message: it is ready
            ready: true
    - condition:
        type: Ready
        status: "False"
        reason: WriteFailed
        message: "1 of 2 objects are ready; ConfigMap extra: exceeded quota"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: malformed entries show their causes, and nothing is pruned
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: ResourceSet
  metadata: {name: team}
  spec:
    resources:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
      - {apiVersion: v1, kind: Secret}
      - {apiVersion: v1, metadata: {name: old}}
      - {apiVersion: v1, kind: Secret, metadata: {name: old, labels: {version: 2}}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
expect:
  actions:
    - child:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: settings}
          data: {colour: blue}
        onError: continue
    - status:
        resources:
          - apiVersion: v1
            kind: ConfigMap
            name: settings
            namespace: default
            message: it is ready
            ready: true
          - apiVersion: v1
            kind: Secret
            name: ""
            message: "spec.resources[1]: metadata.name is missing"
            ready: false
          - apiVersion: v1
            kind: ""
            name: old
            message: "spec.resources[2]: kind is missing"
            ready: false
          - apiVersion: v1
            kind: Secret
            name: old
            message: "spec.resources[3]: metadata.labels[version] must be a string: put it in quotes"
            ready: false
          - apiVersion: v1
            kind: ConfigMap
            name: settings
            namespace: default
            message: "spec.resources[4]: it is listed twice: remove it or spec.resources[0]"
            ready: false
    - condition:
        type: Ready
        status: "False"
        reason: InvalidResource
        message: "1 of 5 objects are ready, and nothing is pruned; spec.resources[1]: metadata.name is missing"
