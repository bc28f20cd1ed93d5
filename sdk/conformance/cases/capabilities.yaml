# covers: snapshot.failed-writes snapshot.token snapshot.review-access snapshot.pod-log
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: patterns, and going on after a refusal
config: {capabilities: true}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: patterns}
children:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: old}}
  - {apiVersion: b.example.org/v1, kind: Gizmo, metadata: {name: old}}
objects:
  - {apiVersion: batch/v1, kind: Job, metadata: {name: j, labels: {team: blue}}}
expect:
  actions:
    - child:
        object: {apiVersion: a.example.org/v1, kind: Gadget, metadata: {name: a}}
        onError: continue
    - create:
        object: {apiVersion: v1, kind: ConfigMap, metadata: {name: p-ktlv8}, data: {key: new}}
        onError: continue
    - prune: {group: "*", kind: "*"}
    - status: {children: [Gizmo/old, ConfigMap/old], job: blue, jobs: [j]}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: failed writes
config: {capabilities: true}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: failed}
failedWrites:
  - {action: evict, apiVersion: v1, kind: Pod, namespace: default, name: a, reason: WriteFailed, code: 429, message: budget}
  - {action: child, apiVersion: a.example.org/v1, kind: Gadget, name: b, reason: ErrResourceExists, message: taken}
expect:
  actions:
    - status:
        failed:
          - evict/v1/Pod/default/a/WriteFailed/429/budget
          - child/a.example.org/v1/Gadget//b/ErrResourceExists/0/taken
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: eviction and grace periods
config: {capabilities: true}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: evict}
expect:
  actions:
    - evict: {apiVersion: v1, kind: Pod, name: a}
    - evict: {apiVersion: v1, kind: Pod, name: b, gracePeriodSeconds: 30, ifUnchanged: true, onError: continue}
    - delete: {apiVersion: v1, kind: Pod, name: c, gracePeriodSeconds: 0}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the other subresources
config: {capabilities: true}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: subresources}
expect:
  actions:
    - apply:
        object: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {nodeName: n1}}
        subresource: binding
    - apply:
        object: {apiVersion: v1, kind: Pod, metadata: {name: b}, spec: {containers: [{name: app, resources: {requests: {cpu: "2"}}}]}}
        subresource: resize
    - apply:
        object: {apiVersion: v1, kind: Pod, metadata: {name: c}, spec: {ephemeralContainers: [{name: debug, image: shell}]}}
        subresource: ephemeralcontainers
    - apply:
        object:
          apiVersion: certificates.k8s.io/v1
          kind: CertificateSigningRequest
          metadata: {name: d}
          status: {conditions: [{type: Approved, status: "True"}]}
        subresource: approval
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: metrics
config: {capabilities: true}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: metrics}
expect:
  actions:
    - count: {name: probe_runs_total, labels: {result: ok}, value: 1}
    - count: {name: probe_runs_total, labels: {result: odd}, value: 2.5}
    - setGauge: {name: probe_size, value: 7}
    - observe: {name: probe_seconds, value: 0.25}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: questions to the API server
config: {capabilities: true}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: questions}
answers:
  - token: {namespace: default, name: robot, audiences: [vault], expirationSeconds: 600}
    answer: {token: abc, expirationTimestamp: "2026-01-01T00:10:00Z"}
  - token: {namespace: other, name: robot}
    answer: null
  - accessReview: {user: jo, groups: [dev], resourceAttributes: {verb: get, resource: pods, namespace: default}}
    answer: {allowed: true, reason: a binding}
  - podLog: {name: web, container: app, tailLines: 5, previous: true}
    answer: "last words\n"
  - podLog: {name: gone, tailLines: 100}
    answer: null
expect:
  actions:
    - status: {token: abc, expires: 1767226200, other: absent, allowed: true, reason: a binding, log: "last words\n", noLog: absent}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a request names its URL
config: {capabilities: true}
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: address}
replies:
  - {endpoint: api, url: "https://a.example.com/hook?x=1", status: 202, body: taken}
expect:
  actions:
    - status: {status: 202, body: taken}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pattern under for
config: {capabilities: true}
object: {apiVersion: x.example.net/v2, kind: Anything, metadata: {name: a}, spec: {unseen: true}}
expect:
  actions: []
  log:
    - info: matched x.example.net/v2 Anything a
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a controller with no object
config: {capabilities: true}
expect:
  actions:
    - child:
        object: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: alone}, data: {key: new}}
