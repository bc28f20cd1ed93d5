apiVersion: v1
kind: ConfigMap
metadata:
  name: scratch
  annotations:
    janitor/ttl: 30s
data:
  note: This is deleted half a minute after it is created.
