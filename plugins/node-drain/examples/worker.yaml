# A node with no kubelet, for the cluster of `tholepin dev`.
apiVersion: v1
kind: Node
metadata:
  name: worker
  annotations:
    examples.tholepin.dev/drain: "true"
---
# It has no controller, so it is left until it has finished, unless the config sets `force`.
apiVersion: v1
kind: Pod
metadata:
  name: report
spec:
  nodeName: worker
  restartPolicy: Never
  containers:
    - {name: app, image: busybox}
