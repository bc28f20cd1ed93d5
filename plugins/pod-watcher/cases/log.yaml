apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a new pod is an add
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, labels: {app: web}}
  status: {phase: Running}
expect:
  actions: []
  log:
    - info: "pod added: default/web phase=Running labels=[app=web]"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an update goes from old to new
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, labels: {app: web}}
  status: {phase: Running}
previous:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, labels: {app: web}}
  status: {phase: Pending}
expect:
  actions: []
  log:
    - info: "pod updated: default/web phase=Running labels=[app=web]: status.phase: \"Pending\" -> \"Running\""
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a resync is not an update
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, labels: {app: web}}
  status: {phase: Running}
previous:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, labels: {app: web}}
  status: {phase: Running}
expect:
  actions: []
  log: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a deleted pod is logged with its last state
state: gone
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: web, labels: {app: web}}
  status: {phase: Running}
expect:
  actions: []
  log:
    - info: "pod deleted: default/web phase=Running labels=[app=web]"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the config narrows it
config: {labels: app=web, annotations: {matchLabels: {watch: "yes"}}}
expect:
  manifest:
    controllers:
      - for:
          apiVersion: v1
          kind: Pod
          annotations: watch=yes
          labels: app=web
        previous: true
        tombstones: true
