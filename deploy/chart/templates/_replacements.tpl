{{/*
What each replacement needs, given its config: the rest of its Plugin's spec, the kinds that the host caches
for it, and its other RBAC rules. A test compares these with its plugin.yaml and with `tholepin rbac`.
*/}}

{{- define "tholepin.replacement.reloader" -}}
{{- $ignored := .resourcesToIgnore | default "" | toString | lower }}
{{- $sources := list }}
{{- range list "configmaps" "secrets" }}
{{- if not (contains . $ignored) }}
{{- $sources = append $sources . }}
{{- end }}
{{- end }}
{{- if not $sources }}
{{- fail "replacements.reloader.config.resourcesToIgnore has both configmaps and secrets: remove one, or set replacements.reloader.enabled=false" }}
{{- end }}
spec: {}
cached:
  - {apiGroups: [""], resources: {{ prepend $sources "namespaces" | toJson }}}
  - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets]}
rules:
  - {apiGroups: [""], resources: [{{ last $sources }}], verbs: [create, patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [patch]}
  - {apiGroups: [apps], resources: [daemonsets, deployments, statefulsets], verbs: [patch]}
  - {apiGroups: [apps], resources: [daemonsets/status, deployments/status, statefulsets/status], verbs: [patch]}
{{- end }}

{{- define "tholepin.replacement.reflector" -}}
spec: {}
cached:
  - {apiGroups: [""], resources: [namespaces, configmaps, secrets]}
rules:
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [create, delete, patch]}
{{- end }}

{{- define "tholepin.replacement.trust-manager" -}}
spec:
  crds: skip
  takeOver: {fieldManagers: [trust-manager]}
  webhooks: {failurePolicy: Fail}
  config: {trustNamespace: cert-manager}
cached:
  - {apiGroups: [""], resources: [namespaces, configmaps, secrets]}
  - {apiGroups: [trust.cert-manager.io], resources: [bundles]}
rules:
  - {apiGroups: [""], resources: [configmaps{{ if .secretTargetsEnabled }}, secrets{{ end }}], verbs: [create, delete, patch]}
  - {apiGroups: [trust.cert-manager.io], resources: [bundles, bundles/status], verbs: [patch]}
  - {apiGroups: [trust.cert-manager.io], resources: [bundles/finalizers], verbs: [update]}
{{- end }}

{{/*
As JSON, the config of each replacement that is turned on, and the shard that runs them.
`helm upgrade --reuse-values` from an older chart gives no defaults.
*/}}
{{- define "tholepin.replacements" -}}
{{- $configs := dict }}
{{- range $name, $values := .Values.replacements }}
{{- if dig "enabled" false ($values | default dict) }}
{{- $_ := set $configs $name ($values.config | default dict) }}
{{- end }}
{{- end }}
{{- dict "configs" $configs "shard" (has "" .Values.shards | ternary "" (first .Values.shards)) | toJson }}
{{- end }}
