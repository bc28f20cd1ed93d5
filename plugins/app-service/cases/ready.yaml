apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: enough replicas of the current generation are ready
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: AppService
  metadata: {name: shop, uid: shop-uid}
  spec: {deploymentName: web, replicas: 2, image: httpd}
children:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, generation: 2, labels: {examples.tholepin.dev/app-service: shop-uid}}
    spec:
      replicas: 2
      selector: {matchLabels: {examples.tholepin.dev/app-service: shop-uid}}
      template:
        metadata: {labels: {examples.tholepin.dev/app-service: shop-uid}}
        spec: {containers: [{name: app, image: httpd}]}
    status: {observedGeneration: 2, availableReplicas: 2}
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
    - status: {availableReplicas: 2}
    - condition: {type: Ready, status: "True", reason: Available, message: 2 of 2 replicas are available}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: too few replicas are not ready
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: AppService
  metadata: {name: shop, uid: shop-uid}
  spec: {deploymentName: web, replicas: 2, image: httpd}
children:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, generation: 2, labels: {examples.tholepin.dev/app-service: shop-uid}}
    spec:
      replicas: 2
      selector: {matchLabels: {examples.tholepin.dev/app-service: shop-uid}}
      template:
        metadata: {labels: {examples.tholepin.dev/app-service: shop-uid}}
        spec: {containers: [{name: app, image: httpd}]}
    status: {observedGeneration: 2, availableReplicas: 1}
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
    - status: {availableReplicas: 1}
    - condition: {type: Ready, status: "False", reason: Progressing, message: 1 of 2 replicas are available}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a generation that is not observed yet is not ready
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: AppService
  metadata: {name: shop, uid: shop-uid}
  spec: {deploymentName: web, replicas: 2, image: httpd}
children:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, generation: 2, labels: {examples.tholepin.dev/app-service: shop-uid}}
    spec:
      replicas: 2
      selector: {matchLabels: {examples.tholepin.dev/app-service: shop-uid}}
      template:
        metadata: {labels: {examples.tholepin.dev/app-service: shop-uid}}
        spec: {containers: [{name: app, image: httpd}]}
    status: {observedGeneration: 1, availableReplicas: 2}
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
    - status: {availableReplicas: 2}
    - condition: {type: Ready, status: "False", reason: Progressing, message: 2 of 2 replicas are available}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a Deployment that is about to change is not ready
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: AppService
  metadata: {name: shop, uid: shop-uid}
  spec: {deploymentName: web, replicas: 2, image: httpd}
children:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, generation: 2, labels: {examples.tholepin.dev/app-service: shop-uid}}
    spec:
      replicas: 2
      selector: {matchLabels: {examples.tholepin.dev/app-service: shop-uid}}
      template:
        metadata: {labels: {examples.tholepin.dev/app-service: shop-uid}}
        spec: {containers: [{name: app, image: old}]}
    status: {observedGeneration: 2, availableReplicas: 2}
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
    - status: {availableReplicas: 2}
    - condition: {type: Ready, status: "False", reason: Progressing, message: 2 of 2 replicas are available}
