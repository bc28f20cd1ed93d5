apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an object without the annotations is left alone
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {other: 1s}
expect:
  actions: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a time to come brings a reconcile then
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: 13h}
expect:
  actions:
    - requeueAfter: 1h
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an object is deleted at the moment that its time is up
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: 12h}
expect:
  actions:
    - delete: {apiVersion: v1, kind: ConfigMap, name: scratch, ifUnchanged: true}
    - count: {name: janitor_deleted_total, labels: {kind: ConfigMap}, value: 1}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a custom kind expires too
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: example.com/v1
  kind: Widget
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/expires: "2026-03-01"}
expect:
  actions:
    - delete: {apiVersion: example.com/v1, kind: Widget, name: scratch, ifUnchanged: true}
    - count: {name: janitor_deleted_total, labels: {kind: Widget}, value: 1}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a cluster-scoped kind expires too
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: Namespace
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: 8h}
expect:
  actions:
    - delete: {apiVersion: v1, kind: Namespace, name: scratch, ifUnchanged: true}
    - count: {name: janitor_deleted_total, labels: {kind: Namespace}, value: 1}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: forever never ends
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: forever}
expect:
  actions: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an earlier date wins over the time to live
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: 2w, janitor/expires: "2026-03-01T13:30+01:00"}
expect:
  actions:
    - requeueAfter: 30m
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an earlier time to live wins over the date
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: 5m, janitor/expires: "2027-01-01"}
expect:
  actions:
    - delete: {apiVersion: v1, kind: ConfigMap, name: scratch, ifUnchanged: true}
    - count: {name: janitor_deleted_total, labels: {kind: ConfigMap}, value: 1}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a date wins over forever
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: forever, janitor/expires: "2026-03-01"}
expect:
  actions:
    - delete: {apiVersion: v1, kind: ConfigMap, name: scratch, ifUnchanged: true}
    - count: {name: janitor_deleted_total, labels: {kind: ConfigMap}, value: 1}
