apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pod gets a port on its Network
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: client, uid: u-1, labels: {examples.tholepin.dev/network: blue}}
objects:
  - apiVersion: examples.tholepin.dev/v1alpha1
    kind: Network
    metadata: {name: blue, generation: 1}
    status:
      networkId: n-1
      subnetId: s-1
      conditions: [{type: Ready, status: "True", observedGeneration: 1}]
replies:
  - endpoint: neutron
    path: /v2.0/ports
    json: {ports: []}
  - endpoint: neutron
    method: POST
    path: /v2.0/ports
    json: {port: {id: p-1, name: default/client, description: blue, network_id: n-1, device_id: u-1,
      device_owner: "tholepin:pod", mac_address: "fa:16:3e:00:00:01", fixed_ips: [{ip_address: 10.1.0.7}]}}
expect:
  requests:
    - endpoint: neutron
      method: GET
      path: /v2.0/ports
      query:
        - [device_id, u-1]
        - [device_owner, tholepin:pod]
    - endpoint: neutron
      method: POST
      path: /v2.0/ports
      headers:
        - [content-type, application/json]
      json:
        port:
          name: default/client
          description: blue
          device_id: u-1
          device_owner: tholepin:pod
          fixed_ips:
            - subnet_id: s-1
          network_id: n-1
  actions:
    - apply:
        object:
          apiVersion: v1
          kind: Pod
          metadata:
            name: client
            annotations:
              examples.tholepin.dev/ip-address: "10.1.0.7"
              examples.tholepin.dev/mac-address: fa:16:3e:00:00:01
              examples.tholepin.dev/port-id: p-1
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pod that moves to a missing Network loses its old port and waits
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: client, uid: u-1, labels: {examples.tholepin.dev/network: blue}}
replies:
  - endpoint: neutron
    path: /v2.0/ports
    json: {ports: [{id: p-1, name: default/client, description: red, network_id: n-0, device_id: u-1,
      device_owner: "tholepin:pod", mac_address: "fa:16:3e:00:00:01", fixed_ips: [{ip_address: 10.1.0.7}]}]}
  - endpoint: neutron
    method: DELETE
    path: /v2.0/ports/p-1
    status: 204
expect:
  requests:
    - endpoint: neutron
      method: GET
      path: /v2.0/ports
      query:
        - [device_id, u-1]
        - [device_owner, tholepin:pod]
    - {endpoint: neutron, method: DELETE, path: /v2.0/ports/p-1}
  actions:
    - event:
        reason: WaitingForNetwork
        message: The Network "blue" does not exist
    - unapply: {apiVersion: v1, kind: Pod, name: client}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a Network that has lost its status costs no pod its port
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: client, uid: u-1, labels: {examples.tholepin.dev/network: blue}}
objects:
  - apiVersion: examples.tholepin.dev/v1alpha1
    kind: Network
    metadata: {name: blue, generation: 1}
replies:
  - endpoint: neutron
    path: /v2.0/ports
    json: {ports: [{id: p-1, name: default/client, description: blue, network_id: n-1, device_id: u-1,
      device_owner: "tholepin:pod", mac_address: "fa:16:3e:00:00:01", fixed_ips: [{ip_address: 10.1.0.7}]}]}
expect:
  actions:
    - apply:
        object:
          apiVersion: v1
          kind: Pod
          metadata:
            name: client
            annotations:
              examples.tholepin.dev/ip-address: "10.1.0.7"
              examples.tholepin.dev/mac-address: fa:16:3e:00:00:01
              examples.tholepin.dev/port-id: p-1
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a pod keeps its port while its containers stop
state: deleting
object:
  apiVersion: v1
  kind: Pod
  metadata: {name: client, uid: u-1, labels: {examples.tholepin.dev/network: blue}, deletionGracePeriodSeconds: 30}
expect:
  actions: []
