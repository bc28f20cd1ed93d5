apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: children
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: own}
expect:
  actions:
    - child: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: new}}}
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: b}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - child: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {key: new}}, strategy: createOnly, adopt: true}
    - keep: {apiVersion: v1, kind: ConfigMap, name: d}
    - orphan: {apiVersion: v1, kind: ConfigMap, name: e}
    - prune: {apiVersion: v1, kind: ConfigMap}
    - prune: {apiVersion: v1, kind: Pod, propagation: Foreground}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: generated names
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: create}
expect:
  actions:
    - create: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: p-ktlv8}, data: {key: new}}}
    - create: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-pmjxc, generateName: web-}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - status: {prefixes: [p-, web-]}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: writes to other objects
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: write}
objects:
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: b}, spec: {replicas: 2}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: e}, spec: {replicas: 2}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: g}, spec: {replicas: 2}}
  - {apiVersion: apps/v1, kind: Deployment, metadata: {name: j}, spec: {replicas: 2}}
expect:
  actions:
    - apply: {object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: 2}}}
    - apply: {object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: b}, spec: {replicas: 2}}, ifAbsent: skip, ifUnchanged: true, onError: continue}
    - apply: {object: {apiVersion: apps/v1, kind: Deployment, metadata: {name: c}, spec: {replicas: 2}}, subresource: scale}
    - unapply: {apiVersion: apps/v1, kind: Deployment, name: d}
    - unapply: {apiVersion: apps/v1, kind: Deployment, name: e, subresource: status, ifUnchanged: true, onError: continue}
    - patch: {apiVersion: apps/v1, kind: Deployment, name: f, patch: {spec: {paused: true}}}
    - patch: {apiVersion: apps/v1, kind: Deployment, name: g, patch: [{op: remove, path: /status/replicas}], patchType: json, subresource: status, ifUnchanged: true, onError: continue}
    - patch: {apiVersion: apps/v1, kind: Deployment, name: h, patch: {spec: {paused: true}}, patchType: strategic}
    - delete: {apiVersion: apps/v1, kind: Deployment, name: i, namespace: other}
    - delete: {apiVersion: apps/v1, kind: Deployment, name: j, propagation: Orphan, ifUnchanged: true, onError: continue}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: conditions, events and timers
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: report}
expect:
  actions:
    - condition: {type: Ready, status: "True", reason: Done, message: 'all "good" ✓'}
    - condition: {type: Degraded, status: "False"}
    - condition: {type: Synced, status: Unknown}
    - removeCondition: Old
    - event: {reason: Made, message: made it}
    - event: {type: Warning, reason: Odd, message: look here}
    - requeueAfter: 90s
    - retry: not yet
