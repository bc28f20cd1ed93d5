// Package k8s holds the stable built-in kinds of Kubernetes 1.34, a package for each API group and
// version.
//
// Names and pointers are those of k8s.io/api, whose documentation applies. The types differ in that
// they cost nothing to initialise, send no field that is unset, and keep fields that they do not know.
package k8s

//go:generate go run ../internal/kindgen v0.34.3
