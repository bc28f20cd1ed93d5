apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: without the annotation, the plugin gives up its cordon
state: unselected
object:
  apiVersion: v1
  kind: Node
  metadata: {name: n1}
  spec: {unschedulable: true}
objects:
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: web
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: owner, uid: owner, controller: true}]
    spec: {nodeName: n1, containers: [{name: app, image: app}]}
expect:
  actions:
    - unapply: {apiVersion: v1, kind: Node, name: n1}
    - release
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: any other value counts as no annotation
state: unselected
object:
  apiVersion: v1
  kind: Node
  metadata: {name: n1, annotations: {examples.tholepin.dev/drain: "false"}}
  spec: {unschedulable: true}
expect:
  actions:
    - unapply: {apiVersion: v1, kind: Node, name: n1}
    - release
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a node that is being deleted is released, and stays cordoned
state: deleting
object:
  apiVersion: v1
  kind: Node
  metadata: {name: n1, annotations: {examples.tholepin.dev/drain: "true"}}
  spec: {unschedulable: true}
expect:
  actions:
    - release
