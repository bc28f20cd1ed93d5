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
