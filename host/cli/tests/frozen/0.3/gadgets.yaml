apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata: {name: gadgets}
spec:
  webhooks: {admission: true, failurePolicy: Fail, timeoutSeconds: 29}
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
