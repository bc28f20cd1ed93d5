apiVersion: v1
kind: Pod
metadata:
  name: watched
  labels: {app: watched}
spec:
  containers:
    - {name: app, image: "nginx:1.27"}
