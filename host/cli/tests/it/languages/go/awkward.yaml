apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: maps.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Map, plural: maps}
  versions:
    - name: v1
      schema:
        openAPIV3Schema:
          type: object
          properties:
            apiVersion: {type: string}
            metadata: {type: object}
            spec:
              type: object
              description: "Two lines */\n\n+build x\r\n\twith `marks`\0"
              required: [replicas, nested]
              properties:
                replicas: {type: integer, format: int32}
                paused: {type: boolean}
                ratio: {type: number}
                port: {x-kubernetes-int-or-string: true}
                since: {type: string, format: date-time}
                key: {type: string, format: byte}
                extra: {type: string}
                a-b: {type: string}
                aB: {type: string}
                "with,comma": {type: string}
                type: {type: string, enum: ["", tcp, "a\"b", "*", null]}
                typeTCP: {type: object, properties: {x: {type: string}}}
                nested: {type: object, properties: {x: {type: string}}}
                loose: {type: object, x-kubernetes-preserve-unknown-fields: true}
                zones:
                  type: object
                  additionalProperties:
                    type: array
                    items: {type: object, properties: {networkId: {type: integer}}}
