apiVersion: examples.tholepin.dev/v2
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: {minute: "30", hour: "2"}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - {name: report, image: "busybox:1.37", command: [date]}
