apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: packages from the index work
object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {call: dependencies}}
expect:
  actions:
    - status: {slug: grusse-welt, yaml: {a: [1, 2]}}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: modules and codecs that load on first use work
object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {call: late_imports}}
expect:
  actions:
    - status:
        codecs: ["e9", "00e9", "e9", "786e2d2d396361"]
        hash: "e3b0c442"
        byName: a@b.c
        parsed: "2030-01-31T00:00:00"
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: every clock gives the time of the snapshot
time: "2031-02-03T04:05:06.5Z"
object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {call: clock}}
expect:
  actions:
    - status: {time: 1927857906.5, now: "2031-02-03T04:05:06.500000Z", today: "2031-02-03"}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: an exception inside a package names the author's lines
object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {call: crash}}
expect:
  failure: {reason: PluginCrashed, contains: [ParserError, "plugin.py:56 in crash, from plugin.py:61 in reconcile"]}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: endless recursion is an exception like any other
object: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {call: recursion}}
expect:
  failure: {reason: PluginCrashed, contains: [RecursionError, in recursion]}
