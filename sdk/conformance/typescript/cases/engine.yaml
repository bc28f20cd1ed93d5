apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a handler may be async, and console writes to the log
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: probe}
  spec: {scenario: awaits}
expect:
  actions:
    - status: {date: "2026-01-01T00:00:00.000Z"}
  log:
    - info: 'at "2026-01-01T00:00:00.000Z" {"large":9007199254740993}'
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an exception after an await names the line
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: probe}
  spec: {scenario: rejects}
expect:
  failure:
    reason: PluginCrashed
    contains: ['SyntaxError', '(src/engine.ts:29)']
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a timer says what to use instead
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: probe}
  spec: {scenario: waits}
expect:
  failure:
    reason: PluginCrashed
    contains: ['plan.requeueAfter', '(src/engine.ts:33)']
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the global fetch says what to use instead
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: probe}
  spec: {scenario: browses}
expect:
  failure:
    reason: PluginCrashed
    contains: ['snapshot.fetch', '(src/engine.ts:37)']
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: Buffer says what to use instead
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: probe}
  spec: {scenario: buffer}
expect:
  failure:
    reason: PluginCrashed
    contains: ['btoa', '(src/engine.ts:41)']
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an exception inside the SDK names the author's line
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: probe}
  spec: {scenario: nan}
expect:
  failure:
    reason: PluginCrashed
    contains: ['"replicas", which is NaN', '(src/engine.ts:45)']
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: endless recursion names the line
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: probe}
  spec: {scenario: recurses}
expect:
  failure:
    reason: PluginCrashed
    contains: ['(src/engine.ts:49)']
