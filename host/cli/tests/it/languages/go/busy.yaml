apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: uses a module from the proxy
object: {apiVersion: v1, kind: ConfigMap, metadata: {name: dependency}}
expect:
  actions:
    - event: {reason: Made, message: 886313e1-3b8a-5372-9b90-0c9aee199e5d VERSION_4}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: names the author's line for a panic in a dependency
object: {apiVersion: v1, kind: ConfigMap, metadata: {name: panic}}
expect:
  failure: {reason: PluginCrashed, contains: "panic at main.go:27: uuid: Parse(x)"}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: names the author's line for a nil pointer
object: {apiVersion: v1, kind: ConfigMap, metadata: {name: nil}}
expect:
  failure: {reason: PluginCrashed, contains: ["panic at main.go:29:", nil pointer]}
---
apiVersion: tholepin.dev/v1alpha1
kind: TestCase
name: reads while the collector runs
object: {apiVersion: v1, kind: ConfigMap, metadata: {name: collector}}
limits: {timeout: 5m}
expect:
  actions:
    - event: {reason: Read, message: 1000 true}
