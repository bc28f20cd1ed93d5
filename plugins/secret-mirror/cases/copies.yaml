apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: it is copied to each other namespace that matches and is not terminating
object:
  apiVersion: v1
  kind: Secret
  metadata: {name: token, annotations: {examples.tholepin.dev/mirror-to: tier=team}}
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: default, labels: {tier: team}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a, labels: {tier: team}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-b, labels: {tier: team}, deletionTimestamp: "2026-01-01T00:00:00Z"}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: other}}
expect:
  actions:
    - child:
        object:
          apiVersion: v1
          kind: Secret
          type: Opaque
          metadata:
            name: token
            namespace: team-a
            annotations: {examples.tholepin.dev/mirrored-from: default/token}
          data: {key: dmFsdWU=}
    - prune: {apiVersion: v1, kind: Secret}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a Secret that is in the way stays, and does not hold up the prune
object:
  apiVersion: v1
  kind: Secret
  metadata: {name: token, annotations: {examples.tholepin.dev/mirror-to: tier=team}}
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a, labels: {tier: team}}}
  - {apiVersion: v1, kind: Secret, metadata: {name: token, namespace: team-a}}
expect:
  actions:
    - event:
        type: Warning
        reason: ErrResourceExists
        message: Secret team-a/token is not a copy of this one, and is left alone
    - prune: {apiVersion: v1, kind: Secret}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an outdated copy that was made immutable is pruned
object:
  apiVersion: v1
  kind: Secret
  metadata: {name: token, annotations: {examples.tholepin.dev/mirror-to: tier=team}}
  type: Opaque
  data: {key: dmFsdWU=}
objects:
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a, labels: {tier: team}}}
children:
  - {apiVersion: v1, kind: Secret, metadata: {name: token, namespace: team-a}, immutable: true}
expect:
  actions:
    - prune: {apiVersion: v1, kind: Secret}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: without the annotation the copies go
state: unselected
object:
  apiVersion: v1
  kind: Secret
  metadata: {name: token}
expect:
  actions:
    - prune: {apiVersion: v1, kind: Secret}
    - release
