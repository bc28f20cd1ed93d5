apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a failed pod is deleted and replaced
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: PodSet
  metadata: {name: web}
  spec:
    replicas: 2
    template:
      metadata: {labels: {app: web}}
      spec: {containers: [{name: web, image: nginx}]}
children:
  - {apiVersion: v1, kind: Pod, metadata: {name: web-a}, spec: {containers: [{name: app, image: nginx}]}, status: {conditions: [{type: Ready, status: "True"}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-b}, spec: {containers: [{name: app, image: nginx}]}, status: {phase: Failed}}
expect:
  actions:
    - status: {readyReplicas: 1, replicas: 1}
    - condition:
        type: Ready
        status: "False"
        reason: Progressing
        message: "pods: 2 wanted, 1 present, 1 ready"
    - delete: {apiVersion: v1, kind: Pod, name: web-b}
    - create:
        object:
          apiVersion: v1
          kind: Pod
          metadata:
            name: web-ktlv8
            labels: {app: web}
          spec:
            containers:
              - {name: web, image: nginx}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an unready pod is removed first
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: PodSet
  metadata: {name: web}
  spec:
    replicas: 1
    template:
      metadata: {labels: {app: web}}
      spec: {containers: [{name: web, image: nginx}]}
children:
  - {apiVersion: v1, kind: Pod, metadata: {name: web-a}, spec: {containers: [{name: app, image: nginx}]}, status: {phase: Pending}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-b}, spec: {containers: [{name: app, image: nginx}]}, status: {conditions: [{type: Ready, status: "True"}]}}
expect:
  actions:
    - status: {readyReplicas: 1, replicas: 2}
    - condition:
        type: Ready
        status: "False"
        reason: Progressing
        message: "pods: 1 wanted, 2 present, 1 ready"
    - delete: {apiVersion: v1, kind: Pod, name: web-a}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pod with the same labels is not counted
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: PodSet
  metadata: {name: web}
  spec:
    replicas: 0
    template:
      metadata: {labels: {app: web}}
      spec: {containers: [{name: web, image: nginx}]}
objects:
  - {apiVersion: v1, kind: Pod, metadata: {name: other, labels: {app: web}}, spec: {containers: [{name: app, image: nginx}]}}
expect:
  actions:
    - status: {readyReplicas: 0, replicas: 0}
    - condition:
        type: Ready
        status: "True"
        reason: Available
        message: "pods: 0 wanted, 0 present, 0 ready"
