apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a Namespace and a CRD are applied before their objects
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: ResourceSet
  metadata: {name: team}
  spec:
    resources:
      - {apiVersion: example.com/v1, kind: Widget, metadata: {namespace: blue, name: w}}
      - {apiVersion: v1, kind: Namespace, metadata: {name: blue}}
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: widgets.example.com}
        spec:
          group: example.com
          scope: Namespaced
          names: {kind: Widget, plural: widgets}
          versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
kinds:
  - {apiVersion: example.com/v1, kind: Widget, installed: false}
expect:
  actions:
    - child:
        object:
          apiVersion: v1
          kind: Namespace
          metadata: {name: blue}
        onError: continue
    - child:
        object:
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: {name: widgets.example.com}
          spec:
            group: example.com
            names: {kind: Widget, plural: widgets}
            scope: Namespaced
            versions:
              - name: v1
                schema:
                  openAPIV3Schema: {type: object}
                served: true
                storage: true
        onError: continue
    - child:
        object:
          apiVersion: example.com/v1
          kind: Widget
          metadata: {name: w, namespace: blue}
        onError: continue
    - prune: {kind: "*", group: "*"}
    - status:
        resources:
          - apiVersion: example.com/v1
            kind: Widget
            name: w
            namespace: blue
            message: it is being created
            ready: false
          - apiVersion: v1
            kind: Namespace
            name: blue
            message: it is being created
            ready: false
          - apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            name: widgets.example.com
            message: it is being created
            ready: false
    - condition:
        type: Ready
        status: "False"
        reason: Progressing
        message: "0 of 3 objects are ready; Widget w: it is being created"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a set whose objects are ready is ready, and prunes the rest
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: ResourceSet
  metadata: {name: team}
  spec:
    resources:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
  - {apiVersion: v1, kind: Secret, metadata: {name: old}}
expect:
  actions:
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
            name: settings
            namespace: default
            message: it is ready
            ready: true
    - condition:
        type: Ready
        status: "True"
        reason: Available
        message: 1 of 1 objects are ready
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an object that waits keeps the set from being ready
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: ResourceSet
  metadata: {name: team}
  spec:
    resources:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
      - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, status: {phase: Pending}}
expect:
  actions:
    - child:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: settings}
          data: {colour: blue}
        onError: continue
    - child:
        object:
          apiVersion: v1
          kind: PersistentVolumeClaim
          metadata: {name: data}
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests: {storage: 1Gi}
        onError: continue
    - prune: {kind: "*", group: "*"}
    - status:
        resources:
          - apiVersion: v1
            kind: ConfigMap
            name: settings
            namespace: default
            message: it is ready
            ready: true
          - apiVersion: v1
            kind: PersistentVolumeClaim
            name: data
            namespace: default
            message: its phase is Pending
            ready: false
    - condition:
        type: Ready
        status: "False"
        reason: Progressing
        message: "1 of 2 objects are ready; PersistentVolumeClaim data: its phase is Pending"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an object that differs is not ready until it is updated
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: ResourceSet
  metadata: {name: team}
  spec:
    resources:
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: blue}}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}
expect:
  actions:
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
            name: settings
            namespace: default
            message: it is being updated
            ready: false
    - condition:
        type: Ready
        status: "False"
        reason: Progressing
        message: "0 of 1 objects are ready; ConfigMap settings: it is being updated"
    - requeueAfter: 2s
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an empty set prunes everything
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: ResourceSet
  metadata: {name: team}
  spec:
    resources: []
children:
  - {apiVersion: v1, kind: Secret, metadata: {name: old}}
expect:
  actions:
    - prune: {kind: "*", group: "*"}
    - status:
        resources: []
    - condition:
        type: Ready
        status: "True"
        reason: Available
        message: 0 of 0 objects are ready
