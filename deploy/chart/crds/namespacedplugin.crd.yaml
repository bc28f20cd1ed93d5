apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: namespacedplugins.tholepin.dev}
spec:
  group: tholepin.dev
  names:
    kind: NamespacedPlugin
    listKind: NamespacedPluginList
    plural: namespacedplugins
    singular: namespacedplugin
  scope: Namespaced
  versions:
    - name: v1alpha1
      additionalPrinterColumns:
        - type: string
          name: Ready
          jsonPath: .status.conditions[?(@.type=="Ready")].status
        - type: string
          name: Reason
          jsonPath: .status.conditions[?(@.type=="Ready")].reason
        - {type: integer, name: Failing, jsonPath: .status.failingObjects}
        - {type: date, name: Age, jsonPath: .metadata.creationTimestamp}
        - type: string
          name: Message
          jsonPath: .status.conditions[?(@.type=="Ready")].message
        - type: string
          name: Shard
          jsonPath: .status.claim.shard
          priority: 1
        - type: string
          name: Digest
          jsonPath: .status.digest
          priority: 1
        - type: string
          name: Reference
          jsonPath: .status.reference
          priority: 1
      schema:
        openAPIV3Schema:
          type: object
          description: A controller that a Tholepin host runs for one namespace.
          properties:
            metadata:
              type: object
              properties:
                name:
                  type: string
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
            spec:
              type: object
              properties:
                config:
                  description: Passed to the plugin.
                  x-kubernetes-preserve-unknown-fields: true
                endpoints:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      allow:
                        type: array
                        description: Patterns for the URLs that a request may name, such as https://*.example.com.
                        items: {type: string}
                      ca:
                        type: object
                        description: A private CA certificate, as PEM.
                        maxProperties: 1
                        minProperties: 1
                        properties:
                          secretKeyRef:
                            type: object
                            properties:
                              name: {type: string}
                              namespace: {type: string}
                              key: {type: string}
                            required: [name, key]
                          value: {type: string}
                      headers:
                        type: object
                        additionalProperties:
                          type: object
                          maxProperties: 1
                          minProperties: 1
                          properties:
                            secretKeyRef:
                              type: object
                              properties:
                                name: {type: string}
                                namespace: {type: string}
                                key: {type: string}
                              required: [name, key]
                            serviceAccountToken:
                              type: object
                              description: A token of the plugin's ServiceAccount, which the host renews.
                              properties:
                                audience: {type: string}
                              required: [audience]
                            value: {type: string}
                        description: Headers that the host adds and the plugin never sees.
                      maxResponseSize:
                        description: The largest reply, such as 64Ki. The default is 8Mi.
                        pattern: ^ *[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?([KMGTP]i|[kMGTP])? *$
                        x-kubernetes-int-or-string: true
                      safe:
                        type: array
                        description: Requests beside GET and HEAD that change nothing, such as POST /v1/auth/*/login.
                        items: {type: string}
                      timeout:
                        type: string
                        description: The longest that one request may take, such as 500ms. The default is 5s.
                        pattern: ^ *(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(h|m|s|ms|us|µs|ns))+) *$
                      url:
                        type: string
                        description: The base URL, which a request with a path cannot leave. Give this, allow, or both.
                  description: The HTTP endpoints that its manifest names.
                kinds:
                  type: array
                  description: The kinds that the patterns in its manifest may stand for. Left out, all.
                  items:
                    type: object
                    properties:
                      kind: {type: string, description: "One kind, or * (the default)."}
                      group:
                        type: string
                        description: One API group, a suffix such as *.example.com, or * (the default). The core group is empty.
                  minItems: 1
                limits:
                  type: object
                  properties:
                    memory:
                      description: The memory limit of one call, such as 1Gi. The default is 128Mi.
                      pattern: ^ *[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?([KMGTP]i|[kMGTP])? *$
                      x-kubernetes-int-or-string: true
                    timeout:
                      type: string
                      description: The time limit of one call, such as 1m30s. The default is 10s.
                      pattern: ^ *(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(h|m|s|ms|us|µs|ns))+) *$
                    workers:
                      type: integer
                      description: The most concurrent reconciles. The default is 4.
                      maximum: 256
                      minimum: 1
                    writesPerSecond:
                      type: integer
                      description: The rate limit for writes to the API server. The default is 500.
                      minimum: 1
                logLevel:
                  type: string
                  enum: [debug, info, warn, error]
                module:
                  type: object
                  description: Where the module is.
                  properties:
                    ca:
                      type: object
                      description: The registry's private CA certificate, as PEM.
                      maxProperties: 1
                      minProperties: 1
                      properties:
                        secretKeyRef:
                          type: object
                          properties:
                            name: {type: string}
                            namespace: {type: string}
                            key: {type: string}
                          required: [name, key]
                        value: {type: string}
                    oci:
                      type: string
                      description: A reference in a registry, by tag or digest.
                      minLength: 1
                    plainHttp: {type: boolean, description: Talk to the registry without TLS.}
                    pullSecret:
                      type: object
                      description: A Secret of type kubernetes.io/dockerconfigjson.
                      properties:
                        name: {type: string}
                        namespace: {type: string}
                      required: [name]
                    verify:
                      type: object
                      description: Whose signature the module must have.
                      properties:
                        keys:
                          type: array
                          description: Cosign public keys, as PEM. A signature by one of them is enough.
                          items:
                            type: object
                            maxProperties: 1
                            minProperties: 1
                            properties:
                              secretKeyRef:
                                type: object
                                properties:
                                  name: {type: string}
                                  namespace: {type: string}
                                  key: {type: string}
                                required: [name, key]
                              value: {type: string}
                          minItems: 1
                      required: [keys]
                  required: [oci]
                rollout:
                  type: object
                  description: When a new module or config is held back.
                  properties:
                    approve:
                      type: string
                      description: The value from status.held, which lets exactly that version through.
                    canary:
                      type: object
                      description: Tries a version that has passed the gate on some of the objects first.
                      properties:
                        duration:
                          type: string
                          description: How long it must run on those, such as 10m.
                          pattern: ^ *(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(h|m|s|ms|us|µs|ns))+) *$
                        percent:
                          type: integer
                          description: Its share of the objects.
                          maximum: 99
                          minimum: 1
                      required: [percent, duration]
                    maxChanges:
                      type: integer
                      description: The most changes allowed beyond the running version's. Left out, no limit.
                      minimum: 0
                    maxDeletes:
                      type: integer
                      description: The most deletes allowed beyond the running version's. The default is 0.
                      minimum: 0
                serviceAccount:
                  type: object
                  description: A ServiceAccount of this namespace. The default has the plugin's name.
                  properties:
                    name: {type: string}
                    namespace: {type: string}
                  required: [name]
                suspend: {type: boolean, description: Reconcile nothing for now.}
                takeOver:
                  type: object
                  description: The field managers and finalizers of the controller that the plugin replaces.
                  properties:
                    fieldManagers:
                      type: array
                      items: {type: string}
                    finalizers:
                      type: array
                      items: {type: string}
              required: [module]
            status:
              type: object
              default: {observedGeneration: -1}
              properties:
                reference:
                  type: string
                  description: That module's reference by digest, as tholepin push prints it.
                claim:
                  type: object
                  description: The shard that runs it.
                  properties:
                    lease:
                      type: object
                      properties:
                        name: {type: string}
                        namespace: {type: string}
                    shard: {type: string}
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer}
                    required: [type, status]
                  x-kubernetes-list-map-keys: [type]
                  x-kubernetes-list-type: map
                digest: {type: string, description: The digest of the module that runs.}
                failingObjects: {type: integer}
                held:
                  type: object
                  description: What the specified version would do beyond the running one.
                  properties:
                    approve: {type: string}
                    changes: {type: integer}
                    deletes: {type: integer}
                    failures: {type: integer}
                    judged: {type: integer}
                    notJudged: {type: integer}
                    reasons:
                      type: array
                      items: {type: string}
                history:
                  type: array
                  description: The last ten versions that have had every object, newest first.
                  items:
                    type: object
                    properties:
                      reference: {type: string}
                      spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      digest: {type: string}
                      since: {type: string, format: date-time}
                kinds:
                  type: array
                  description: The kinds that it reconciles.
                  items:
                    type: object
                    properties:
                      apiVersion: {type: string}
                      kind: {type: string}
                lastError:
                  type: string
                  description: What keeps it from running as specified, or else why one of its objects fails.
                lastGood:
                  type: object
                  description: The version that runs while no newer one may.
                  properties:
                    spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                    digest: {type: string}
                    pin:
                      type: object
                      properties:
                        reference: {type: string}
                        resolvedFor: {type: string}
                lastHandledReconcileAt: {type: string}
                observedGeneration: {type: integer}
                rollout:
                  type: object
                  description: How far the specified version has come, if it has a canary or was rolled back.
                  properties:
                    failure:
                      type: string
                      description: The object and the failure that ended a canary.
                    phase:
                      type: string
                      description: Canary, Promoted, CanaryFailed or RolledBack.
                    reconcileAt: {type: string}
                    since: {type: string, format: date-time}
                    version: {type: string}
                warnings:
                  type: array
                  description: Patterns that match nothing, kinds that are left out, and metrics with too many series.
                  items: {type: string}
          required: [spec]
      served: true
      storage: true
      subresources:
        status: {}
