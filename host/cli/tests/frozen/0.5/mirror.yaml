apiVersion: tholepin.dev/v1alpha1
kind: Plugin
metadata: {name: mirror}
spec:
  module: {file: script.module}
  config:
    manifest:
      controllers:
        - for: {apiVersion: test.tholepin.dev/v1, kind: Thing, projection: [spec.size]}
          owns: [{apiVersion: v1, kind: ConfigMap, projection: []}]
    script:
      - child: {apiVersion: v1, kind: ConfigMap, metadata: {name: copy}, data: {tag: second, spec: "is ${object.spec}"}}
