---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: manager-role}
rules:
  - {apiGroups: [""], resources: [configmaps, serviceaccounts], verbs: ["*"]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}
  - {apiGroups: [apps], resources: [deployments], verbs: [create, get, list, patch, watch]}
  - {apiGroups: [apps], resources: [deployments/scale], verbs: [get, update]}
  - {apiGroups: [webapp.test.tholepin.dev], resources: [guestbooks], verbs: [get, list, update, watch]}
  - {apiGroups: [webapp.test.tholepin.dev], resources: [guestbooks/status, guestbooks/finalizers], verbs: [update]}
