apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a new Network gets a network and a subnet
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: Network
  metadata: {name: blue, uid: blue-uid}
  spec: {cidr: 10.1.0.0/24}
replies:
  - endpoint: neutron
    path: /v2.0/networks
    json: {networks: []}
  - endpoint: neutron
    method: POST
    path: /v2.0/networks
    json: {network: {id: n-1, name: default/blue, description: "tholepin:blue-uid", admin_state_up: true}}
  - endpoint: neutron
    path: /v2.0/subnets
    json: {subnets: []}
  - endpoint: neutron
    method: POST
    path: /v2.0/subnets
    json: {subnet: {id: s-1, network_id: n-1, name: default/blue, description: "tholepin:blue-uid", cidr: 10.1.0.0/24,
      gateway_ip: 10.1.0.1, allocation_pools: [{start: 10.1.0.2, end: 10.1.0.254}]}}
expect:
  requests:
    - endpoint: neutron
      method: GET
      path: /v2.0/networks
      query:
        - [description, tholepin:blue-uid]
    - endpoint: neutron
      method: POST
      path: /v2.0/networks
      headers:
        - [content-type, application/json]
      json:
        network:
          name: default/blue
          admin_state_up: true
          description: tholepin:blue-uid
    - endpoint: neutron
      method: GET
      path: /v2.0/subnets
      query:
        - [network_id, n-1]
    - endpoint: neutron
      method: POST
      path: /v2.0/subnets
      headers:
        - [content-type, application/json]
      json:
        subnet:
          name: default/blue
          allocation_pools:
            - {end: "10.1.0.254", start: "10.1.0.2"}
          cidr: 10.1.0.0/24
          description: tholepin:blue-uid
          gateway_ip: "10.1.0.1"
          ip_version: 4
          network_id: n-1
  actions:
    - event: {reason: Created, message: Created the network n-1}
    - event: {reason: Created, message: Created the subnet 10.1.0.0/24}
    - status: {networkId: n-1, subnetId: s-1}
    - condition: {type: Ready, status: "True", reason: Provisioned}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: what an earlier call made is found by the uid, and only read
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: Network
  metadata: {name: blue, uid: blue-uid}
  spec: {cidr: 10.1.0.0/24}
replies:
  - endpoint: neutron
    path: /v2.0/networks
    json: {networks: [{id: n-1, name: default/blue, description: "tholepin:blue-uid", admin_state_up: true}]}
  - endpoint: neutron
    path: /v2.0/subnets
    json: {subnets: [{id: s-1, network_id: n-1, name: default/blue, description: "tholepin:blue-uid", cidr: 10.1.0.0/24,
      gateway_ip: 10.1.0.1, allocation_pools: [{start: 10.1.0.2, end: 10.1.0.254}]}]}
expect:
  actions:
    - status: {networkId: n-1, subnetId: s-1}
    - condition: {type: Ready, status: "True", reason: Provisioned}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a new cidr waits for the ports on the old one
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: Network
  metadata: {name: blue, uid: blue-uid}
  spec: {cidr: 10.2.0.0/24}
replies:
  - endpoint: neutron
    path: /v2.0/networks
    json: {networks: [{id: n-1, name: default/blue, description: "tholepin:blue-uid", admin_state_up: true}]}
  - endpoint: neutron
    path: /v2.0/subnets
    json: {subnets: [{id: s-1, network_id: n-1, name: default/blue, description: "tholepin:blue-uid", cidr: 10.1.0.0/24,
      gateway_ip: 10.1.0.1, allocation_pools: [{start: 10.1.0.2, end: 10.1.0.254}]}]}
  - endpoint: neutron
    method: DELETE
    path: /v2.0/subnets/s-1
    status: 409
    json: {NeutronError: {type: SubnetInUse, message: It has ports.}}
expect:
  failure:
    reason: SubnetInUse
    message: "cannot replace 10.1.0.0/24 by 10.2.0.0/24: Neutron refused DELETE /v2.0/subnets/s-1: It has ports."
    permanent: false
    retryAfter: 10s
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: it is not released while Neutron is down
state: deleting
object:
  apiVersion: examples.tholepin.dev/v1alpha1
  kind: Network
  metadata: {name: blue, uid: blue-uid}
  spec: {cidr: 10.1.0.0/24}
replies:
  - {endpoint: neutron, path: /v2.0/networks, error: connection refused}
expect:
  failure:
    reason: NeutronUnavailable
    message: "Neutron did not answer GET /v2.0/networks: connection refused"
    permanent: false
