{{- $replacements := include "tholepin.replacements" . | fromJson }}
{{- $files := dict }}
{{- range $name, $config := $replacements.configs }}
{{- if $.Values.namespaces }}
{{- fail (printf "replacements.%s serves the whole cluster, and `namespaces` confines the host: unset one of them, or run the plugin from a Plugin object" $name) }}
{{- end }}
{{- if eq $name $.Release.Name }}
{{- fail (printf "the host and replacements.%s would share the ServiceAccount %s: give the release another name" $name $name) }}
{{- end }}
{{- $needs := include (print "tholepin.replacement." $name) $config | fromYaml }}
{{- $account := dict "namespace" $.Release.Namespace "name" $name }}
{{- $module := dict "file" (printf "/usr/local/share/tholepin/plugins/%s.wasm" $name) }}
{{- $spec := mergeOverwrite $needs.spec (dict "module" $module "serviceAccount" $account "config" $config) }}
{{- $metadata := dict "name" $name }}
{{- with $replacements.shard }}
{{- $_ := set $metadata "labels" (dict "tholepin.dev/shard" .) }}
{{- end }}
{{- $plugin := dict "apiVersion" "tholepin.dev/v1alpha1" "kind" "Plugin" "metadata" $metadata "spec" $spec }}
{{- $_ := set $files (print $name ".yaml") (toYaml $plugin) }}
{{- $labels := printf "%s\ntholepin.dev/plugin: %s" (include "tholepin.labels" $) $name }}
{{- $reads := list }}
{{- range $needs.cached }}
{{- $reads = append $reads (set . "verbs" (list "get" "list" "watch")) }}
{{- end }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tholepin:plugin:{{ $name }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  {{- concat $reads $needs.rules | toYaml | nindent 2 }}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tholepin:plugin:{{ $name }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "tholepin:plugin:{{ $name }}"}
subjects:
  - {kind: ServiceAccount, namespace: {{ $.Release.Namespace | quote }}, name: {{ $name }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tholepin:host:{{ $name }}
  labels:
    {{- $labels | nindent 4 }}
    {{- include "tholepin.aggregateLabel" $ | nindent 4 }}
rules:
  {{- toYaml $reads | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tholepin:host:{{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [{{ $name }}], verbs: [impersonate]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tholepin:host:{{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $labels | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "tholepin:host:{{ $name }}"}
{{ include "tholepin.subjects" $ }}
{{- end }}
{{- with $files }}
---
# These are Plugin files, because a Plugin object could name a module in the image only if every Plugin object
# could read the host's files.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-replacements
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "tholepin.labels" $ | nindent 4 }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
