apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a new CronJob waits for its first time
time: "2026-01-01T00:20:00Z"
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report, creationTimestamp: "2026-01-01T00:00:00Z"}
  spec:
    schedule: "@hourly"
    jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}}
expect:
  actions:
    - requeueAfter: 40m
    - condition: {type: Ready, status: "True", reason: Scheduled}
    - status: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: of a year of missed times, the last gets a Job
time: "2027-01-01T00:20:00Z"
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report, creationTimestamp: "2026-01-01T00:00:00Z"}
  spec:
    schedule: "@hourly"
    jobTemplate:
      metadata: {labels: {app: report}}
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}
expect:
  actions:
    - requeueAfter: 40m
    - condition: {type: Ready, status: "True", reason: Scheduled}
    - child:
        object:
          apiVersion: batch/v1
          kind: Job
          metadata:
            name: report-29979360
            annotations: {examples.tholepin.dev/scheduled-at: "2027-01-01T00:00:00Z"}
            labels: {app: report}
          spec:
            template:
              spec:
                containers:
                  - {name: report, image: busybox}
                restartPolicy: Never
        strategy: createOnly
    - status:
        active:
          - apiVersion: batch/v1
            kind: Job
            name: report-29979360
            namespace: default
        lastScheduleTime: "2027-01-01T00:00:00Z"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a Job that was deleted is not made again
time: "2026-01-01T01:20:00Z"
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report, creationTimestamp: "2026-01-01T00:00:00Z"}
  spec:
    schedule: "@hourly"
    jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}}
  status: {lastScheduleTime: "2026-01-01T01:00:00Z"}
expect:
  actions:
    - requeueAfter: 40m
    - condition: {type: Ready, status: "True", reason: Scheduled}
    - status: {lastScheduleTime: "2026-01-01T01:00:00Z"}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a Job past its deadline is not made
time: "2026-01-01T01:20:00Z"
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report, creationTimestamp: "2026-01-01T00:00:00Z"}
  spec:
    schedule: "@hourly"
    startingDeadlineSeconds: 60
    jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}}
expect:
  actions:
    - requeueAfter: 40m
    - condition: {type: Ready, status: "True", reason: Scheduled}
    - event:
        type: Warning
        reason: MissedSchedule
        message: the Job for 2026-01-01 01:00:00 UTC is past its starting deadline
    - status: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: Forbid waits for the active Job
time: "2026-01-01T02:00:00Z"
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report, creationTimestamp: "2026-01-01T00:00:00Z"}
  spec:
    schedule: "@hourly"
    concurrencyPolicy: Forbid
    jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}}
  status: {lastScheduleTime: "2026-01-01T01:00:00Z"}
children:
  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: report-29453820
      annotations: {examples.tholepin.dev/scheduled-at: "2026-01-01T01:00:00Z"}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}
expect:
  actions:
    - requeueAfter: 1h
    - condition: {type: Ready, status: "True", reason: Scheduled}
    - event:
        reason: JobAlreadyActive
        message: the Job for 2026-01-01 02:00:00 UTC waits for report-29453820
    - status:
        active:
          - apiVersion: batch/v1
            kind: Job
            name: report-29453820
            namespace: default
        lastScheduleTime: "2026-01-01T01:00:00Z"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: Replace deletes the active Job
time: "2026-01-01T02:00:00Z"
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report, creationTimestamp: "2026-01-01T00:00:00Z"}
  spec:
    schedule: "@hourly"
    concurrencyPolicy: Replace
    jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}}
  status: {lastScheduleTime: "2026-01-01T01:00:00Z"}
children:
  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: report-29453820
      annotations: {examples.tholepin.dev/scheduled-at: "2026-01-01T01:00:00Z"}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}
expect:
  actions:
    - requeueAfter: 1h
    - condition: {type: Ready, status: "True", reason: Scheduled}
    - delete: {apiVersion: batch/v1, kind: Job, name: report-29453820}
    - child:
        object:
          apiVersion: batch/v1
          kind: Job
          metadata:
            name: report-29453880
            annotations: {examples.tholepin.dev/scheduled-at: "2026-01-01T02:00:00Z"}
          spec:
            template:
              spec:
                containers:
                  - {name: report, image: busybox}
                restartPolicy: Never
        strategy: createOnly
    - status:
        active:
          - apiVersion: batch/v1
            kind: Job
            name: report-29453880
            namespace: default
        lastScheduleTime: "2026-01-01T02:00:00Z"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a suspended CronJob makes no Job, and still keeps only its history
time: "2026-01-01T05:00:00Z"
object:
  apiVersion: examples.tholepin.dev/v1
  kind: CronJob
  metadata: {name: report, creationTimestamp: "2026-01-01T00:00:00Z"}
  spec:
    schedule: "@hourly"
    suspend: true
    jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}}
  status: {lastScheduleTime: "2026-01-01T02:00:00Z"}
children:
  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: report-29453820
      annotations: {examples.tholepin.dev/scheduled-at: "2026-01-01T01:00:00Z"}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}
    status:
      startTime: "2026-01-01T02:00:00Z"
      conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]
  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: report-29453880
      annotations: {examples.tholepin.dev/scheduled-at: "2026-01-01T02:00:00Z"}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: report, image: busybox}]}}}
    status:
      startTime: "2026-01-01T02:00:00Z"
      conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]
expect:
  actions:
    - delete: {apiVersion: batch/v1, kind: Job, name: report-29453820}
    - condition: {type: Ready, status: "True", reason: Suspended}
    - status: {lastScheduleTime: "2026-01-01T02:00:00Z"}
