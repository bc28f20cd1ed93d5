apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: it caches only metadata, and only deletes
expect:
  manifest:
    metrics:
      - {name: janitor_deleted_total, type: counter, help: Objects deleted because their time was up., labels: [kind]}
    controllers:
      - for: {group: "*", kind: "*", cache: metadata, triggers: [annotations]}
        writes:
          - {group: "*", kind: "*", cache: metadata, verbs: [delete]}
