apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pod gets the pool of its namespace, and keeps its own selector and tolerations
admission: {operation: CREATE}
object:
  apiVersion: v1
  kind: Pod
  metadata: {generateName: trainer-, namespace: training}
  spec:
    nodeSelector: {disk: ssd}
    tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}]
    containers: [{name: app, image: busybox}]
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: training, labels: {examples.tholepin.dev/pool: gpu}}}
expect:
  admission:
    changes:
      spec:
        nodeSelector: {examples.tholepin.dev/pool: gpu}
        tolerations:
          - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute}
          - {key: examples.tholepin.dev/pool, operator: Equal, value: gpu, effect: NoSchedule}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pod that already has its pool is not changed
admission: {operation: CREATE}
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: trainer, namespace: training}
  spec:
    nodeSelector: {examples.tholepin.dev/pool: gpu}
    tolerations: [{key: examples.tholepin.dev/pool, value: gpu}]
    containers: [{name: app, image: busybox}]
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: training, labels: {examples.tholepin.dev/pool: gpu}}}
expect:
  admission: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pod that asks for another pool is denied
admission: {operation: CREATE}
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: stray, namespace: training}
  spec:
    nodeSelector: {examples.tholepin.dev/pool: general}
    tolerations: [{key: examples.tholepin.dev/pool, value: general}]
    containers: [{name: app, image: busybox}]
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: training, labels: {examples.tholepin.dev/pool: gpu}}}
expect:
  admission:
    denials:
      - field: spec.nodeSelector[examples.tholepin.dev/pool]
        message: must be "gpu", the pool of the namespace training
      - field: spec.tolerations[0].value
        message: must be "gpu", the pool of the namespace training
