apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a new set starts with one pod and its claim
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: OrderedSet
  metadata: {name: db}
  spec: {image: redis, replicas: 3}
expect:
  actions:
    - child:
        object:
          apiVersion: v1
          kind: PersistentVolumeClaim
          metadata: {name: data-db-0}
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests: {storage: 1Gi}
        adopt: true
        strategy: createOnly
    - child:
        object:
          apiVersion: v1
          kind: Pod
          metadata: {name: db-0}
          spec:
            containers:
              - name: main
                image: redis
                volumeMounts:
                  - {name: data, mountPath: /data}
            volumes:
              - name: data
                persistentVolumeClaim: {claimName: data-db-0}
        strategy: recreate
    - status: {readyReplicas: 0}
    - condition: {type: Ready, status: "False", reason: Progressing}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the last pod is deleted first
state: deleting
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: OrderedSet
  metadata: {name: db}
  spec: {image: redis, replicas: 11}
children:
  - {apiVersion: v1, kind: Pod, metadata: {name: db-9}, spec: {containers: [{name: main, image: redis}]}}
  - {apiVersion: v1, kind: Pod, metadata: {name: db-10}, spec: {containers: [{name: main, image: redis}]}}
expect:
  actions:
    - delete: {apiVersion: v1, kind: Pod, namespace: default, name: db-10}
