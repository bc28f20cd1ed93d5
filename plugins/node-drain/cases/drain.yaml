apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the cordon comes first, and then the node's pods of every namespace are evicted
object:
  apiVersion: v1
  kind: Node
  metadata: {name: n1, annotations: {examples.tholepin.dev/drain: "true"}}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: data
      name: db
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: web
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: elsewhere
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n2, containers: [{name: app, image: app}]}
expect:
  actions:
    - apply:
        object: {apiVersion: v1, kind: Node, metadata: {name: n1}, spec: {unschedulable: true}}
    - evict: {apiVersion: v1, kind: Pod, namespace: data, name: db, onError: continue}
    - evict: {apiVersion: v1, kind: Pod, namespace: shop, name: web, onError: continue}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a node with only mirror pods and DaemonSet pods is drained
config: {force: true, deleteEmptyDirData: true}
object:
  apiVersion: v1
  kind: Node
  metadata: {name: n1, annotations: {examples.tholepin.dev/drain: "true"}}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: agent
      ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: static
      annotations: {kubernetes.io/config.mirror: hash}
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
expect:
  actions:
    - apply:
        object: {apiVersion: v1, kind: Node, metadata: {name: n1}, spec: {unschedulable: true}}
    - event: {reason: Drained, message: "no pods remain, apart from mirror pods and DaemonSet pods"}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: pods with no controller or with an emptyDir are left until they finish, and hold up no other
object:
  apiVersion: v1
  kind: Node
  metadata: {name: n1, annotations: {examples.tholepin.dev/drain: "true"}}
objects:
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: bare}
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: cache
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n1, containers: [{name: app, image: app}], volumes: [{name: scratch, emptyDir: {}}]}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: finished}
    spec: {nodeName: n1, containers: [{name: app, image: app}], volumes: [{name: scratch, emptyDir: {}}]}
    status: {phase: Succeeded}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: web
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
expect:
  actions:
    - apply:
        object: {apiVersion: v1, kind: Node, metadata: {name: n1}, spec: {unschedulable: true}}
    - evict: {apiVersion: v1, kind: Pod, namespace: shop, name: finished, onError: continue}
    - evict: {apiVersion: v1, kind: Pod, namespace: shop, name: web, onError: continue}
    - event:
        type: Warning
        reason: UnmanagedPods
        message: "pods with no controller are left, unless the config sets force: shop/bare"
    - event:
        type: Warning
        reason: EmptyDirPods
        message: "pods with emptyDir volumes are left, unless the config sets deleteEmptyDirData: shop/cache"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the config evicts those too, with its grace period
config: {force: true, deleteEmptyDirData: true, gracePeriodSeconds: 0}
object:
  apiVersion: v1
  kind: Node
  metadata: {name: n1, annotations: {examples.tholepin.dev/drain: "true"}}
objects:
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: bare}
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: cache
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n1, containers: [{name: app, image: app}], volumes: [{name: scratch, emptyDir: {}}]}
expect:
  actions:
    - apply:
        object: {apiVersion: v1, kind: Node, metadata: {name: n1}, spec: {unschedulable: true}}
    - evict: {apiVersion: v1, kind: Pod, namespace: shop, name: bare, gracePeriodSeconds: 0, onError: continue}
    - evict: {apiVersion: v1, kind: Pod, namespace: shop, name: cache, gracePeriodSeconds: 0, onError: continue}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a terminating pod is waited for, and not evicted again
object:
  apiVersion: v1
  kind: Node
  metadata: {name: n1, annotations: {examples.tholepin.dev/drain: "true"}}
  spec: {unschedulable: true}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: web
      deletionTimestamp: "2026-01-01T00:00:30Z"
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
expect:
  actions:
    - apply:
        object: {apiVersion: v1, kind: Node, metadata: {name: n1}, spec: {unschedulable: true}}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pod that a disruption budget protects is reported and tried again
object:
  apiVersion: v1
  kind: Node
  metadata: {name: n1, annotations: {examples.tholepin.dev/drain: "true"}}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: db
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: web
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
failedWrites:
  - {action: evict, apiVersion: v1, kind: Pod, namespace: shop, name: db, reason: WriteFailed, code: 429, message: budget}
expect:
  actions:
    - apply:
        object: {apiVersion: v1, kind: Node, metadata: {name: n1}, spec: {unschedulable: true}}
    - evict: {apiVersion: v1, kind: Pod, namespace: shop, name: db, onError: continue}
    - evict: {apiVersion: v1, kind: Pod, namespace: shop, name: web, onError: continue}
    - event:
        type: Warning
        reason: EvictionBlocked
        message: "pods that a disruption budget protects are tried again: shop/db"
