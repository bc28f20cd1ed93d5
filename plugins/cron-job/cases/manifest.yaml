apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: it has one controller and each kind of webhook
expect:
  manifest:
    controllers:
      - for: {apiVersion: examples.tholepin.dev/v1, kind: CronJob}
        owns: [{apiVersion: batch/v1, kind: Job}]
        failureCondition: Ready
    admission:
      - {type: mutating, for: {apiVersion: examples.tholepin.dev/v1, kind: CronJob}}
      - {type: validating, for: {apiVersion: examples.tholepin.dev/v1, kind: CronJob}}
    conversions:
      - {kind: CronJob, from: examples.tholepin.dev/v1, to: examples.tholepin.dev/v2}
      - {kind: CronJob, from: examples.tholepin.dev/v2, to: examples.tholepin.dev/v1}
