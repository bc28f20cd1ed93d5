apiVersion: examples.tholepin.dev/v1alpha1
kind: AppService
metadata:
  name: shop
spec:
  deploymentName: shop
  replicas: 2
  image: nginx:1.27
