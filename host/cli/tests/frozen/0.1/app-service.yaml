# Every field that needs nothing outside the folder.
apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata:
  name: app-service
  labels: {team: web}
  annotations: {tholepin.dev/reconcile-at: "1"}
spec:
  module: {file: app-service.wasm}
  config: {group: frozen.tholepin.dev, namePrefix: old-}
  crds: update
  limits: {memory: 64Mi, timeout: 1m30s, workers: 2, writesPerSecond: 100}
  rollout: {maxDeletes: 1, maxChanges: 100}
  takeOver: {fieldManagers: [former], finalizers: [example.com/former]}
  logLevel: debug
  suspend: false
