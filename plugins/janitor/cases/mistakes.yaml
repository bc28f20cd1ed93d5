apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an unreadable time to live holds back a date that is due
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: 1y, janitor/expires: "2026-03-01"}
expect:
  actions:
    - event:
        type: Warning
        reason: InvalidAnnotation
        message: 'cannot use the annotation janitor/ttl: "1y", so the object is not deleted: write a whole number and one of the units s, m, h, d and w, such as 8h, or write forever'
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a date that does not exist holds back a time to live that is over
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: 5m, janitor/expires: "2026-02-30"}
expect:
  actions:
    - event:
        type: Warning
        reason: InvalidAnnotation
        message: 'cannot use the annotation janitor/expires: "2026-02-30", so the object is not deleted: write a date or a time that exists, such as 2026-03-01, 2026-03-01T12:00 or 2026-03-01T12:00:00+01:00'
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: each unreadable annotation gets its warning
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: -5m, janitor/expires: ""}
expect:
  actions:
    - event:
        type: Warning
        reason: InvalidAnnotation
        message: 'cannot use the annotation janitor/ttl: "-5m", so the object is not deleted: write a whole number and one of the units s, m, h, d and w, such as 8h, or write forever'
    - event:
        type: Warning
        reason: InvalidAnnotation
        message: 'cannot use the annotation janitor/expires: "", so the object is not deleted: write a date or a time that exists, such as 2026-03-01, 2026-03-01T12:00 or 2026-03-01T12:00:00+01:00'
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a time to live that overflows deletes nothing
time: "2026-03-01T12:00:00Z"
object:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: scratch
    creationTimestamp: "2026-03-01T00:00:00Z"
    annotations: {janitor/ttl: 99999999999999w}
expect:
  actions:
    - event:
        type: Warning
        reason: InvalidAnnotation
        message: 'cannot use the annotation janitor/ttl: "99999999999999w", so the object is not deleted: write a shorter time, or forever'
