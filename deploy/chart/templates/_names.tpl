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

{{/* The name of a shard's Service, and of the Secret and the second Lease that its hosts keep. */}}
{{- define "tholepin.webhooksName" -}}
{{ printf "tholepin-%s" . | trimSuffix "-" }}-webhooks
{{- end }}
