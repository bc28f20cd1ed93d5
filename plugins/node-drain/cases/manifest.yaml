apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: it selects only annotated nodes, and may only evict pods
expect:
  manifest:
    controllers:
      - for: {apiVersion: v1, kind: Node, annotations: examples.tholepin.dev/drain=true}
        writes:
          - {apiVersion: v1, kind: Pod, verbs: [evict]}
        finalizer: true
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a negative grace period refuses the load
config: {gracePeriodSeconds: -1}
object:
  apiVersion: v1
  kind: Node
  metadata: {name: n1, annotations: {examples.tholepin.dev/drain: "true"}}
expect:
  failure: {reason: InvalidConfig, contains: gracePeriodSeconds is negative}
