apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a new pod runs and is ready
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, creationTimestamp: "2026-01-01T00:00:00Z"}
  spec: {containers: [{name: web, image: nginx}]}
expect:
  actions:
    - status:
        containerStatuses:
          - name: web
            image: nginx
            imageID: ""
            lastState: {}
            ready: true
            restartCount: 0
            state:
              running: {startedAt: "2026-01-01T00:00:00Z"}
        phase: Running
        startTime: "2026-01-01T00:00:00Z"
    - condition: {type: Initialized, status: "True"}
    - condition: {type: ContainersReady, status: "True"}
    - condition: {type: Ready, status: "True"}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an annotation makes it fail
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, annotations: {examples.tholepin.dev/simulate: Failed}}
  spec: {containers: [{name: web, image: nginx}]}
expect:
  actions:
    - status:
        containerStatuses:
          - name: web
            image: nginx
            imageID: ""
            lastState: {}
            ready: false
            restartCount: 0
            state:
              terminated: {reason: Error, exitCode: 1}
        phase: Failed
        startTime: "2026-01-01T00:00:00Z"
    - condition: {type: Initialized, status: "True"}
    - condition: {type: ContainersReady, status: "False"}
    - condition: {type: Ready, status: "False"}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pod that has ended stays so
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web}
  status: {phase: Succeeded}
expect:
  actions: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pod that has a kubelet is left to it
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web}
  status: {hostIP: 192.0.2.1}
expect:
  actions: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a gated pod stays pending
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web}
  spec: {schedulingGates: [{name: example.com/quota}]}
expect:
  actions: []
