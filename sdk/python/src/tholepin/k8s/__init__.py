"""The stable kinds of Kubernetes, by group and version: `tholepin.k8s.apps.v1.Deployment`."""
