# covers: snapshot.get snapshot.list
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: get by name, namespace and kind
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: get}
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: near}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: other}, data: {key: far}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: other, labels: {team: blue}}}
  - {apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {colour: red}}
expect:
  actions:
    - status:
        here: near
        there: far
        live: near
        missing: absent
        namespace: blue
        widget: red
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: absent objects, and an optional kind that is not installed
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: get}
kinds:
  - {apiVersion: example.com/v1, kind: Widget, installed: false}
expect:
  actions:
    - status:
        here: absent
        there: absent
        live: absent
        missing: absent
        namespace: absent
        widget: absent
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: list by namespace, labels and field
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: list}
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {tier: a}}, data: {key: new}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: b, labels: {tier: b}}, data: {key: old}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {key: old}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: d, namespace: other, labels: {tier: a}}, data: {key: old}}
expect:
  actions:
    - status:
        here: [a, b, c]
        there: [d]
        everywhere: [a, b, c, d]
        text: [a, b]
        selector: [a]
        fields: [b, c]
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an undeclared kind ends the call
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: undeclared}
expect:
  failure: {reason: InvalidRead, contains: [Node, reads]}
