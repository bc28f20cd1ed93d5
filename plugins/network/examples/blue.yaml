apiVersion: examples.tholepin.dev/v1alpha1
kind: Network
metadata:
  name: blue
spec:
  cidr: 10.1.0.0/24
  gateway: 10.1.0.1
