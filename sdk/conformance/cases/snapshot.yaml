# covers: snapshot.object snapshot.config snapshot.previous snapshot.last-failure snapshot.children snapshot.outdated
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a new object has no past
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: snapshot}
expect:
  actions:
    - status:
        state: live
        greeting: hello
        previous: absent
        lastFailure: absent
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the previous object and a refused write
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: snapshot}
previous:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: before}
lastFailure: {reason: WriteFailed, message: refused, permanent: false, attempts: 3, code: 422}
expect:
  actions:
    - status:
        state: live
        greeting: hello
        previous: before
        lastFailure: WriteFailed/refused/transient/3/422
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a last failure without a code
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: snapshot}
lastFailure: {reason: Hopeless, message: never, permanent: true, attempts: 1}
expect:
  actions:
    - status:
        state: live
        greeting: hello
        previous: absent
        lastFailure: Hopeless/never/permanent/1/0
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: children, and which are outdated
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: children}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: b}, data: {key: new}}
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {key: old}}
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: stranger}, data: {key: new}}
expect:
  actions:
    - status:
        all: [a, b]
        a: old
        z: absent
        outdated: [true, false, false, false, false]
