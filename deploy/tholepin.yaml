---
# Source: tholepin/crds/namespacedplugin.crd.yaml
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

---
# Source: tholepin/crds/plugin.crd.yaml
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
        - {name: Reference, type: string, jsonPath: .status.reference, priority: 1}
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
                  x-kubernetes-validations:
                    - {rule: has(self.oci) != has(self.file), message: "give one of oci and file"}
                    - rule: has(self.oci) || !(has(self.pullSecret) || has(self.ca) || (has(self.plainHttp) && self.plainHttp))
                      message: pullSecret, ca and plainHttp need oci
                  properties:
                    oci: {type: string, minLength: 1, description: "A reference in a registry, by tag or digest."}
                    file: {type: string, pattern: ^/, description: "An absolute path on the host, which must allow that."}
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
                    verify:
                      description: Whose signature the module must have.
                      type: object
                      required: [keys]
                      properties:
                        keys:
                          description: Cosign public keys, as PEM. A signature by one of them is enough.
                          type: array
                          minItems: 1
                          items:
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
                      timeout:
                        description: The longest that one request may take, such as 500ms. The default is 5s.
                        type: string
                        pattern: "^ *(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(h|m|s|ms|us|µs|ns))+) *$"
                      maxResponseSize:
                        description: The largest reply, such as 64Ki. The default is 8Mi.
                        x-kubernetes-int-or-string: true
                        pattern: "^ *[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?([KMGTP]i|[kMGTP])? *$"
                limits:
                  type: object
                  properties:
                    memory:
                      description: The memory limit of one call, such as 1Gi. The default is 128Mi.
                      x-kubernetes-int-or-string: true
                      pattern: "^ *[+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?([KMGTP]i|[kMGTP])? *$"
                    timeout:
                      description: The time limit of one call, such as 1m30s. The default is 10s.
                      type: string
                      pattern: "^ *(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(h|m|s|ms|us|µs|ns))+) *$"
                    workers: {type: integer, minimum: 1, maximum: 256, description: The most concurrent reconciles. The default is 4.}
                    writesPerSecond: {type: integer, minimum: 1, description: The rate limit for writes to the API server. The default is 500.}
                rollout:
                  description: When a new module or config is held back.
                  type: object
                  properties:
                    maxDeletes: {type: integer, minimum: 0, description: The most deletes allowed beyond the running version's. The default is 0.}
                    maxChanges: {type: integer, minimum: 0, description: "The most changes allowed beyond the running version's. Left out, no limit."}
                    approve: {type: string, description: "The value from status.held, which lets exactly that version through."}
                    canary:
                      description: Tries a version that has passed the gate on some of the objects first.
                      type: object
                      required: [percent, duration]
                      properties:
                        percent: {type: integer, minimum: 1, maximum: 99, description: Its share of the objects.}
                        duration:
                          description: How long it must run on those, such as 10m.
                          type: string
                          pattern: "^ *(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)(h|m|s|ms|us|µs|ns))+) *$"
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
                reference: {type: string, description: "That module's reference by digest, as tholepin push prints it."}
                history:
                  description: The last ten versions that have had every object, newest first.
                  type: array
                  items:
                    type: object
                    properties:
                      since: {type: string, format: date-time}
                      digest: {type: string}
                      reference: {type: string}
                      spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
                rollout:
                  description: How far the specified version has come, if it has a canary or was rolled back.
                  type: object
                  properties:
                    version: {type: string}
                    phase: {type: string, description: "Canary, Promoted, CanaryFailed or RolledBack."}
                    since: {type: string, format: date-time}
                    reconcileAt: {type: string}
                    failure: {type: string, description: The object and the failure that ended a canary.}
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

---
# Source: tholepin/templates/hosts.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "tholepin"
  namespace: "tholepin-system"
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
    tholepin.dev/shard: ""
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: tholepin
      app.kubernetes.io/instance: "tholepin"
      tholepin.dev/shard: ""

---
# Source: tholepin/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "tholepin"
  namespace: "tholepin-system"
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
---
# Source: tholepin/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tholepin-host
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
rules:
  - apiGroups: [tholepin.dev]
    resources: [plugins]
    verbs: [get, list, watch, patch]
  - apiGroups: [tholepin.dev]
    resources: [plugins/status]
    verbs: [patch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch, create, patch, delete]
---
# Source: tholepin/templates/rbac.yaml
# Empty until plugins bring the read roles that `tholepin rbac` prints.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tholepin-caches
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        tholepin-system.hosts.tholepin.dev/tholepin: "true"
    - matchLabels: {tholepin.dev/aggregate-to-host: "true"}
---
# Source: tholepin/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tholepin-events
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
# Source: tholepin/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tholepin-host
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tholepin-host}
subjects:
  - kind: ServiceAccount
    name: "tholepin"
    namespace: "tholepin-system"
---
# Source: tholepin/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tholepin-caches
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tholepin-caches}
subjects:
  - kind: ServiceAccount
    name: "tholepin"
    namespace: "tholepin-system"
---
# Source: tholepin/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: tholepin-election
  namespace: "tholepin-system"
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, patch]
  # The certificates.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames:
      - tholepin-webhooks
    verbs: [get, create, patch]
---
# Source: tholepin/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tholepin-events
  namespace: "default"
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tholepin-events}
subjects:
  - kind: ServiceAccount
    name: "tholepin"
    namespace: "tholepin-system"
---
# Source: tholepin/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: tholepin-election
  namespace: "tholepin-system"
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: tholepin-election}
subjects:
  - kind: ServiceAccount
    name: "tholepin"
    namespace: "tholepin-system"

---
# Source: tholepin/templates/hosts.yaml
apiVersion: v1
kind: Service
metadata:
  name: tholepin-webhooks
  namespace: "tholepin-system"
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
    tholepin.dev/shard: ""
spec:
  selector:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
    tholepin.dev/shard: ""
  ports:
    - {name: https, port: 443, targetPort: webhooks}
---
# Source: tholepin/templates/hosts.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "tholepin"
  namespace: "tholepin-system"
  labels:
    app.kubernetes.io/name: tholepin
    app.kubernetes.io/instance: "tholepin"
    tholepin.dev/shard: ""
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: tholepin
      app.kubernetes.io/instance: "tholepin"
      tholepin.dev/shard: ""
  template:
    metadata:
      labels:
        app.kubernetes.io/name: tholepin
        app.kubernetes.io/instance: "tholepin"
        tholepin.dev/shard: ""
    spec:
      serviceAccountName: "tholepin"
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      # The host waits up to 25 s for its reconciles and its webhook requests, and hands the Lease over.
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: tholepin
              app.kubernetes.io/instance: "tholepin"
              tholepin.dev/shard: ""
      containers:
        - name: tholepin
          image: "tholepin:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --cluster-plugins
            - --leader-elect
            - --leader-elect-lease-duration=15s
            - --metrics-addr=:8080
            - --state-dir=/var/lib/tholepin
            - --log-format=json
            - --webhook-addr=:9443
            - --webhook-service=tholepin-webhooks
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: webhooks, containerPort: 9443}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 800Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: state, mountPath: /var/lib/tholepin}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: state, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
