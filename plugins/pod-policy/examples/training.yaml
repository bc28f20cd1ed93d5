apiVersion: v1
kind: Namespace
metadata:
  name: training
  labels:
    examples.tholepin.dev/pool: gpu
---
# It gets the node selector and the toleration of the pool gpu.
apiVersion: v1
kind: Pod
metadata:
  name: trainer
  namespace: training
spec:
  containers:
    - {name: app, image: busybox}
