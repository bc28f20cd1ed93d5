apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: plugins.tholepin.dev
spec:
  group: tholepin.dev
  scope: Cluster
  names: {kind: Plugin, listKind: PluginList, plural: plugins, singular: plugin}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Failing, type: integer, jsonPath: .status.failingObjects}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Shard, type: string, jsonPath: .status.claim.shard, priority: 1}
        - {name: Digest, type: string, jsonPath: .status.digest, priority: 1}
      schema:
        openAPIV3Schema:
          description: A controller that a Tholepin host runs as a WebAssembly plugin.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63, pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"}
            spec:
              type: object
              required: [module]
              properties:
                module:
                  description: Where the module is. Give oci or file.
                  type: object
                  properties:
                    oci: {type: string, description: "A reference in a registry, by tag or digest."}
                    file: {type: string, description: "An absolute path on the host, which must allow that."}
                    pullSecret:
                      description: A Secret of type kubernetes.io/dockerconfigjson.
                      type: object
                      required: [namespace, name]
                      properties: {namespace: {type: string}, name: {type: string}}
                    ca:
                      description: The registry's private CA certificate, as PEM.
                      type: object
                      minProperties: 1
                      maxProperties: 1
                      properties:
                        value: {type: string}
                        file: {type: string}
                        env: {type: string}
                        secretKeyRef:
                          type: object
                          required: [namespace, name, key]
                          properties: {namespace: {type: string}, name: {type: string}, key: {type: string}}
                    plainHttp: {type: boolean, description: Talk to the registry without TLS.}
                config:
                  description: Passed to the plugin.
                  x-kubernetes-preserve-unknown-fields: true
                namespaces:
                  description: The namespaces that it may read and write. Left out, all.
                  type: array
                  minItems: 1
                  items: {type: string}
                kinds:
                  description: The kinds that the patterns in its manifest may stand for. Left out, all.
                  type: array
                  minItems: 1
                  items:
                    type: object
                    properties:
                      group: {type: string, description: "One API group, a suffix such as *.example.com, or * (the default). The core group is empty."}
                      kind: {type: string, description: "One kind, or * (the default)."}
                serviceAccount:
                  description: The ServiceAccount whose RBAC permissions the plugin has.
                  type: object
                  required: [namespace, name]
                  properties: {namespace: {type: string}, name: {type: string}}
                crds:
                  description: What to do with the CRDs that the plugin brings. The default is update.
                  type: string
                  enum: [update, create, skip]
                endpoints:
                  description: The HTTP endpoints that its manifest names.
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      url: {type: string, description: "The base URL, which a request with a path cannot leave. Give this, allow, or both."}
                      allow:
                        description: Patterns for the URLs that a request may name, such as https://*.example.com.
                        type: array
                        items: {type: string}
                      headers:
                        description: Headers that the host adds and the plugin never sees.
                        type: object
                        additionalProperties:
                          type: object
                          minProperties: 1
                          maxProperties: 1
                          properties:
                            value: {type: string}
                            file: {type: string}
                            env: {type: string}
                            serviceAccountToken:
                              description: A token of the plugin's ServiceAccount, which the host renews.
                              type: object
                              required: [audience]
                              properties: {audience: {type: string}}
                            secretKeyRef:
                              type: object
                              required: [namespace, name, key]
                              properties: {namespace: {type: string}, name: {type: string}, key: {type: string}}
                      ca:
                        description: A private CA certificate, as PEM.
                        type: object
                        minProperties: 1
                        maxProperties: 1
                        properties:
                          value: {type: string}
                          file: {type: string}
                          env: {type: string}
                          secretKeyRef:
                            type: object
                            required: [namespace, name, key]
                            properties: {namespace: {type: string}, name: {type: string}, key: {type: string}}
                      safe:
                        description: Requests beside GET and HEAD that change nothing, such as POST /v1/auth/*/login.
                        type: array
                        items: {type: string}
                      timeout: {type: string, description: The longest that one request may take. The default is 5s.}
                      maxResponseSize: {x-kubernetes-int-or-string: true, description: The largest reply. The default is 8Mi.}
                limits:
                  type: object
                  properties:
                    memory: {x-kubernetes-int-or-string: true, description: The memory limit of one call. The default is 128Mi.}
                    timeout: {type: string, description: The time limit of one call. The default is 10s.}
                    workers: {type: integer, minimum: 1, maximum: 256, description: The most concurrent reconciles. The default is 4.}
                    writesPerSecond: {type: integer, minimum: 1, description: The rate limit for writes to the API server. The default is 500.}
                rollout:
                  description: When a new module or config is held back.
                  type: object
                  properties:
                    maxDeletes: {type: integer, minimum: 0, description: The most deletes allowed beyond the running version's. The default is 0.}
                    maxChanges: {type: integer, minimum: 0, description: "The most changes allowed beyond the running version's. Left out, no limit."}
                    approve: {type: string, description: "The value from status.held, which lets exactly that version through."}
                takeOver:
                  description: The field managers and finalizers of the controller that the plugin replaces.
                  type: object
                  properties:
                    fieldManagers: {type: array, items: {type: string}}
                    finalizers: {type: array, items: {type: string}}
                webhooks:
                  description: How its admission webhooks are registered.
                  type: object
                  properties:
                    admission: {type: boolean, description: False withdraws them. The default is true.}
                    failurePolicy:
                      description: What becomes of a request when a webhook fails. The default is Fail for the CRDs that the plugin brings, and Ignore for other kinds.
                      type: string
                      enum: [Fail, Ignore]
                    timeoutSeconds: {type: integer, minimum: 1, maximum: 30, description: How long the API server waits for an answer. The default is 10.}
                logLevel: {type: string, enum: [debug, info, warn, error]}
                suspend: {type: boolean, description: Reconcile nothing for now.}
            status:
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration: {type: integer}
                lastHandledReconcileAt: {type: string}
                digest: {type: string, description: The digest of the module that runs.}
                lastError: {type: string, description: "What keeps it from running as specified, or else why one of its objects fails."}
                failingObjects: {type: integer}
                warnings:
                  description: "Patterns that match nothing, kinds that are left out, and metrics with too many series."
                  type: array
                  items: {type: string}
                kinds:
                  description: The kinds that it reconciles.
                  type: array
                  items: {type: object, properties: {apiVersion: {type: string}, kind: {type: string}}}
                claim:
                  description: The shard that runs it.
                  type: object
                  properties:
                    shard: {type: string}
                    lease: {type: object, properties: {namespace: {type: string}, name: {type: string}}}
                lastGood:
                  description: The version that runs while no newer one may.
                  type: object
                  properties:
                    digest: {type: string}
                    spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    pin: {type: object, properties: {reference: {type: string}, resolvedFor: {type: string}}}
                held:
                  description: What the specified version would do beyond the running one.
                  type: object
                  properties:
                    judged: {type: integer}
                    notJudged: {type: integer}
                    deletes: {type: integer}
                    changes: {type: integer}
                    failures: {type: integer}
                    reasons: {type: array, items: {type: string}}
                    approve: {type: string}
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
