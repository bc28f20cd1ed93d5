apiVersion: v2
name: tholepin
description: One daemon that hosts many Kubernetes controllers as WebAssembly plugins
type: application
version: 0.1.0
appVersion: 0.1.0
