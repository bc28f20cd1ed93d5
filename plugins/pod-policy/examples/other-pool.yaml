# It is denied, because its namespace has the pool gpu.
apiVersion: v1
kind: Pod
metadata:
  name: stray
  namespace: training
spec:
  nodeSelector:
    examples.tholepin.dev/pool: general
  containers:
    - {name: app, image: busybox}
