apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the policy defaults to Allow
admission: {operation: CREATE}
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: "0 * * * *"
    jobTemplate: {}
expect:
  admission:
    changes:
      spec: {concurrencyPolicy: Allow}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a policy that is set stays
admission: {operation: CREATE}
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: "@daily"
    concurrencyPolicy: Forbid
    jobTemplate: {}
expect:
  admission: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a wrong schedule is denied
admission: {operation: CREATE}
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: "61 * * * *"
    concurrencyPolicy: Allow
    jobTemplate: {}
expect:
  admission:
    denials:
      - field: spec.schedule
        message: "cannot use 61 as the minute: write *, or values from 0 to 59, in a list (1,3), a range (1-3) or with a step (*/2)"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an update to a wrong schedule is denied
admission: {operation: UPDATE}
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: "61 * * * *"
    concurrencyPolicy: Allow
    jobTemplate: {}
previous:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: "1 * * * *"
    concurrencyPolicy: Allow
    jobTemplate: {}
expect:
  admission:
    denials:
      - field: spec.schedule
        message: "cannot use 61 as the minute: write *, or values from 0 to 59, in a list (1,3), a range (1-3) or with a step (*/2)"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a wrong schedule that is stored does not block another change
admission: {operation: UPDATE}
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: "61 * * * *"
    concurrencyPolicy: Allow
    suspend: true
    jobTemplate: {}
previous:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: "61 * * * *"
    concurrencyPolicy: Allow
    jobTemplate: {}
expect:
  admission:
    warnings:
      - "spec.schedule: cannot use 61 as the minute: write *, or values from 0 to 59, in a list (1,3), a range (1-3) or with a step (*/2)"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a name that is too long for its Jobs is denied
admission: {operation: CREATE}
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: the-report-that-goes-to-everyone-in-the-company-daily}
  spec:
    schedule: "@daily"
    concurrencyPolicy: Allow
    jobTemplate: {}
expect:
  admission:
    denials:
      - field: metadata.name
        message: must have at most 52 characters, since the name of each Job adds to it
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a stale annotation is removed
admission: {operation: UPDATE}
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata:
    name: report
    annotations:
      note: stays
      examples.tholepin.dev/schedule-spelling: '{"schedule":"@hourly"}'
  spec:
    schedule: "5 * * * *"
    concurrencyPolicy: Allow
    jobTemplate: {}
previous:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: "@hourly"
    concurrencyPolicy: Allow
    jobTemplate: {}
expect:
  admission:
    changes:
      metadata:
        annotations: {examples.tholepin.dev/schedule-spelling: null}
