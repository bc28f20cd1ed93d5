# covers: snapshot.controller snapshot.state
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a deleting object is cleaned up
state: deleting
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: crash}
expect:
  actions:
    - event: {reason: Cleanup, message: deleting}
    - release
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an unselected object is cleaned up
state: unselected
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: crash}
expect:
  actions:
    - event: {reason: Cleanup, message: unselected}
    - release
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a gone object gets its tombstone
state: gone
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: crash}
expect:
  actions: []
  log:
    - info: tombstone gone p
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the second controller reconciles its own kind
object:
  apiVersion: v1
  kind: ServiceAccount
  metadata: {name: robot, labels: {app: web}, annotations: {example.com/watch: "1"}}
expect:
  actions: []
  log:
    - info: reconcile live robot
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: one selector of a list is enough
object:
  apiVersion: v1
  kind: ServiceAccount
  metadata: {name: robot, labels: {app: web}, annotations: {example.com/mode: "on"}}
expect:
  actions: []
  log:
    - info: reconcile live robot
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: without a clean-up, an unselected object gets its tombstone
state: unselected
object:
  apiVersion: v1
  kind: ServiceAccount
  metadata: {name: robot, labels: {app: db}, annotations: {example.com/watch: "1"}}
expect:
  actions: []
  log:
    - info: tombstone unselected robot
