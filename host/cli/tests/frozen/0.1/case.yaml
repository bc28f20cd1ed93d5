apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a child that is as wanted is ready, and a stray one is pruned
config: {namePrefix: old-}
namespaces: [default]
limits: {memory: 64Mi, timeout: 1m}
time: 2026-03-01T12:00:00Z
seed: frozen
state: live
lastFailure: {reason: WriteFailed, message: the server was away, attempts: 2}
kinds: [{apiVersion: apps/v1, kind: Deployment, scope: Namespaced}]
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: AppService
  metadata: {name: shop, uid: shop-uid}
  spec: {deploymentName: web, replicas: 2}
objects:
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: foreign}}
children:
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: stray}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: old-web, generation: 1, labels: &labels {examples.tholepin.dev/app-service: shop-uid}}
    spec: &wanted
      replicas: 2
      selector: {matchLabels: *labels}
      template:
        metadata: {labels: *labels}
        spec: {containers: [{name: app, image: nginx}]}
    status: {observedGeneration: 1, availableReplicas: 2}
expect:
  actions:
    - child:
        object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: old-web, labels: *labels}, spec: *wanted}
    - prune: {apiVersion: apps/v1, kind: Deployment}
    - status: {availableReplicas: 2}
    - condition: {type: Ready, status: "True", reason: Available, message: 2 of 2 replicas are available}
  log: []
  requests: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a missing name is a permanent failure
object: {apiVersion: examples.tholepin.dev/v1alpha1, kind: AppService, metadata: {name: shop}, spec: {}}
expect:
  failure: {reason: InvalidSpec, permanent: true, contains: deploymentName}
