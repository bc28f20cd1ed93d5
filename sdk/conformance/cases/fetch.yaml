# covers: snapshot.fetch
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: requests and replies, whatever their status
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: fetch}
replies:
  - {endpoint: api, path: /items, json: {items: [one, two]}}
  - {endpoint: api, method: POST, path: /items, status: 201, json: {}}
  - {endpoint: api, method: PUT, path: /raw, status: 418, headers: {x-reply: pong}, body: teapot}
expect:
  actions:
    - status:
        items: [one, two]
        created: 201
        status: 418
        header: pong
        body: teapot
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: no reply is a transient failure
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: fetch}
replies:
  - {endpoint: api, path: /items, error: connection refused}
expect:
  failure: {permanent: false, contains: connection refused}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the JSON convenience fails on an error status
object:
  apiVersion: conformance.tholepin.dev/v1
  kind: Probe
  metadata: {name: p}
  spec: {scenario: fetch}
replies:
  - {endpoint: api, path: /items, status: 503, json: {items: []}}
expect:
  failure: {permanent: false, contains: "503"}
