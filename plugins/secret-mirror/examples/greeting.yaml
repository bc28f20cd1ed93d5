apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels: {tier: team}
---
apiVersion: v1
kind: Namespace
metadata:
  name: team-b
  labels: {tier: team}
---
apiVersion: v1
kind: Secret
metadata:
  name: greeting
  annotations:
    examples.tholepin.dev/mirror-to: tier=team
stringData:
  text: hello
