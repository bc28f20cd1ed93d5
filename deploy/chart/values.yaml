image:
  # No image is published. Build deploy/Containerfile, and name it here.
  repository: tholepin
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Hosts of each shard: one leads, and the others stand by.
replicas: 2
# One Deployment for each. "" runs the plugins that have no tholepin.dev/shard label.
shards: [""]
# How long a leader that has vanished is waited for.
leaseDuration: 15s

# Serve only these namespaces, and have rights in no others. Empty for all.
namespaces: []
# What of the host's own a Plugin may use: identity, files, env.
allowHost: []
# More RBAC rules for the host, such as for plugins that use its identity.
extraRules: []

metricsPort: 8080
# These need the Prometheus Operator's CRDs.
podMonitor: false
prometheusRule: false

resources:
  requests: {cpu: 100m, memory: 128Mi}
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
