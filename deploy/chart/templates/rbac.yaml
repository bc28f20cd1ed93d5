{{- $name := .Release.Name }}
{{- $webhooks := include "tholepin.webhooks" . | fromJson -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-host
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
rules:
  - apiGroups: [tholepin.dev]
    resources: [plugins]
    verbs: [get, list, watch, patch]
  - apiGroups: [tholepin.dev]
    resources: [plugins/status]
    verbs: [patch]
  {{- if $webhooks.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch, create, patch, delete]
  {{- end }}
  {{- with .Values.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}-host
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-host}
{{ include "tholepin.subjects" . }}
---
# Empty until plugins bring the read roles that `tholepin rbac` prints.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-caches
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {tholepin.dev/aggregate-to-host: "true"}
{{- range .Values.namespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}-caches
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "tholepin.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-caches}
{{ include "tholepin.subjects" $ }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-election
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch]
  {{- if and $webhooks.enabled (not $webhooks.certSecret) }}
  # The certificates.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      {{- range .Values.shards }}
      - {{ include "tholepin.webhooksName" . }}
      {{- end }}
    verbs: [get, create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-election
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-election}
{{ include "tholepin.subjects" . }}
