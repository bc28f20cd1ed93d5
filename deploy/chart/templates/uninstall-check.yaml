{{- $check := .Values.uninstallCheck | default "warn" }}
{{- if ne $check "none" }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ printf "%s-finalizers" (trunc 52 .Release.Name) | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "tholepin.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  # Helm before 3.18 does not print the pod's log, so it stays for a while.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      annotations: {sidecar.istio.io/inject: "false", linkerd.io/inject: disabled}
      {{- with .Values.podLabels }}
      labels:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "tholepin.pod" . | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: finalizers
          {{- include "tholepin.image" . | nindent 10 }}
          args:
            - finalizers
            {{- range .Values.shards }}
            - --shard={{ . }}
            {{- end }}
            {{- if eq $check "fail" }}
            - --check
            {{- end }}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 256Mi}
          {{- include "tholepin.securityContext" . | nindent 10 }}
{{- end }}
