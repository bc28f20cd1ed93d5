apiVersion: examples.tholepin.dev/v1alpha1
kind: PodSet
metadata:
  name: web
spec:
  replicas: 3
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - {name: web, image: "nginx:1.27"}
