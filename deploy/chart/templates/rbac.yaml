{{- $name := .Release.Name }}
{{- $tenants := include "tholepin.tenants" . | fromJson }}
{{- $webhooks := include "tholepin.webhooks" . | fromJson -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
  {{- with (.Values.serviceAccount | default dict).annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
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
  {{- if $tenants.enabled }}
  - apiGroups: [tholepin.dev]
    resources: [namespacedplugins]
    verbs: [get, list, watch, patch]
  - apiGroups: [tholepin.dev]
    resources: [namespacedplugins/status]
    verbs: [patch]
  # To learn who asks for a status, a log or a recording, and whether they may.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  # To let a tenant go when its namespace is deleted.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  {{- end }}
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
    - matchLabels:
        {{- include "tholepin.aggregateLabel" . | nindent 8 }}
    {{- /* Roles from an older `tholepin rbac` have a label that names no release. */}}
    {{- $takesShared := .Values.aggregateSharedLabel }}
    {{- if kindIs "invalid" $takesShared }}
    {{- $installed := dict }}
    {{- if .Release.IsUpgrade }}
    {{- $installed = lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" (printf "%s-caches" $name) }}
    {{- end }}
    {{- $isUsual := and (eq $name "tholepin") (eq .Release.Namespace "tholepin-system") }}
    {{- $takesShared = ternary (contains "aggregate-to-host" (toJson $installed.aggregationRule)) $isUsual (not (empty $installed)) }}
    {{- end }}
    {{- if $takesShared }}
    - matchLabels: {tholepin.dev/aggregate-to-host: "true"}
    {{- end }}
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
kind: ClusterRole
metadata:
  name: {{ $name }}-events
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
{{- /* The Events of a Plugin go to the default namespace, and those of a tenant to its own. */}}
{{- $eventNamespaces := list "default" }}
{{- if $tenants.enabled }}
{{- $eventNamespaces = ternary (append (.Values.namespaces | default list) "default" | uniq) (list "") (not (empty .Values.namespaces)) }}
{{- end }}
{{- range $eventNamespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if . }}RoleBinding{{ else }}ClusterRoleBinding{{ end }}
metadata:
  name: {{ $name }}-events
  {{- with . }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "tholepin.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}-events}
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
