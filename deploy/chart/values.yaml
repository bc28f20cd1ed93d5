image:
  # No image is published. Build one with `cargo xtask image`, and name it here.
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
# Also take the ClusterRoles with the label tholepin.dev/aggregate-to-host, which names no release. Left null, a release
# takes them if it has so far, or if it is the release tholepin in tholepin-system.
aggregateSharedLabel: null
serviceAccount:
  annotations: {}

tenants:
  # Run NamespacedPlugins, which whoever has `edit` or `admin` in a namespace may write.
  enabled: false
  # Where their modules may come from, such as registry.example/{namespace}.
  registries: []
  # What their endpoints may be, such as https://*.{namespace}.svc.
  endpoints: []
  # The most that their spec.limits may be. Left out, a Plugin's defaults.
  limits: {}
  # The memory of the lines that `tholepin logs` shows.
  logBufferSize: 16Mi
  # Who may forward a port to any pod in the release's namespace, as the commands do. So keep other pods out of it.
  subjects:
    - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}

# Cosign public keys, as PEM. One of them must have signed every module.
requireSigned: []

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
# A ConfigMap that Grafana's sidecar loads.
grafanaDashboard: false
# Labels for those three, such as the one that your Prometheus selects by.
monitorLabels: {}

networkPolicy:
  enabled: false
  # Who may reach the metrics port. Left empty, the pods of the release's namespace.
  metricsFrom: []
  # Who may reach the webhook port. It must cover the API server. Left empty, anyone.
  webhooksFrom: []
  # Left empty, egress is not limited. Rules must cover DNS, the API server, the registries and the endpoints.
  egress: []

# Keep each host's state folder on a volume, so that a new pod needs no registry and compiles nothing.
persistence:
  # The hosts are then a StatefulSet.
  enabled: false
  size: 2Gi
  storageClass: ""
  # For one host only.
  existingClaim: ""

# What `helm uninstall` does about objects that still carry a plugin's finalizer: warn, fail or none.
uninstallCheck: warn

# Modules are compiled inside the pod, two at a time, and a Python module takes 324 MiB to compile.
# The request covers two of those and 128 MiB for the host. If you set limits.memory, also set maxGuestMemory.
resources:
  requests: {cpu: 100m, memory: 800Mi}
# The most memory of all calls together, such as 1Gi. Calls then fail one by one before the pod is killed.
maxGuestMemory: ""
# Merged into the pod's securityContext, which is non-root. The uid is the image's (65532), or the one
# that the platform assigns, as OpenShift does. Set runAsUser or fsGroup here to fix them.
podSecurityContext: {}
# Merged into the container's, which has a read-only root and no capabilities.
securityContext: {}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podLabels: {}
podAnnotations: {}
affinity: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
