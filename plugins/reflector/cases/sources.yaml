apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a namespace that matches the list or the selector gets a mirror
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: default
    annotations:
      reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
      reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
      reflector.v1.k8s.emberstack.com/reflection-auto-namespaces: "team-.*"
      reflector.v1.k8s.emberstack.com/reflection-auto-namespaces-selector: "env=prod"
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {env: prod}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: my-team-a}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: prod}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
expect:
  actions:
    - apply:
        object:
          apiVersion: v1
          kind: Secret
          type: Opaque
          metadata:
            name: token
            namespace: shop
            annotations:
              reflector.v1.k8s.emberstack.com/auto-reflects: "True"
              reflector.v1.k8s.emberstack.com/reflected-at: "2026-01-01T00:00:00.0000000+00:00"
              reflector.v1.k8s.emberstack.com/reflected-version: "1"
              reflector.v1.k8s.emberstack.com/reflects: default/token
          data: {key: dmFsdWU=}
        onError: continue
    - apply:
        object:
          apiVersion: v1
          kind: Secret
          type: Opaque
          metadata:
            name: token
            namespace: team-a
            annotations:
              reflector.v1.k8s.emberstack.com/auto-reflects: "True"
              reflector.v1.k8s.emberstack.com/reflected-at: "2026-01-01T00:00:00.0000000+00:00"
              reflector.v1.k8s.emberstack.com/reflected-version: "1"
              reflector.v1.k8s.emberstack.com/reflects: default/token
          data: {key: dmFsdWU=}
        onError: continue
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a mirror loses the key that its source has lost
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: default
    annotations:
      reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
      reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
  - apiVersion: v1
    kind: Secret
    metadata:
      name: token
      namespace: team-a
      annotations:
        reflector.v1.k8s.emberstack.com/reflects: "default/token"
        reflector.v1.k8s.emberstack.com/auto-reflects: "True"
        reflector.v1.k8s.emberstack.com/reflected-version: "0"
    type: Opaque
    data: {key: dmFsdWU=, old: b2xk}
expect:
  actions:
    - patch:
        apiVersion: v1
        kind: Secret
        name: token
        namespace: team-a
        ifUnchanged: true
        onError: continue
        patch:
          metadata:
            annotations:
              reflector.v1.k8s.emberstack.com/auto-reflects: "True"
              reflector.v1.k8s.emberstack.com/reflected-at: "2026-01-01T00:00:00.0000000+00:00"
              reflector.v1.k8s.emberstack.com/reflected-version: "1"
          data: {old: null}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a stranger of the same name is left alone
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: default
    annotations:
      reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
      reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
  - apiVersion: v1
    kind: Secret
    metadata:
      name: token
      namespace: team-a
    type: Opaque
    data: {key: dmFsdWU=}
expect:
  actions:
    - event:
        type: Warning
        reason: ErrResourceExists
        message: "another Secret has this name in team-a, and is left alone: delete it to get a mirror there"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a ServiceAccount's token gets no automatic mirror
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: default
    annotations:
      reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
      reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
      kubernetes.io/service-account.name: robot
  type: kubernetes.io/service-account-token
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
expect:
  actions:
    - event:
        type: Warning
        reason: CannotMirror
        message: "no automatic mirror is created, because a Secret of this type must be in its ServiceAccount's namespace: remove reflector.v1.k8s.emberstack.com/reflection-auto-enabled"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a Helm release is no source
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: default
    annotations:
      reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
      reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
  type: helm.sh/release.v1
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
expect:
  actions: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a source in an excluded namespace is ignored
config: {excludedNamespaces: "def*"}
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: default
    annotations:
      reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
      reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
expect:
  actions: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an excluded namespace still gets its automatic mirror
config: {excludedNamespaces: "kube-*, te?m-a"}
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: default
    annotations:
      reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
      reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
expect:
  actions:
    - apply:
        object:
          apiVersion: v1
          kind: Secret
          type: Opaque
          metadata:
            name: token
            namespace: team-a
            annotations:
              reflector.v1.k8s.emberstack.com/auto-reflects: "True"
              reflector.v1.k8s.emberstack.com/reflected-at: "2026-01-01T00:00:00.0000000+00:00"
              reflector.v1.k8s.emberstack.com/reflected-version: "1"
              reflector.v1.k8s.emberstack.com/reflects: default/token
          data: {key: dmFsdWU=}
        onError: continue
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a regular expression in place of a glob refuses the load
config: {excludedNamespaces: "kube-.*"}
object: {apiVersion: v1, kind: Secret, metadata: {name: token}}
expect:
  failure: {reason: InvalidConfig, contains: can match no namespace}
