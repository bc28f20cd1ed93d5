# covers: environment.crash
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an ordinary error is transient
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: error}
expect:
  failure: {permanent: false, contains: it broke}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a transient failure names its delay
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: transient}
expect:
  failure: {reason: Busy, message: try later, permanent: false, retryAfter: 30s}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a permanent failure
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: permanent}
expect:
  failure: {reason: Hopeless, message: never, permanent: true}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a crash
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: crash}
expect:
  failure: {reason: PluginCrashed, permanent: false, contains: boom}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an object that does not fit names its field
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: numbers, count: many}
expect:
  failure: {reason: InvalidObject, permanent: true, contains: spec.count}
