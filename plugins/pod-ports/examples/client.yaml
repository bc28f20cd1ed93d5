apiVersion: v1
kind: Pod
metadata:
  name: client
  labels:
    examples.tholepin.dev/network: blue
spec:
  containers:
    - {name: app, image: "nginx:1.27"}
