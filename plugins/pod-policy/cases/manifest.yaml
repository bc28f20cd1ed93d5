apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: it has no controller, and judges only new pods in namespaces that have a pool
expect:
  manifest:
    admission:
      - type: mutating
        for: {apiVersion: v1, kind: Pod}
        operations: [CREATE]
        namespaceSelector: examples.tholepin.dev/pool
        reads: [{apiVersion: v1, kind: Namespace, cache: metadata}]
