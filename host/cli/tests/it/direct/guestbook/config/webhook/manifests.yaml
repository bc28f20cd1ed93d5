---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: mutate}
webhooks:
  - name: mutate.guestbook.kb.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /mutate-webapp-test-tholepin-dev-v1-guestbook}
    rules:
      - {apiGroups: [webapp.test.tholepin.dev], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [guestbooks]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: validate}
webhooks:
  - name: validate.guestbook.kb.io
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig:
      service: {name: webhook-service, namespace: system, path: /validate-webapp-test-tholepin-dev-v1-guestbook}
    rules:
      - {apiGroups: [webapp.test.tholepin.dev], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [guestbooks]}
