apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata: {name: script}
spec:
  serviceAccount: {namespace: default, name: robot}
  endpoints:
    hooks:
      url: https://frozen.tholepin.dev
      allow: ["https://*.frozen.tholepin.dev", "http://10.*.*.*:8080/healthz"]
      headers:
        Authorization: {serviceAccountToken: {audience: hooks}}
  config:
    manifest:
      endpoints: [{name: hooks}]
      metrics:
        - {name: frozen_runs_total, type: counter, help: Runs., labels: [result]}
        - {name: frozen_size, type: gauge, help: Size.}
        - {name: frozen_seconds, type: histogram, help: Time., buckets: [0.5, 5]}
      controllers:
        - for: {group: "", kind: ServiceAccount, cache: metadata, labels: frozen}
          owns: [{group: "", kind: "*"}]
          writes:
            - {apiVersion: v1, kind: Pod, verbs: [apply, delete, evict], subresources: [binding, resize, ephemeralcontainers]}
          questions: {tokens: [robot], accessReviews: true, podLogs: true}
          specialVerbs: [{verb: bind, resource: clusterroles, names: [view]}]
    script:
      - {failedWrites: true, as: failed}
      - {token: {name: robot, audiences: [hooks]}, as: token}
      - {reviewAccess: {user: nobody, resourceAttributes: {verb: get, resource: pods}}, as: review}
      - {podLog: {name: absent}, as: log}
      - {fetch: hooks, request: {url: "https://outside.invalid/hook"}, as: reply}
      - child:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: report}
          data:
            failed: "${failed.#} of ${failed.0.kind}"
            review: "allowed: ${review.allowed}"
            log: "log: ${log}"
            reply: "error: ${reply.error}"
      - {child: {apiVersion: v1, kind: Service, metadata: {name: invalid}}, options: {onError: continue}}
      - {prune: {group: "*", kind: "*"}}
      - {evict: {apiVersion: v1, kind: Pod, name: absent}, options: {gracePeriodSeconds: 0}}
      - {count: frozen_runs_total, labels: {result: ok}}
      - {setGauge: frozen_size, value: 7}
      - {observe: frozen_seconds, value: 0.25}
