image:
  # No image is published. Build deploy/Containerfile, and name it here.
  repository: tholepin
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Plugins in the image that replace these controllers. Each one's README has its config and the steps of the switch.
# They run from Plugin files in a ConfigMap, so `tholepin status` shows them and `kubectl get plugins` does not.
replacements:
  reloader:
    enabled: false
    config: {}
  reflector:
    enabled: false
    config: {}
  # The CRD of Bundles must be in the cluster.
  trust-manager:
    enabled: false
    config:
      trustNamespace: cert-manager

# Hosts of each shard: one leads, and the others stand by.
replicas: 2
# One Deployment for each. "" runs the plugins that have no tholepin.dev/shard label.
shards: [""]
# How long a standby waits for a leader that stops renewing its Lease.
leaseDuration: 15s

# Serve only these namespaces, and have RBAC permissions in no others. Empty for all.
namespaces: []
# Which of the host's own resources a Plugin may use: identity, files, env.
allowHost: []
# More RBAC rules for the host, such as for plugins that use its identity.
extraRules: []

webhooks:
  # Serve the plugins' admission and conversion webhooks, through one Service for each shard.
  enabled: true
  # RBAC cannot confine webhook configurations to namespaces. With `namespaces`, webhooks are off unless this is true.
  despiteNamespaces: false
  port: 9443
  # A Secret with tls.crt, tls.key and ca.crt, such as cert-manager writes, in place of the host's own certificates.
  # It must be valid for tholepin-webhooks.NAMESPACE.svc, and for tholepin-SHARD-webhooks.NAMESPACE.svc of each shard.
  certSecret: ""

metricsPort: 8080
# These need the Prometheus Operator's CRDs.
podMonitor: false
prometheusRule: false

# Modules are compiled inside the pod, two at a time, and a Python module takes 324 MiB to compile.
# The request covers two of those and 128 MiB for the host.
resources:
  requests: {cpu: 100m, memory: 800Mi}
# Merged into the pod's securityContext, which is non-root. The uid is the image's (65532), or the one
# that the platform assigns, as OpenShift does. Set runAsUser or fsGroup here to fix them.
podSecurityContext: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
