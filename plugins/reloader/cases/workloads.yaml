apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pause that has time left sets a timer
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    uid: web-1
    annotations:
      reloader.stakater.com/auto: "true"
      deployment.reloader.stakater.com/pause-period: 5m
      deployment.reloader.stakater.com/paused-at: "2025-12-31T23:58:00Z"
  spec:
    paused: true
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
          - name: main
            image: nginx
            envFrom: [{configMapRef: {name: settings}}]
expect:
  actions:
    - requeueAfter: 3m
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pause that is over ends
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    uid: web-1
    annotations:
      reloader.stakater.com/auto: "true"
      deployment.reloader.stakater.com/pause-period: 2m
      deployment.reloader.stakater.com/paused-at: "2025-12-31T23:58:00Z"
  spec:
    paused: true
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
          - name: main
            image: nginx
            envFrom: [{configMapRef: {name: settings}}]
expect:
  actions:
    - patch:
        apiVersion: apps/v1
        kind: Deployment
        name: web
        namespace: default
        ifUnchanged: true
        patch:
          metadata:
            annotations: {deployment.reloader.stakater.com/paused-at: null}
          spec: {paused: false}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pause that a person ended loses its start time
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    uid: web-1
    annotations:
      reloader.stakater.com/auto: "true"
      deployment.reloader.stakater.com/pause-period: 5m
      deployment.reloader.stakater.com/paused-at: "2025-12-31T23:58:00Z"
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
          - name: main
            image: nginx
            envFrom: [{configMapRef: {name: settings}}]
expect:
  actions:
    - patch:
        apiVersion: apps/v1
        kind: Deployment
        name: web
        namespace: default
        ifUnchanged: true
        patch:
          metadata:
            annotations: {deployment.reloader.stakater.com/paused-at: null}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: mistakes in annotations are reported
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    uid: web-1
    annotations:
      reloader.stakater.com/auto: "true"
      deployment.reloader.stakater.com/pause-period: soon
      secret.reloader.stakater.com/reload: "db, tls-("
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
          - name: main
            image: nginx
            envFrom: [{configMapRef: {name: settings}}]
expect:
  actions:
    - event:
        type: Warning
        reason: InvalidAnnotation
        message: "the annotation secret.reloader.stakater.com/reload has the pattern \"tls-(\", which is skipped (found open group without closing ')'): write names or regular expressions, with commas between them"
    - event:
        type: Warning
        reason: InvalidAnnotation
        message: "the annotation deployment.reloader.stakater.com/pause-period is \"soon\", so restarts wait: set a positive duration such as 90s or 1h30m, or remove it"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a restart is reported
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    uid: web-1
    annotations:
      reloader.stakater.com/auto: "true"
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
          - name: main
            image: nginx
            envFrom: [{configMapRef: {name: settings}}]
            env: [{name: STAKATER_SETTINGS_CONFIGMAP, value: a967a92bd3dfabe0ccabff96b7e80c564165bde3}]
previous:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    uid: web-1
    annotations:
      reloader.stakater.com/auto: "true"
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
          - name: main
            image: nginx
            envFrom: [{configMapRef: {name: settings}}]
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, uid: settings-1}, data: {COLOUR: green}}
expect:
  actions:
    - event:
        reason: Reloaded
        message: Restarted for a change of ConfigMap settings
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a rollback is not
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    uid: web-1
    annotations:
      reloader.stakater.com/auto: "true"
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
          - name: main
            image: nginx
            envFrom: [{configMapRef: {name: settings}}]
            env: [{name: STAKATER_SETTINGS_CONFIGMAP, value: a9aa5ae73ac40b557eb6a968ff30ac01abbbcbb1}]
previous:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
    uid: web-1
    annotations:
      reloader.stakater.com/auto: "true"
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        containers:
          - name: main
            image: nginx
            envFrom: [{configMapRef: {name: settings}}]
objects:
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, uid: settings-1}, data: {COLOUR: green}}
expect:
  actions: []
