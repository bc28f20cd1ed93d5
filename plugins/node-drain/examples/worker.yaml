# A node with no kubelet, for the cluster of `tholepin dev`, and two pods on it.
apiVersion: v1
kind: Node
metadata:
  name: worker
  annotations:
    examples.tholepin.dev/drain: "true"
---
# It has no controller, so it is left unless the config sets `force`.
apiVersion: v1
kind: Pod
metadata:
  name: unmanaged
spec:
  nodeName: worker
  terminationGracePeriodSeconds: 0
  containers:
    - {name: app, image: nginx}
---
# It is evicted. The Job does not replace it, and its pods need no kubelet to go.
apiVersion: batch/v1
kind: Job
metadata:
  name: managed
spec:
  backoffLimit: 0
  template:
    spec:
      nodeName: worker
      restartPolicy: Never
      terminationGracePeriodSeconds: 0
      containers:
        - {name: app, image: nginx}
