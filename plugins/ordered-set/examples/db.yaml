apiVersion: examples.tholepin.dev/v1alpha1
kind: OrderedSet
metadata: {name: db}
spec: {image: "redis:7", replicas: 3}
