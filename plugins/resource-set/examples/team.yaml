apiVersion: examples.tholepin.dev/v1alpha1
kind: ResourceSet
metadata:
  name: team
spec:
  resources:
    - apiVersion: v1
      kind: Namespace
      metadata: {name: team-blue}
    - apiVersion: v1
      kind: ServiceAccount
      metadata: {namespace: team-blue, name: deployer}
    - apiVersion: v1
      kind: ConfigMap
      metadata: {namespace: team-blue, name: settings}
      data: {colour: blue}
