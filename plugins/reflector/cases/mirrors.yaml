apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an automatic mirror without a source is deleted
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: team-a
    annotations:
      reflector.v1.k8s.emberstack.com/reflects: "default/token"
      reflector.v1.k8s.emberstack.com/auto-reflects: "True"
      reflector.v1.k8s.emberstack.com/reflected-version: "0"
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
expect:
  actions:
    - delete:
        apiVersion: v1
        kind: Secret
        name: token
        namespace: team-a
        ifUnchanged: true
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an automatic mirror stays if a malformed pattern might have meant its namespace
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: team-a
    annotations:
      reflector.v1.k8s.emberstack.com/reflects: "default/token"
      reflector.v1.k8s.emberstack.com/auto-reflects: "True"
      reflector.v1.k8s.emberstack.com/reflected-version: "0"
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
  - apiVersion: v1
    kind: Secret
    metadata:
      name: token
      namespace: default
      annotations:
        reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
        reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
        reflector.v1.k8s.emberstack.com/reflection-auto-namespaces: "team-(a"
    type: Opaque
    data: {key: dmFsdWU=}
expect:
  actions: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a person's mirror gets the data and keeps no key of its own
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: mine
    namespace: team-a
    annotations:
      reflector.v1.k8s.emberstack.com/reflects: "default/token"
  data: {placeholder: b2xk}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
  - apiVersion: v1
    kind: Secret
    metadata:
      name: token
      namespace: default
      annotations:
        reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
        reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
    type: Opaque
    data: {key: dmFsdWU=}
expect:
  actions:
    - patch:
        apiVersion: v1
        kind: Secret
        name: mine
        namespace: team-a
        ifUnchanged: true
        patch:
          metadata:
            annotations:
              reflector.v1.k8s.emberstack.com/auto-reflects: "False"
              reflector.v1.k8s.emberstack.com/reflected-at: "2026-01-01T00:00:00.0000000+00:00"
              reflector.v1.k8s.emberstack.com/reflected-version: "1"
          data: {key: dmFsdWU=, placeholder: null}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a renamed copy of an automatic mirror is a person's, and stays
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: copy
    namespace: team-a
    annotations:
      reflector.v1.k8s.emberstack.com/reflects: "default/token"
      reflector.v1.k8s.emberstack.com/auto-reflects: "True"
      reflector.v1.k8s.emberstack.com/reflected-version: "0"
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
expect:
  actions:
    - event:
        type: Warning
        reason: SourceUnavailable
        message: "Secret default/token does not exist, or does not allow mirrors in team-a: check its reflector.v1.k8s.emberstack.com/reflection-allowed annotations"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a source needs its namespace
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: team-a
    annotations:
      reflector.v1.k8s.emberstack.com/reflects: "token"
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
expect:
  actions:
    - event:
        type: Warning
        reason: InvalidAnnotation
        message: "reflector.v1.k8s.emberstack.com/reflects is \"token\": name the source as NAMESPACE/NAME"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a person's mirror in an excluded namespace is ignored
config: {excludedNamespaces: "kube-*, te?m-a"}
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: team-a
    annotations:
      reflector.v1.k8s.emberstack.com/reflects: "default/token"
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
  - apiVersion: v1
    kind: Secret
    metadata:
      name: token
      namespace: default
      annotations:
        reflector.v1.k8s.emberstack.com/reflection-allowed: "true"
        reflector.v1.k8s.emberstack.com/reflection-auto-enabled: "true"
    type: Opaque
    data: {key: dmFsdWU=}
expect:
  actions: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an automatic mirror stays if the plugin may not look at its source
namespaces: [team-a]
object:
  apiVersion: v1
  kind: Secret
  metadata:
    name: token
    namespace: team-a
    annotations:
      reflector.v1.k8s.emberstack.com/reflects: default/token
      reflector.v1.k8s.emberstack.com/auto-reflects: "True"
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
expect:
  failure:
    reason: InvalidRead
    message: "cannot read Secret default/token: the plugin is not granted the namespace default: add it to spec.namespaces"
    permanent: true
