apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: declares every field of a manifest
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
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the config moves the group
config: {group: moved.example.com, greeting: hi}
object:
  apiVersion: moved.example.com/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: snapshot}
expect:
  actions:
    - status:
        state: live
        greeting: hi
        previous: absent
        lastFailure: absent
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a bad config refuses the load
config: {greeting: ""}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: snapshot}
expect:
  failure: {reason: InvalidConfig, contains: greeting is empty}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: declares every capability
config: {capabilities: true}
expect:
  manifest:
    endpoints: [{name: api}]
    metrics:
      - {name: probe_runs_total, type: counter, help: Runs., labels: [result]}
      - {name: probe_size, type: gauge, help: Size.}
      - {name: probe_seconds, type: histogram, help: Time., buckets: [0.5, 5]}
    controllers:
      - for:
          apiVersion: conformance.tholepin.dev/v1
          kind: Probe
          triggers: [generation, labels, annotations]
        owns:
          - {apiVersion: v1, kind: ConfigMap}
          - {apiVersion: v1, kind: Pod}
          - {group: "*.example.org", kind: "*"}
        reads:
          - {apiVersion: v1, kind: Service, selector: app=web}
          - {apiVersion: v1, kind: Namespace, cache: metadata}
          - {apiVersion: v1, kind: Secret, cache: none}
          - {apiVersion: example.com/v1, kind: Widget, optional: true, projection: [spec.colour]}
          - {group: batch, kind: "*", cache: metadata}
        writes:
          - {apiVersion: apps/v1, kind: Deployment, verbs: [apply, patch, delete], subresources: [status, scale]}
          - {apiVersion: v1, kind: Pod, verbs: [apply, delete, evict], subresources: [binding, resize, ephemeralcontainers]}
          - {apiVersion: certificates.k8s.io/v1, kind: CertificateSigningRequest, subresources: [approval]}
        questions: {tokens: [robot], accessReviews: true, podLogs: true}
        specialVerbs:
          - {verb: bind, resource: clusterroles, names: [view]}
          - {verb: escalate, resource: roles}
          - {verb: approve, resource: signers, names: [example.com/probe]}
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
      - for: {group: "*.example.net", kind: "*", cache: metadata}
      - owns:
          - {apiVersion: v1, kind: ConfigMap}
