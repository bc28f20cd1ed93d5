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
          - {apiVersion: example.com/v1, kind: Widget, optional: true}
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
          annotations: example.com/watch
          fields: {metadata.namespace: default}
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
