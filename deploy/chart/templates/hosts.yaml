{{- $webhooks := include "tholepin.webhooks" . | fromJson }}
{{- if and $webhooks.enabled (eq (int $webhooks.port) (int .Values.metricsPort)) }}
{{- fail "metricsPort and webhooks.port are the same: change one of them" }}
{{- end }}
{{- $replacements := include "tholepin.replacements" . | fromJson }}
{{- $tenants := include "tholepin.tenants" . | fromJson }}
{{- $persistence := .Values.persistence | default dict }}
{{- if and .Values.requireSigned $replacements.configs }}
{{- fail "the replacements in the image have no signatures, so requireSigned would refuse them: push and sign them, and add them as Plugins" }}
{{- end }}
{{- if and $persistence.existingClaim (or (gt (int .Values.replicas) 1) (gt (len .Values.shards) 1)) }}
{{- fail "hosts cannot share a state folder: with persistence.existingClaim, set replicas=1 and keep one shard" }}
{{- end }}
{{- with .Values.requireSigned }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $.Release.Name }}-keys
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "tholepin.labels" $ | nindent 4 }}
data:
  cosign.pub: {{ join "\n" . | quote }}
{{- end }}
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
{{- $hasOwnClaims := and $persistence.enabled (not $persistence.existingClaim) }}
---
apiVersion: apps/v1
kind: {{ if $hasOwnClaims }}StatefulSet{{ else }}Deployment{{ end }}
metadata:
  name: {{ $name | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- $selector | nindent 4 }}
spec:
  replicas: {{ $.Values.replicas }}
  {{- if $hasOwnClaims }}
  serviceName: {{ $name | quote }}
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: {requests: {storage: {{ $persistence.size | default "2Gi" | quote }}}}
  {{- else if $persistence.enabled }}
  strategy: {type: Recreate}
  {{- else }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  {{- end }}
  selector:
    matchLabels:
      {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- $selector | nindent 8 }}
        {{- with omit ($.Values.podLabels | default dict) "app.kubernetes.io/name" "app.kubernetes.io/instance" "tholepin.dev/shard" }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- $annotations := deepCopy ($.Values.podAnnotations | default dict) }}
      {{- if $runsReplacements }}
      {{- /* A change replaces the pods, so that `helm upgrade --wait` waits for it. */}}
      {{- $_ := set $annotations "checksum/replacements" (toJson $replacements.configs | sha256sum) }}
      {{- end }}
      {{- with $.Values.requireSigned }}
      {{- $_ := set $annotations "checksum/keys" (toJson . | sha256sum) }}
      {{- end }}
      {{- with $annotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "tholepin.pod" $ | nindent 6 }}
      # The host waits up to 25 s for its reconciles and its webhook requests, and hands the Lease over.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- $selector | nindent 14 }}
      {{- with $.Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: tholepin
          {{- include "tholepin.image" $ | nindent 10 }}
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
            {{- if $tenants.enabled }}
            - --tenants
            - --log-buffer-size={{ $tenants.logBufferSize | default "16Mi" }}
            {{- range $tenants.registries }}
            - {{ printf "--tenant-registry=%s" . | quote }}
            {{- end }}
            {{- range $tenants.endpoints }}
            - {{ printf "--tenant-endpoint=%s" . | quote }}
            {{- end }}
            {{- range $limit, $most := $tenants.limits }}
            - --tenant-limits={{ $limit }}={{ $most }}
            {{- end }}
            {{- end }}
            {{- if $.Values.requireSigned }}
            - --require-signed=/etc/tholepin/keys/cosign.pub
            {{- end }}
            {{- with $.Values.maxGuestMemory }}
            - --max-guest-memory={{ . }}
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
          {{- include "tholepin.securityContext" $ | nindent 10 }}
          volumeMounts:
            - {name: state, mountPath: /var/lib/tholepin}
            - {name: tmp, mountPath: /tmp}
            {{- if $runsReplacements }}
            - {name: replacements, mountPath: /etc/tholepin/replacements, readOnly: true}
            {{- end }}
            {{- if and $webhooks.enabled $webhooks.certSecret }}
            - {name: webhook-certs, mountPath: /etc/tholepin/webhook-certs, readOnly: true}
            {{- end }}
            {{- if $.Values.requireSigned }}
            - {name: keys, mountPath: /etc/tholepin/keys, readOnly: true}
            {{- end }}
            {{- with $.Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- if not $persistence.enabled }}
        - {name: state, emptyDir: {}}
        {{- else if $persistence.existingClaim }}
        - {name: state, persistentVolumeClaim: {claimName: {{ quote $persistence.existingClaim }}}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- if $runsReplacements }}
        - {name: replacements, configMap: {name: {{ $.Release.Name }}-replacements}}
        {{- end }}
        {{- if and $webhooks.enabled $webhooks.certSecret }}
        - {name: webhook-certs, secret: {secretName: {{ quote $webhooks.certSecret }}}}
        {{- end }}
        {{- if $.Values.requireSigned }}
        - {name: keys, configMap: {name: {{ $.Release.Name }}-keys}}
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
