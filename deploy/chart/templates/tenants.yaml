{{- $tenants := include "tholepin.tenants" . | fromJson }}
{{- if $tenants.enabled }}
{{- range $role, $verbs := dict "edit" "create, update, patch, delete, deletecollection" "view" "get, list, watch" }}
---
# Kubernetes gathers this into the role `{{ $role }}`, and that into `admin`. No tenant may write a status.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $.Release.Name }}-tenants-{{ $role }}
  labels:
    {{- include "tholepin.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [tholepin.dev]
    resources: [namespacedplugins]
    verbs: [{{ $verbs }}]
{{- end }}
---
# Lets `tholepin status`, `logs` and `explain` reach the hosts, which then decide what each caller may see.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ .Release.Name }}-tenants
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames:
      {{- range .Values.shards }}
      - {{ printf "tholepin-%s" . | trimSuffix "-" }}
      {{- end }}
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ .Release.Name }}-tenants
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name }}-tenants}
subjects:
  {{- toYaml $tenants.subjects | nindent 2 }}
{{- end }}
