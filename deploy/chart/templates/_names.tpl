{{- define "tholepin.labels" -}}
app.kubernetes.io/name: tholepin
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* The labels of one shard's pods. It takes the root context and the shard. */}}
{{- define "tholepin.selector" -}}
{{ include "tholepin.labels" (first .) }}
tholepin.dev/shard: {{ last . | quote }}
{{- end }}

{{- define "tholepin.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ .Release.Name | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* The `webhooks` values, as JSON. `helm upgrade --reuse-values` from an older chart gives none. */}}
{{- define "tholepin.webhooks" -}}
{{- $given := .Values.webhooks | default dict }}
{{- $isAllowed := or (not .Values.namespaces) (dig "despiteNamespaces" false $given) }}
{{- dict "enabled" (and (dig "enabled" true $given) $isAllowed) "port" (dig "port" 9443 $given) "certSecret" (dig "certSecret" "" $given) | toJson }}
{{- end }}

{{/* The `tenants` values, as JSON, with the same allowance. */}}
{{- define "tholepin.tenants" -}}
{{- $everyone := list (dict "apiGroup" "rbac.authorization.k8s.io" "kind" "Group" "name" "system:authenticated") }}
{{- $given := .Values.tenants | default dict }}
{{- if and $given.enabled (not $given.registries) }}
{{- fail "tenants.enabled needs tenants.registries: name where their modules may come from" }}
{{- end }}
{{- merge (deepCopy $given) (dict "enabled" false "subjects" $everyone) | toJson }}
{{- end }}

{{/* The label of the ClusterRoles that this release's hosts get, as `tholepin rbac` prints it. */}}
{{- define "tholepin.aggregateLabel" -}}
{{ .Release.Namespace }}.hosts.tholepin.dev/{{ .Release.Name }}: "true"
{{- end }}

{{- define "tholepin.image" -}}
image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
{{- end }}

{{/* `mergeOverwrite` would not let a value of false through. */}}
{{- define "tholepin.securityContext" -}}
{{- $context := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{- range $key, $value := .Values.securityContext }}
{{- $_ := set $context $key $value }}
{{- end }}
{{- toYaml (dict "securityContext" $context) }}
{{- end }}

{{/* The part of a pod's spec that the hosts and the uninstall hook share. */}}
{{- define "tholepin.pod" -}}
serviceAccountName: {{ .Release.Name | quote }}
securityContext:
  {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
  {{- /* A volume belongs to root unless the pod has an fsGroup. OpenShift assigns one. */}}
  {{- if and (dig "enabled" false (.Values.persistence | default dict)) (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}
  {{- $_ := set $restricted "fsGroup" 65532 }}
  {{- end }}
  {{- mergeOverwrite $restricted (.Values.podSecurityContext | default dict) | toYaml | nindent 2 }}
{{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
{{- with get $.Values $key }}
{{- toYaml (dict $key .) | nindent 0 }}
{{- end }}
{{- end }}
{{- end }}

{{/* The name of a shard's Service, and of the Secret and the second Lease that its hosts keep. */}}
{{- define "tholepin.webhooksName" -}}
{{ printf "tholepin-%s" . | trimSuffix "-" }}-webhooks
{{- end }}
