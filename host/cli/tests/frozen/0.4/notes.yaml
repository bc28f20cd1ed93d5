apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata: {name: notes}
spec:
  config:
    manifest:
      controllers:
        - mode: direct
          for: {apiVersion: test.tholepin.dev/v1, kind: Thing}
          watches: [{apiVersion: v1, kind: ConfigMap}]
          writes:
            - {group: "", kind: ConfigMap, verbs: [create, update, patch, delete, deletecollection]}
            - {apiVersion: test.tholepin.dev/v1, kind: Thing, subresources: [status]}
    route:
      - if: {$eq: ["${change.type}", deleted]}
        enqueue: {namespace: "${change.object.metadata.namespace}", name: "${change.object.data.of}", afterMs: 1}
    script:
      - {in: gone, return: true}
      - {let: {apiVersion: v1, kind: ConfigMap, namespace: "${object.metadata.namespace}", name: note}, as: note}
      - {list: {apiVersion: v1, kind: ConfigMap}, options: {index: {name: of, value: "${object.metadata.name}"}}, as: found}
      - {if: "${found}", steps: [{noteIndex: "${note}", field: of, with: ["${found.0.data.of}"]}, {return: true}]}
      - {describeKind: {apiVersion: v1, kind: ConfigMap}, as: served}
      - send: {verb: create, apiVersion: v1, kind: ConfigMap, namespace: "${note.namespace}", options: {fieldManager: frozen}}
        body: {apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {of: "${object.metadata.name}", in: "${served.plural}"}}
        as: made
      - send:
          verb: patch
          patchType: merge
          apiVersion: test.tholepin.dev/v1
          kind: Thing
          namespace: "${note.namespace}"
          name: "${object.metadata.name}"
          subresource: status
        body: {status: {note: "${made.json.metadata.uid}"}}
      - {recordEvent: "${note}", with: {reason: Noted, message: it was made}}
