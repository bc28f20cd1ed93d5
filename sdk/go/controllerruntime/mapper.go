package controllerruntime

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// mapper asks the host how each kind is served, at the kind's first use in a call.
type mapper struct {
	call   *call
	known  func() kindTable
	served *meta.DefaultRESTMapper
	asked  map[schema.GroupVersionKind]bool
	// last is the kind of the last mapping that was asked for.
	last schema.GroupKind
}

func newMapper(call *call, known func() kindTable) *mapper {
	return &mapper{call: call, known: known, served: meta.NewDefaultRESTMapper(nil), asked: map[schema.GroupVersionKind]bool{}}
}

func (m *mapper) discover(kind schema.GroupVersionKind) error {
	if m.call.direct == nil {
		return errNoCluster
	}
	if m.asked[kind] {
		return nil
	}
	m.asked[kind] = true
	text, isServed := m.call.direct.DescribeKind(jsonText(nameOf(kind)))
	if !isServed {
		return nil
	}
	var resource servedKind
	if err := json.Unmarshal([]byte(text), &resource); err != nil {
		return err
	}
	scope, version := meta.RESTScopeRoot, kind.GroupVersion()
	if resource.Namespaced {
		scope = meta.RESTScopeNamespace
	}
	m.served.AddSpecific(kind, version.WithResource(resource.Plural), version.WithResource(strings.ToLower(kind.Kind)), scope)
	return nil
}

type servedKind struct {
	Plural     string `json:"plural"`
	Namespaced bool   `json:"namespaced"`
}

func (m *mapper) RESTMappings(kind schema.GroupKind, versions ...string) ([]*meta.RESTMapping, error) {
	m.last = kind
	versions = slices.DeleteFunc(slices.Clone(versions), func(version string) bool { return version == "" })
	if len(versions) == 0 {
		versions = m.known().versions[kind]
	}
	var mappings []*meta.RESTMapping
	for _, version := range versions {
		if err := m.discover(kind.WithVersion(version)); err != nil {
			return nil, err
		}
		if mapping, err := m.served.RESTMapping(kind, version); err == nil {
			mappings = append(mappings, mapping)
		}
	}
	if len(mappings) == 0 {
		return nil, &meta.NoKindMatchError{GroupKind: kind, SearchedVersions: versions}
	}
	return mappings, nil
}

func (m *mapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mappings, err := m.RESTMappings(kind, versions...)
	if err != nil {
		return nil, err
	}
	return mappings[0], nil
}

// byResource asks a question about a resource, once the kind that may have it has been discovered.
func byResource[T any](m *mapper, resource schema.GroupVersionResource, ask func(schema.GroupVersionResource) (T, error)) (T, error) {
	answer, err := ask(resource)
	if !meta.IsNoMatchError(err) {
		return answer, err
	}
	if kind, isKnown := m.known().byResource[resource.GroupResource()]; isKnown {
		if _, err := m.RESTMapping(kind, resource.Version); err != nil {
			return answer, err
		}
	}
	return ask(resource)
}

func (m *mapper) KindFor(resource schema.GroupVersionResource) (schema.GroupVersionKind, error) {
	return byResource(m, resource, m.served.KindFor)
}

func (m *mapper) KindsFor(resource schema.GroupVersionResource) ([]schema.GroupVersionKind, error) {
	return byResource(m, resource, m.served.KindsFor)
}

func (m *mapper) ResourceFor(resource schema.GroupVersionResource) (schema.GroupVersionResource, error) {
	return byResource(m, resource, m.served.ResourceFor)
}

func (m *mapper) ResourcesFor(resource schema.GroupVersionResource) ([]schema.GroupVersionResource, error) {
	return byResource(m, resource, m.served.ResourcesFor)
}

func (m *mapper) ResourceSingularizer(resource string) (string, error) {
	return m.served.ResourceSingularizer(resource)
}
