object:
  apiVersion: frozen.tholepin.dev/v1
  kind: Gadget
  metadata:
    name: lamp
    namespace: default
    creationTimestamp: "2026-12-29T18:04:14Z"
    generation: 2
    resourceVersion: "214"
    uid: 8ffbfd84-28be-4852-b522-9634d52bb65b
  spec: {colour: red, size: 3}
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: Gadget default/lamp at 2026-12-29T18:04:15.286Z
admission:
  dryRun: false
  operation: UPDATE
  user:
    groups: [system:masters, system:authenticated]
    uid: admin
    username: admin
config:
  admit:
    - steps:
        - set:
            spec: {colour: "${object.spec.colour ?? \"grey\"}"}
        - return: true
      unless: ${controller}
    - as: rules
      get: {apiVersion: v1, kind: ConfigMap, name: rules}
    - warn: ${request.operation} by ${request.user.username}
    - deny: cannot go from ${previous.spec.colour} to ${object.spec.colour}
      field: spec.colour
      if:
        $eq: ["${object.spec.colour}", "${rules.data.banned}"]
  convert:
    - - set:
          spec: {length: "${object.spec.size}", size: null}
    - - set:
          spec: {length: null, size: "${object.spec.length}"}
  manifest:
    admission:
      - for:
          apiVersion: frozen.tholepin.dev/v1
          kind: Gadget
          labels: "!exempt"
        type: mutating
        namespaceSelector: "!exempt"
        operations: [CREATE]
      - for: {apiVersion: frozen.tholepin.dev/v1, kind: Gadget}
        type: validating
        operations: [CREATE, UPDATE, DELETE]
        reads:
          - {apiVersion: v1, kind: ConfigMap}
        subresources: [status]
    conversions:
      - kind: Gadget
        from: frozen.tholepin.dev/v1
        to: frozen.tholepin.dev/v2
      - kind: Gadget
        from: frozen.tholepin.dev/v2
        to: frozen.tholepin.dev/v1
    crds:
      - text: |
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: {name: gadgets.frozen.tholepin.dev}
          spec:
            group: frozen.tholepin.dev
            scope: Namespaced
            names: {kind: Gadget, plural: gadgets}
            versions:
              - name: v1
                served: true
                storage: true
                subresources: {status: {}}
                schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
              - name: v2
                served: true
                storage: false
                subresources: {status: {}}
                schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: rules
      namespace: default
      creationTimestamp: "2026-12-29T18:04:14Z"
      resourceVersion: "213"
      uid: d8235223-f33a-4746-99f9-03ec59b82efe
    data: {banned: red}
previous:
  apiVersion: frozen.tholepin.dev/v1
  kind: Gadget
  metadata:
    name: lamp
    namespace: default
    creationTimestamp: "2026-12-29T18:04:14Z"
    generation: 1
    resourceVersion: "214"
    uid: 8ffbfd84-28be-4852-b522-9634d52bb65b
  spec: {colour: grey, size: 3}
seed: 38abce91c25f34ed186d6e72e7f21067
time: "2026-12-29T18:04:15.286Z"
expect:
  admission:
    denials:
      - {message: cannot go from grey to red, field: spec.colour}
    warnings: [UPDATE by admin]
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a Gadget at v2 gets a colour
admission: {operation: CREATE, user: {username: jo, groups: [dev]}, dryRun: true}
object:
  apiVersion: frozen.tholepin.dev/v2
  kind: Gadget
  metadata: {generateName: lamp-}
  spec: {length: 3}
expect:
  admission:
    warnings: [CREATE by jo]
    changes:
      spec: {colour: grey}
config:
  manifest:
    crds:
      - text: |
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: {name: gadgets.frozen.tholepin.dev}
          spec:
            group: frozen.tholepin.dev
            scope: Namespaced
            names: {kind: Gadget, plural: gadgets}
            versions:
              - name: v1
                served: true
                storage: true
                subresources: {status: {}}
                schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
              - name: v2
                served: true
                storage: false
                subresources: {status: {}}
                schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    admission:
      - type: mutating
        for: {apiVersion: frozen.tholepin.dev/v1, kind: Gadget, labels: "!exempt"}
        operations: [CREATE]
        namespaceSelector: "!exempt"
      - type: validating
        for: {apiVersion: frozen.tholepin.dev/v1, kind: Gadget}
        operations: [CREATE, UPDATE, DELETE]
        subresources: [status]
        reads: [{apiVersion: v1, kind: ConfigMap}]
    conversions:
      - {kind: Gadget, from: frozen.tholepin.dev/v1, to: frozen.tholepin.dev/v2}
      - {kind: Gadget, from: frozen.tholepin.dev/v2, to: frozen.tholepin.dev/v1}
  admit:
    - unless: "${controller}"
      steps:
        - {set: {spec: {colour: '${object.spec.colour ?? "grey"}'}}}
        - {return: true}
    - {get: {apiVersion: v1, kind: ConfigMap, name: rules}, as: rules}
    - {warn: "${request.operation} by ${request.user.username}"}
    - if: {$eq: ["${object.spec.colour}", "${rules.data.banned}"]}
      deny: "cannot go from ${previous.spec.colour} to ${object.spec.colour}"
      field: spec.colour
  convert:
    - [{set: {spec: {size: null, length: "${object.spec.size}"}}}]
    - [{set: {spec: {length: null, size: "${object.spec.length}"}}}]
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: the size becomes the length
convertTo: frozen.tholepin.dev/v2
object:
  apiVersion: frozen.tholepin.dev/v1
  kind: Gadget
  metadata: {name: lamp}
  spec: {size: 3, colour: grey}
expect:
  converted:
    spec: {length: 3, colour: grey}
config:
  manifest:
    crds:
      - text: |
          apiVersion: apiextensions.k8s.io/v1
          kind: CustomResourceDefinition
          metadata: {name: gadgets.frozen.tholepin.dev}
          spec:
            group: frozen.tholepin.dev
            scope: Namespaced
            names: {kind: Gadget, plural: gadgets}
            versions:
              - name: v1
                served: true
                storage: true
                subresources: {status: {}}
                schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
              - name: v2
                served: true
                storage: false
                subresources: {status: {}}
                schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
    admission:
      - type: mutating
        for: {apiVersion: frozen.tholepin.dev/v1, kind: Gadget, labels: "!exempt"}
        operations: [CREATE]
        namespaceSelector: "!exempt"
      - type: validating
        for: {apiVersion: frozen.tholepin.dev/v1, kind: Gadget}
        operations: [CREATE, UPDATE, DELETE]
        subresources: [status]
        reads: [{apiVersion: v1, kind: ConfigMap}]
    conversions:
      - {kind: Gadget, from: frozen.tholepin.dev/v1, to: frozen.tholepin.dev/v2}
      - {kind: Gadget, from: frozen.tholepin.dev/v2, to: frozen.tholepin.dev/v1}
  admit:
    - unless: "${controller}"
      steps:
        - {set: {spec: {colour: '${object.spec.colour ?? "grey"}'}}}
        - {return: true}
    - {get: {apiVersion: v1, kind: ConfigMap, name: rules}, as: rules}
    - {warn: "${request.operation} by ${request.user.username}"}
    - if: {$eq: ["${object.spec.colour}", "${rules.data.banned}"]}
      deny: "cannot go from ${previous.spec.colour} to ${object.spec.colour}"
      field: spec.colour
  convert:
    - [{set: {spec: {size: null, length: "${object.spec.size}"}}}]
    - [{set: {spec: {length: null, size: "${object.spec.length}"}}}]
