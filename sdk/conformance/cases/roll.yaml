apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: missing children are all made
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: roll}
expect:
  actions:
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-2}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - status: {done: false}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the first outdated child goes when all are ready
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: roll}
children:
  - {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: new}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: old}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-2}, spec: {containers: [{name: app, image: old}]}, status: {phase: Running}}
expect:
  actions:
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - keep: {apiVersion: v1, kind: Pod, name: web-2}
    - status: {done: false}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an unready outdated child goes first
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: roll}
children:
  - {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: old}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: old}]}, status: {phase: Pending}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-2}, spec: {containers: [{name: app, image: old}]}, status: {phase: Pending}}
expect:
  actions:
    - keep: {apiVersion: v1, kind: Pod, name: web-0}
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - keep: {apiVersion: v1, kind: Pod, name: web-2}
    - status: {done: false}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a ready child waits for an unready one
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: roll}
children:
  - {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: new}]}, status: {phase: Pending}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: old}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-2}, spec: {containers: [{name: app, image: old}]}, status: {phase: Running}}
expect:
  actions:
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - keep: {apiVersion: v1, kind: Pod, name: web-1}
    - keep: {apiVersion: v1, kind: Pod, name: web-2}
    - status: {done: false}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a ready child waits for a missing one
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: roll}
children:
  - {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: old}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: old}]}, status: {phase: Running}}
expect:
  actions:
    - keep: {apiVersion: v1, kind: Pod, name: web-0}
    - keep: {apiVersion: v1, kind: Pod, name: web-1}
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-2}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - status: {done: false}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a ready child waits for a terminating one
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: roll}
children:
  - {apiVersion: v1, kind: Pod, metadata: {name: web-0, deletionTimestamp: "2026-01-01T00:00:00Z"}, spec: {containers: [{name: app, image: new}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: old}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-2}, spec: {containers: [{name: app, image: old}]}, status: {phase: Running}}
expect:
  actions:
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - keep: {apiVersion: v1, kind: Pod, name: web-1}
    - keep: {apiVersion: v1, kind: Pod, name: web-2}
    - status: {done: false}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: current but unready is not done
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: roll}
children:
  - {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: new}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: new}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-2}, spec: {containers: [{name: app, image: new}]}, status: {phase: Pending}}
expect:
  actions:
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-2}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - status: {done: false}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: current and ready is done
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: roll}
children:
  - {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: new}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: new}]}, status: {phase: Running}}
  - {apiVersion: v1, kind: Pod, metadata: {name: web-2}, spec: {containers: [{name: app, image: new}]}, status: {phase: Running}}
expect:
  actions:
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-0}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-1}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - child: {object: {apiVersion: v1, kind: Pod, metadata: {name: web-2}, spec: {containers: [{name: app, image: new}]}}, strategy: recreate}
    - status: {done: true}
