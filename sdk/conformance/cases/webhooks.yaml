# covers: admission.admit conversion.convert
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: declares its webhooks
config: {webhooks: true}
expect:
  manifest:
    endpoints: [{name: api}]
    controllers:
      - for:
          apiVersion: conformance.tholepin.dev/v1
          kind: Probe
          triggers: [generation, labels, annotations]
        owns:
          - {apiVersion: v1, kind: ConfigMap}
          - {apiVersion: v1, kind: Pod}
        reads:
          - {apiVersion: v1, kind: Service, selector: app=web}
          - {apiVersion: v1, kind: Namespace, cache: metadata}
          - {apiVersion: v1, kind: Secret, cache: none}
          - {apiVersion: example.com/v1, kind: Widget, optional: true, projection: [spec.colour]}
        writes:
          - {apiVersion: apps/v1, kind: Deployment, verbs: [apply, patch, delete], subresources: [status, scale]}
        finalizer: true
        tombstones: true
        previous: true
        failureCondition: Ready
        resync: 10m
      - for:
          apiVersion: v1
          kind: ServiceAccount
          labels: app=web
          annotations: [example.com/watch, example.com/mode=on]
          fields: {metadata.namespace: default}
          projection: []
        tombstones: true
    admission:
      - type: mutating
        for: {apiVersion: v1, kind: Pod, labels: app=web}
        namespaceSelector: team
        reads: [{apiVersion: v1, kind: Namespace, cache: metadata}]
      - type: validating
        for: {apiVersion: conformance.tholepin.dev/v1, kind: Probe}
        operations: [CREATE, UPDATE, DELETE]
        subresources: [status]
    conversions:
      - {kind: Gauge, from: conformance.tholepin.dev/v1, to: conformance.tholepin.dev/v2}
      - {kind: Gauge, from: conformance.tholepin.dev/v2, to: conformance.tholepin.dev/v1}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a mutation keeps the fields that the types lack
config: {webhooks: true}
admission: {operation: CREATE}
object:
  apiVersion: v1
  kind: Pod
  metadata: {generateName: web-, labels: {app: web}}
  spec:
    fromTheFuture: 1
    containers: [{name: app, image: old, alsoNew: [a]}]
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: blue}}}
expect:
  admission:
    warnings: [added a sidecar]
    changes:
      metadata: {labels: {team: blue}}
      spec:
        containers:
          - {name: sidecar, image: new}
          - {name: app, image: old, alsoNew: [a]}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a mutation that changes nothing is no change
config: {webhooks: true}
admission: {operation: UPDATE}
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, labels: {app: web, team: blue}}
  spec:
    containers: [{name: sidecar, image: new, resources: {}, alsoNew: [a]}]
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {team: blue}}}
expect:
  admission: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: sees a create
config: {webhooks: true}
admission: {operation: CREATE, user: {username: jo, groups: [dev, ops]}}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: request}
expect:
  admission:
    warnings: ["CREATE/absent/real/jo/dev,ops/absent/hello"]
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: sees an update of a subresource
config: {webhooks: true}
admission: {operation: UPDATE, subresource: status, dryRun: true, user: {username: jo}}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: request}
previous:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: older}
expect:
  admission:
    warnings: [UPDATE/status/dry/jo//older/hello]
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: sees a delete
config: {webhooks: true}
admission: {operation: DELETE, user: {username: jo}}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: request}
expect:
  admission:
    warnings: [DELETE/absent/real/jo//absent/hello]
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: denies
config: {webhooks: true}
admission: {operation: CREATE}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: deny}
expect:
  admission:
    denials:
      - {field: spec.count, message: is too large}
      - {message: not today}
    warnings: [careful]
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an error in admission is a failure
config: {webhooks: true}
admission: {operation: CREATE}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: error}
expect:
  failure: {contains: it broke}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a crash in admission is a failure
config: {webhooks: true}
admission: {operation: CREATE}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: crash}
expect:
  failure: {contains: bang}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: converts forward
config: {webhooks: true}
convertTo: conformance.tholepin.dev/v2
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Gauge
  metadata: {name: g, labels: {app: web}}
  spec: {size: 3x4, colour: red}
expect:
  converted:
    metadata: {labels: {app: web}}
    spec: {width: 3, height: 4, colour: red}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: converts back
config: {webhooks: true}
convertTo: conformance.tholepin.dev/v1
object:
  apiVersion: conformance.tholepin.dev/v2
  kind: Gauge
  metadata: {name: g, labels: {app: web}}
  spec: {width: 5, height: 6}
expect:
  converted:
    metadata: {labels: {app: web}}
    spec: {size: 5x6}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a conversion can fail
config: {webhooks: true}
convertTo: conformance.tholepin.dev/v2
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Gauge
  metadata: {name: g, labels: {app: web}}
  spec: {size: large}
expect:
  failure: {contains: [is not a size, default/g]}
