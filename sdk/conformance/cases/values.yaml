# covers: environment.log environment.now environment.random
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: numbers stay exact
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: numbers, count: 9007199254740993, payload: {float: 1.0, integer: 1, half: 0.1, large: [9007199254740993, -9223372036854775808], text: "1.0 ✓ \U0001F6A3"}}
expect:
  actions:
    - status:
        count: 9007199254740993
        next: 9007199254740995
        payload: {float: 1.0, integer: 1, half: 0.1, large: [9007199254740993, -9223372036854775808], text: "1.0 ✓ \U0001F6A3"}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: unknown fields survive, and unset ones stay unset
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: unknown, later: {big: 9007199254740993, list: [1.0, true]}}
expect:
  actions:
    - status:
        spec: {scenario: unknown, later: {big: 9007199254740993, list: [1.0, true]}}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: every clock gives the snapshot's time
time: "2026-03-04T05:06:07.089Z"
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: clock}
expect:
  actions:
    - status:
        now: 1772600767089
        own: 1772600767089
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: log levels
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: log}
expect:
  actions: []
  log:
    - debug: one
    - info: two
    - warn: three
    - error: four
