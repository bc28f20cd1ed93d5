apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a string becomes five fields
convertTo: examples.tholepin.dev/v2
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: "*/5 9-17 * * MON-FRI"
    suspend: true
    jobTemplate: {}
expect:
  converted:
    spec:
      schedule: {minute: "*/5", hour: "9-17", dayOfMonth: "*", month: "*", dayOfWeek: "MON-FRI"}
      suspend: true
      jobTemplate: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: five fields become a string
convertTo: examples.tholepin.dev/v1
object:
  apiVersion: examples.tholepin.dev/v2
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: {minute: "30", hour: "2", dayOfMonth: "*", month: "*", dayOfWeek: "*"}
    jobTemplate: {}
expect:
  converted:
    spec:
      schedule: "30 2 * * *"
      jobTemplate: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an absent field means any value
convertTo: examples.tholepin.dev/v1
object:
  apiVersion: examples.tholepin.dev/v2
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: {minute: "30"}
    jobTemplate: {}
expect:
  converted:
    metadata:
      annotations: {examples.tholepin.dev/schedule-spelling: '{"schedule":{"minute":"30"}}'}
    spec:
      schedule: "30 * * * *"
      jobTemplate: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a nickname is kept in the annotation
convertTo: examples.tholepin.dev/v2
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: "@hourly"
    jobTemplate: {}
expect:
  converted:
    metadata:
      annotations: {examples.tholepin.dev/schedule-spelling: '{"schedule":"@hourly"}'}
    spec:
      schedule: {minute: "0", hour: "*", dayOfMonth: "*", month: "*", dayOfWeek: "*"}
      jobTemplate: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a nickname comes back from the annotation
convertTo: examples.tholepin.dev/v1
object:
  apiVersion: examples.tholepin.dev/v2
  kind: CronJob
  metadata:
    name: report
    annotations: {examples.tholepin.dev/schedule-spelling: '{"schedule":"@hourly"}'}
  spec:
    schedule: {minute: "0", hour: "*", dayOfMonth: "*", month: "*", dayOfWeek: "*"}
    jobTemplate: {}
expect:
  converted:
    spec:
      schedule: "@hourly"
      jobTemplate: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an edit wins over the annotation
convertTo: examples.tholepin.dev/v1
object:
  apiVersion: examples.tholepin.dev/v2
  kind: CronJob
  metadata:
    name: report
    annotations: {examples.tholepin.dev/schedule-spelling: '{"schedule":"@hourly"}'}
  spec:
    schedule: {minute: "5", hour: "*", dayOfMonth: "*", month: "*", dayOfWeek: "*"}
    jobTemplate: {}
expect:
  converted:
    metadata:
      annotations: {examples.tholepin.dev/schedule-spelling: '{"schedule":"@hourly"}'}
    spec:
      schedule: "5 * * * *"
      jobTemplate: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a wrong schedule that is stored converts too
convertTo: examples.tholepin.dev/v2
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report}
  spec:
    schedule: every day
    jobTemplate: {}
expect:
  converted:
    metadata:
      annotations: {examples.tholepin.dev/schedule-spelling: '{"schedule":"every day"}'}
    spec:
      schedule: {minute: every day}
      jobTemplate: {}
