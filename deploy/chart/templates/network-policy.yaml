{{- $policy := .Values.networkPolicy | default dict }}
{{- if $policy.enabled }}
{{- $webhooks := include "tholepin.webhooks" . | fromJson }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tholepin.labels" . | nindent 6 }}
  policyTypes: [Ingress{{ if $policy.egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: metrics}]
      from:
        {{- $policy.metricsFrom | default (list (dict "podSelector" dict)) | toYaml | nindent 8 }}
    {{- if $webhooks.enabled }}
    - ports: [{port: webhooks}]
      {{- with $policy.webhooksFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- with $policy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
