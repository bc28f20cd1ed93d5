apiVersion: v1
kind: Namespace
metadata: {name: shop-dev}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop-prod}
---
# Every namespace of the shop may mirror it, and shop-dev gets a mirror without asking.
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: default
  annotations:
    reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
    reflector.v1.k8s.emberstack.com/reflection-allowed-namespaces: shop-.*
    reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
    reflector.v1.k8s.emberstack.com/reflection-auto-namespaces: shop-dev
data:
  currency: EUR
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: shared-settings
  namespace: shop-prod
  annotations:
    reflector.v1.k8s.emberstack.com/reflects: default/settings
