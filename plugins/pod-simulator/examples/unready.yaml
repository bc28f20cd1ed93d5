apiVersion: v1
kind: Pod
metadata:
  name: unready
  annotations:
    examples.tholepin.dev/simulate: Unready
spec:
  containers:
    - {name: app, image: "nginx:1.27"}
