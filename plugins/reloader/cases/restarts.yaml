# Without Secrets, the state is a ConfigMap, which these cases can show as text.
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the first reconcile only saves the state, even beside a stale variable
config: {resourcesToIgnore: [secrets]}
object: {apiVersion: v1, kind: Namespace, metadata: {name: team}}
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      namespace: team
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
              env: [{name: STAKATER_SETTINGS_CONFIGMAP, value: stale}]
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: team, uid: settings-1}, data: {COLOUR: blue}}
expect:
  actions:
    - apply:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: tholepin-reloader
            namespace: team
            annotations: {reloader.stakater.com/ignore: "true"}
            labels: {reloader.tholepin.dev/state: "true"}
          data:
            workloads.v1: "{\"Deployment/web\":{\"uid\":\"ba92dbab2801\",\"scope\":\"7a862271259d\",\"sources\":{\"ConfigMap/settings\":[\"76faaf980f91\",\"5578818d1bd2\",true]}}}"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an unchanged namespace needs no write
config: {resourcesToIgnore: [secrets]}
object: {apiVersion: v1, kind: Namespace, metadata: {name: team}}
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      namespace: team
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
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: team, uid: settings-1}, data: {COLOUR: blue}}
  # The state from when COLOUR was blue.
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: tholepin-reloader, namespace: team}
    data:
      workloads.v1: '{"Deployment/web":{"uid":"ba92dbab2801","scope":"7a862271259d","sources":{"ConfigMap/settings":["76faaf980f91","5578818d1bd2",true]}}}'
expect:
  actions: []
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a change sets the variable, and then saves the state
config: {resourcesToIgnore: [secrets]}
object: {apiVersion: v1, kind: Namespace, metadata: {name: team}}
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      namespace: team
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
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: team, uid: settings-1}, data: {COLOUR: green}}
  # The state from when COLOUR was blue.
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: tholepin-reloader, namespace: team}
    data:
      workloads.v1: '{"Deployment/web":{"uid":"ba92dbab2801","scope":"7a862271259d","sources":{"ConfigMap/settings":["76faaf980f91","5578818d1bd2",true]}}}'
expect:
  actions:
    - patch:
        apiVersion: apps/v1
        kind: Deployment
        name: web
        namespace: team
        ifUnchanged: true
        patch:
          spec:
            template:
              spec:
                containers:
                  - name: main
                    env:
                      - name: STAKATER_SETTINGS_CONFIGMAP
                        value: a967a92bd3dfabe0ccabff96b7e80c564165bde3
        patchType: strategic
    - count:
        name: reloader_reload_executed_total
        labels: {success: "true"}
        value: 1.0
    - apply:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: tholepin-reloader
            namespace: team
            annotations: {reloader.stakater.com/ignore: "true"}
            labels: {reloader.tholepin.dev/state: "true"}
          data:
            workloads.v1: "{\"Deployment/web\":{\"uid\":\"ba92dbab2801\",\"scope\":\"7a862271259d\",\"sources\":{\"ConfigMap/settings\":[\"76faaf980f91\",\"fc8bc8c2c465\",true]}}}"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a change sets the annotation, and starts a pause
config: {resourcesToIgnore: [secrets], reloadStrategy: annotations}
object: {apiVersion: v1, kind: Namespace, metadata: {name: team}}
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      namespace: team
      uid: web-1
      annotations:
        reloader.stakater.com/auto: "true"
        deployment.reloader.stakater.com/pause-period: 5m
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
            - name: main
              image: nginx
              envFrom: [{configMapRef: {name: settings}}]
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: team, uid: settings-1}, data: {COLOUR: green}}
  # The state from when COLOUR was blue.
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: tholepin-reloader, namespace: team}
    data:
      workloads.v1: '{"Deployment/web":{"uid":"ba92dbab2801","scope":"7a862271259d","sources":{"ConfigMap/settings":["76faaf980f91","5578818d1bd2",true]}}}'
expect:
  actions:
    - patch:
        apiVersion: apps/v1
        kind: Deployment
        name: web
        namespace: team
        ifUnchanged: true
        patch:
          metadata:
            annotations: {deployment.reloader.stakater.com/paused-at: "2026-01-01T00:00:00Z"}
          spec:
            paused: true
            template:
              metadata:
                annotations:
                  reloader.stakater.com/last-reloaded-from: "{\"type\":\"CONFIGMAP\",\"name\":\"settings\",\"namespace\":\"team\",\"hash\":\"a967a92bd3dfabe0ccabff96b7e80c564165bde3\",\"containerRefs\":[\"main\"],\"observedAt\":1767225600}"
        patchType: strategic
    - count:
        name: reloader_reload_executed_total
        labels: {success: "true"}
        value: 1.0
    - apply:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: tholepin-reloader
            namespace: team
            annotations: {reloader.stakater.com/ignore: "true"}
            labels: {reloader.tholepin.dev/state: "true"}
          data:
            workloads.v1: "{\"Deployment/web\":{\"uid\":\"ba92dbab2801\",\"scope\":\"7a862271259d\",\"annotation\":\"eb90eca614c6\",\"sources\":{\"ConfigMap/settings\":[\"76faaf980f91\",\"fc8bc8c2c465\",true]}}}"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a restart that was made but not saved is not repeated
config: {resourcesToIgnore: [secrets]}
object: {apiVersion: v1, kind: Namespace, metadata: {name: team}}
objects:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      namespace: team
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
  - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: team, uid: settings-1}, data: {COLOUR: green}}
  # The state from when COLOUR was blue.
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: tholepin-reloader, namespace: team}
    data:
      workloads.v1: '{"Deployment/web":{"uid":"ba92dbab2801","scope":"7a862271259d","sources":{"ConfigMap/settings":["76faaf980f91","5578818d1bd2",true]}}}'
expect:
  actions:
    - apply:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: tholepin-reloader
            namespace: team
            annotations: {reloader.stakater.com/ignore: "true"}
            labels: {reloader.tholepin.dev/state: "true"}
          data:
            workloads.v1: "{\"Deployment/web\":{\"uid\":\"ba92dbab2801\",\"scope\":\"7a862271259d\",\"sources\":{\"ConfigMap/settings\":[\"76faaf980f91\",\"fc8bc8c2c465\",true]}}}"
