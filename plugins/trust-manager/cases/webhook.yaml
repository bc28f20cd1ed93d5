apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: a sound Bundle is allowed, though its source does not exist yet
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
admission: {operation: CREATE}
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources: [{secret: {name: later, key: ca.crt}}, {useDefaultCAs: true}]
    target: {configMap: {key: ca.crt}}
expect:
  admission: {}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: each mistake in the sources is named
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
admission: {operation: CREATE}
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources:
      - configMap: {name: roots, key: ca.crt}
      - secret: {name: a, key: b, includeAllKeys: true}
      - secret: {selector: {matchExpressions: [{key: a, operator: In}]}, key: b}
      - useDefaultCAs: true
      - useDefaultCAs: false
    target: {configMap: {key: ca.crt}}
expect:
  admission:
    denials:
      - message: "is also the Bundle's target: use another name or key"
        field: spec.sources[0].configMap
      - message: set exactly one of key and includeAllKeys
        field: spec.sources[1].secret
      - message: "is empty: this operator needs a value"
        field: spec.sources[2].secret.selector.matchExpressions[0].values
      - message: "has useDefaultCAs more than once: keep one"
        field: spec.sources
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: each mistake in the target is named
kinds: [{apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle, scope: Cluster}]
admission: {operation: CREATE}
object:
  apiVersion: trust.cert-manager.io/v1alpha1
  kind: Bundle
  metadata: {name: roots, uid: u-1}
  spec:
    sources: [{useDefaultCAs: false}]
    target:
      configMap: {key: ca.crt, metadata: {labels: {trust.cert-manager.io/bundle: other}}}
      additionalFormats: {jks: {key: ca.crt}}
      namespaceSelector: {matchLabels: {team: a b}}
expect:
  admission:
    denials:
      - message: "has no source of certificates: add one"
        field: spec.sources
      - message: "\"trust.cert-manager.io/bundle\" has a prefix that is reserved for Bundles: use another"
        field: spec.target.configMap.metadata.labels
      - message: "another format is written to \"ca.crt\": use another key"
        field: spec.target.additionalFormats.jks.key
      - message: "\"a b\" cannot be a label's value: use at most 63 letters, digits, '-', '_' and '.', with a letter or a digit at each end"
        field: spec.target.namespaceSelector.matchLabels
