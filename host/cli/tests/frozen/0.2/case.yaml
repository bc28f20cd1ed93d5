object:
  apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: parent
    namespace: default
    annotations: {kinds.tholepin.dev/script: "v1/ConfigMap,v1/Service"}
    creationTimestamp: "2026-12-29T14:39:11Z"
    labels: {frozen: "yes"}
    resourceVersion: "220"
    uid: 4b50d421-8f3f-41fe-9aad-55ff9fea6cc0
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: ServiceAccount default/parent at 2026-12-29T14:39:16.048Z
answers:
  - answer: {expirationTimestamp: "2026-12-29T15:39:16Z", token: "[masked-1]"}
    token:
      name: robot
      namespace: default
      audiences: [hooks]
  - accessReview:
      resourceAttributes: {resource: pods, verb: get}
      user: nobody
    answer: {allowed: false}
  - answer: null
    podLog: {name: absent, namespace: default, tailLines: 100}
children:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: report
      namespace: default
      creationTimestamp: "2026-12-29T14:39:11Z"
      managedFields:
        - fieldsV1:
            "f:data":
              "f:failed": {}
              "f:log": {}
              "f:reply": {}
              "f:review": {}
            "f:metadata":
              "f:ownerReferences":
                "k:{\"uid\":\"4b50d421-8f3f-41fe-9aad-55ff9fea6cc0\"}": {}
          manager: tholepin/script
          operation: Apply
      ownerReferences:
        - apiVersion: v1
          kind: ServiceAccount
          name: parent
          blockOwnerDeletion: true
          controller: true
          uid: 4b50d421-8f3f-41fe-9aad-55ff9fea6cc0
      resourceVersion: "225"
      uid: e3162d7d-acd6-42a4-9f74-8ac336a91af9
    data:
      failed: 1 of Service
      log: "log: null"
      reply: "error: endpoint hooks: https://outside.invalid/hook is refused: no pattern in the endpoint's allow covers it"
      review: "allowed: false"
config:
  manifest:
    controllers:
      - for:
          kind: ServiceAccount
          cache: metadata
          group: ""
          labels: frozen
        owns:
          - {kind: "*", group: ""}
        questions:
          accessReviews: true
          podLogs: true
          tokens: [robot]
        specialVerbs:
          - names: [view]
            resource: clusterroles
            verb: bind
        writes:
          - apiVersion: v1
            kind: Pod
            subresources: [binding, resize, ephemeralcontainers]
            verbs: [apply, delete, evict]
    endpoints:
      - name: hooks
    metrics:
      - type: counter
        name: frozen_runs_total
        help: Runs.
        labels: [result]
      - {type: gauge, name: frozen_size, help: Size.}
      - type: histogram
        name: frozen_seconds
        buckets: [0.5, 5]
        help: Time.
  script:
    - {as: failed, failedWrites: true}
    - as: token
      token:
        name: robot
        audiences: [hooks]
    - as: review
      reviewAccess:
        resourceAttributes: {resource: pods, verb: get}
        user: nobody
    - as: log
      podLog: {name: absent}
    - as: reply
      fetch: hooks
      request: {url: https://outside.invalid/hook}
    - child:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: report}
        data:
          failed: ${failed.#} of ${failed.0.kind}
          log: "log: ${log}"
          reply: "error: ${reply.error}"
          review: "allowed: ${review.allowed}"
    - child:
        apiVersion: v1
        kind: Service
        metadata: {name: invalid}
      options: {onError: continue}
    - prune: {kind: "*", group: "*"}
    - evict: {apiVersion: v1, kind: Pod, name: absent}
      options: {gracePeriodSeconds: 0}
    - count: frozen_runs_total
      labels: {result: ok}
    - {setGauge: frozen_size, value: 7}
    - {observe: frozen_seconds, value: 0.25}
failedWrites:
  - apiVersion: v1
    kind: Service
    name: invalid
    namespace: default
    reason: WriteFailed
    message: "cannot create Service default/invalid: Service \"invalid\" is invalid: spec.ports: Required value"
    action: child
    code: 422
lastFailure:
  reason: WriteFailed
  message: "action 2 (child): cannot create Service default/invalid: Service \"invalid\" is invalid: spec.ports: Required value"
  attempts: 10
  code: 422
  permanent: false
replies:
  - endpoint: hooks
    method: GET
    error: "endpoint hooks: https://outside.invalid/hook is refused: no pattern in the endpoint's allow covers it"
    url: https://outside.invalid/hook
seed: fbf0dfffe44596fd13c7ae749fd74f8f54bb9f114a57c2b0a9e444c5bb5e1915
state: live
time: "2026-12-29T14:39:16.048Z"
expect:
  actions:
    - child:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: report}
          data:
            failed: 1 of Service
            log: "log: null"
            reply: "error: endpoint hooks: https://outside.invalid/hook is refused: no pattern in the endpoint's allow covers it"
            review: "allowed: false"
    - child:
        object:
          apiVersion: v1
          kind: Service
          metadata: {name: invalid}
        onError: continue
    - prune: {kind: "*", group: "*"}
    - evict: {apiVersion: v1, kind: Pod, name: absent, gracePeriodSeconds: 0}
    - count:
        name: frozen_runs_total
        labels: {result: ok}
        value: 1.0
    - setGauge: {name: frozen_size, value: 7.0}
    - observe: {name: frozen_seconds, value: 0.25}
