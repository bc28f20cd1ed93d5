apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a new AppService gets its Deployment
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: AppService
  metadata: {name: shop, uid: shop-uid}
  spec: {deploymentName: web, replicas: 2, image: httpd}
expect:
  actions:
    - child:
        object:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: web, labels: {examples.tholepin.dev/app-service: shop-uid}}
          spec:
            replicas: 2
            selector: {matchLabels: {examples.tholepin.dev/app-service: shop-uid}}
            template:
              metadata: {labels: {examples.tholepin.dev/app-service: shop-uid}}
              spec: {containers: [{name: app, image: httpd}]}
    - prune: {apiVersion: apps/v1, kind: Deployment}
    - status: {availableReplicas: 0}
    - condition: {type: Ready, status: "False", reason: Progressing, message: 0 of 2 replicas are available}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: unset replicas are left out, and the prefix goes before the name
config: {namePrefix: v2-}
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: AppService
  metadata: {name: shop, uid: shop-uid}
  spec: {deploymentName: web}
expect:
  actions:
    - child:
        object:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: v2-web, labels: {examples.tholepin.dev/app-service: shop-uid}}
          spec:
            selector: {matchLabels: {examples.tholepin.dev/app-service: shop-uid}}
            template:
              metadata: {labels: {examples.tholepin.dev/app-service: shop-uid}}
              spec: {containers: [{name: app, image: nginx}]}
    - prune: {apiVersion: apps/v1, kind: Deployment}
    - status: {availableReplicas: 0}
    - condition: {type: Ready, status: "False", reason: Progressing, message: 0 of 1 replicas are available}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: no name is a permanent failure
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: AppService
  metadata: {name: shop, uid: shop-uid}
  spec: {replicas: 2}
expect:
  failure: {reason: InvalidSpec, message: spec.deploymentName is empty, permanent: true}
