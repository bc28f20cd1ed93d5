apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: it caches only metadata, and by default it only reads Secrets
expect:
  manifest:
    admission:
      - for: {apiVersion: trust.cert-manager.io/v1alpha1, kind: Bundle}
        type: validating
    controllers:
      - for:
          apiVersion: trust.cert-manager.io/v1alpha1
          kind: Bundle
          triggers: [generation]
        failureCondition: Synced
        owns:
          - {apiVersion: v1, kind: ConfigMap, cache: metadata}
        reads:
          - {apiVersion: v1, kind: Namespace, cache: metadata}
          - {apiVersion: v1, kind: Secret, cache: metadata}
