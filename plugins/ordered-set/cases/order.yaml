apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a new set starts with one pod and its claim
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: OrderedSet
  metadata: {name: db}
  spec: {image: redis, replicas: 3}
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
