{{- $webhooks := include "tholepin.webhooks" . | fromJson }}
{{- if and $webhooks.enabled (eq (int $webhooks.port) (int .Values.metricsPort)) }}
{{- fail "metricsPort and webhooks.port are the same: change one of them" }}
{{- end }}
{{- $replacements := include "tholepin.replacements" . | fromJson }}
{{- range $shard := .Values.shards }}
{{- $runsReplacements := and $replacements.configs (eq $shard $replacements.shard) }}
{{- $name := printf "%s-%s" $.Release.Name $shard | trimSuffix "-" }}
{{- $selector := include "tholepin.selector" (list $ $shard) }}
{{- $service := include "tholepin.webhooksName" $shard }}
{{- if $webhooks.enabled }}
{{- if gt (len $service) 63 }}
{{- fail (printf "the webhooks of the shard %q need the name %s, which is too long for a Service: rename the shard, or set webhooks.enabled=false" $shard $service) }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $service }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
spec:
  selector:
    {{- $selector | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: webhooks}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
spec:
  replicas: {{ $.Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
      {{- $annotations := deepCopy ($.Values.podAnnotations | default dict) }}
      {{- if $runsReplacements }}
      {{- /* A change replaces the pods, so that `helm upgrade --wait` waits for it. */}}
      {{- $_ := set $annotations "checksum/replacements" (toJson $replacements.configs | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $.Release.Name | quote }}
      # The host waits up to 25 s for its reconciles and its webhook requests, and hands the Lease over.
      terminationGracePeriodSeconds: 40
      securityContext:
        {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
        {{- mergeOverwrite $restricted ($.Values.podSecurityContext | default dict) | toYaml | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- $selector | nindent 14 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
      {{- with get $.Values $key }}
      {{- toYaml (dict $key .) | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: tholepin
          image: "{{ $.Values.image.repository }}:{{ $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - run
            - --cluster-plugins
            - --leader-elect
            - --leader-elect-lease-duration={{ $.Values.leaseDuration }}
            - --metrics-addr=:{{ $.Values.metricsPort }}
            - --state-dir=/var/lib/tholepin
            - --log-format=json
            {{- if $runsReplacements }}
            - --plugins=/etc/tholepin/replacements
            {{- end }}
            {{- if $webhooks.enabled }}
            - --webhook-addr=:{{ int $webhooks.port }}
            - --webhook-service={{ $service }}
            {{- if $webhooks.certSecret }}
            - --webhook-cert-dir=/etc/tholepin/webhook-certs
            {{- end }}
            {{- end }}
            {{- with $shard }}
            - --shard={{ . }}
            {{- end }}
            {{- range $.Values.namespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- range $.Values.allowHost }}
            - --allow-host={{ . }}
            {{- end }}
            {{- range $.Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $.Values.extraEnv }}
          env:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: metrics, containerPort: {{ $.Values.metricsPort }}}
            {{- if $webhooks.enabled }}
            - {name: webhooks, containerPort: {{ int $webhooks.port }}}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml $.Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/tholepin}
            - {name: tmp, mountPath: /tmp}
            {{- if $runsReplacements }}
            - {name: replacements, mountPath: /etc/tholepin/replacements, readOnly: true}
            {{- end }}
            {{- if and $webhooks.enabled $webhooks.certSecret }}
            - {name: webhook-certs, mountPath: /etc/tholepin/webhook-certs, readOnly: true}
            {{- end }}
            {{- with $.Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- if $runsReplacements }}
        - {name: replacements, configMap: {name: {{ $.Release.Name }}-replacements}}
        {{- end }}
        {{- if and $webhooks.enabled $webhooks.certSecret }}
        - {name: webhook-certs, secret: {secretName: {{ quote $webhooks.certSecret }}}}
        {{- end }}
        {{- with $.Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
{{- end }}
