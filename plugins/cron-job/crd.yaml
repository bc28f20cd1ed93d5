apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cronjobs.examples.tholepin.dev
spec:
  group: examples.tholepin.dev
  scope: Namespaced
  names: {kind: CronJob, plural: cronjobs, singular: cronjob}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Schedule, type: string, jsonPath: .spec.schedule}
        - {name: Suspend, type: boolean, jsonPath: .spec.suspend}
        - {name: Last Schedule, type: date, jsonPath: .status.lastScheduleTime}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [schedule, jobTemplate]
              properties:
                schedule: {type: string, maxLength: 1024}
                concurrencyPolicy: {type: string, enum: [Allow, Forbid, Replace]}
                startingDeadlineSeconds: {type: integer, format: int64, minimum: 0}
                suspend: {type: boolean}
                successfulJobsHistoryLimit: {type: integer, format: int32, minimum: 0, maximum: 2147483647}
                failedJobsHistoryLimit: {type: integer, format: int32, minimum: 0, maximum: 2147483647}
                jobTemplate: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                active:
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    properties:
                      apiVersion: {type: string}
                      kind: {type: string}
                      namespace: {type: string}
                      name: {type: string}
                lastScheduleTime: {type: string, format: date-time}
                lastSuccessfulTime: {type: string, format: date-time}
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
    - name: v2
      served: true
      storage: false
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Minute, type: string, jsonPath: .spec.schedule.minute}
        - {name: Hour, type: string, jsonPath: .spec.schedule.hour}
        - {name: Day, type: string, jsonPath: .spec.schedule.dayOfMonth}
        - {name: Month, type: string, jsonPath: .spec.schedule.month}
        - {name: Weekday, type: string, jsonPath: .spec.schedule.dayOfWeek}
        - {name: Suspend, type: boolean, jsonPath: .spec.suspend}
        - {name: Last Schedule, type: date, jsonPath: .status.lastScheduleTime}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [schedule, jobTemplate]
              properties:
                schedule:
                  type: object
                  properties:
                    minute: {type: string, maxLength: 1024}
                    hour: {type: string, maxLength: 1024}
                    dayOfMonth: {type: string, maxLength: 1024}
                    month: {type: string, maxLength: 1024}
                    dayOfWeek: {type: string, maxLength: 1024}
                concurrencyPolicy: {type: string, enum: [Allow, Forbid, Replace]}
                startingDeadlineSeconds: {type: integer, format: int64, minimum: 0}
                suspend: {type: boolean}
                successfulJobsHistoryLimit: {type: integer, format: int32, minimum: 0, maximum: 2147483647}
                failedJobsHistoryLimit: {type: integer, format: int32, minimum: 0, maximum: 2147483647}
                jobTemplate: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status:
              type: object
              properties:
                active:
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    properties:
                      apiVersion: {type: string}
                      kind: {type: string}
                      namespace: {type: string}
                      name: {type: string}
                lastScheduleTime: {type: string, format: date-time}
                lastSuccessfulTime: {type: string, format: date-time}
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
