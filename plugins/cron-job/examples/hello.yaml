apiVersion: examples.tholepin.dev/v1
kind: CronJob
metadata:
  name: hello
spec:
  schedule: "* * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers:
            - {name: hello, image: "busybox:1.37", command: [echo, hello]}
