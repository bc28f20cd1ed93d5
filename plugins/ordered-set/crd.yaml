apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: orderedsets.examples.tholepin.dev}
spec:
  group: examples.tholepin.dev
  scope: Namespaced
  names: {kind: OrderedSet, plural: orderedsets}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, minLength: 1}
                replicas: {type: integer, minimum: 0, maximum: 100, default: 1}
                storage: {type: string, default: 1Gi, description: The size of each new claim.}
            status:
              type: object
              properties:
                readyReplicas: {type: integer}
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type]
                    properties:
                      type: {type: string}
                    x-kubernetes-preserve-unknown-fields: true
