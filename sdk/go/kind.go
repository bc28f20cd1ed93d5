package tholepin

import (
	"reflect"
	"strings"

	"tholepin.dev/sdk/internal/codec"
)

// Kind is a Kubernetes kind whose objects are read as a T. Generated packages have one for each
// of their kinds. Any other takes a line, and can be made at run time if a [Pattern] declares it:
//
//	var certificates = tholepin.Kind[tholepin.Object]{APIVersion: "cert-manager.io/v1", Kind: "Certificate"}
type Kind[T any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// InGroup gives the same kind and version in another API group, such as one from the config.
// An empty group changes nothing.
func (k Kind[T]) InGroup(group string) Kind[T] {
	if group != "" {
		k.APIVersion = group + "/" + k.APIVersion[strings.LastIndex(k.APIVersion, "/")+1:]
	}
	return k
}

// Named gives the reference to the object of this kind with that name.
func (k Kind[T]) Named(name string) Ref {
	return Ref{APIVersion: k.APIVersion, Kind: k.Kind, Name: name}
}

func (k Kind[T]) entry() kindEntry {
	return kindEntry{kindOrPattern: kindOrPattern{APIVersion: k.APIVersion, Kind: k.Kind}, goType: reflect.TypeFor[T]()}
}

// Pattern stands for every kind that matches it. A struct of a kind that only a pattern declares
// must set its own apiVersion and kind.
type Pattern struct {
	// Group is "*", a suffix such as "*.example.com", or one API group. "" is the core group.
	Group string `json:"group"`
	// Kind is "*" or one kind.
	Kind string `json:"kind"`
}

func (p Pattern) entry() kindEntry {
	return kindEntry{kindOrPattern: kindOrPattern{Group: &p.Group, Kind: p.Kind}}
}

// AnyKind is a [Kind] of any type, a [Pattern], or a [Use] of either.
type AnyKind interface{ entry() kindEntry }

// Kinds lists what a controller owns, reads or writes.
type Kinds []AnyKind

// Use is an entry of [Kinds] that has options.
type Use struct {
	Kind AnyKind
	// Optional says that the kind need not exist. Until it does, reads find nothing.
	Optional bool
	// Selector hides the objects that do not match. Children must match it.
	Selector Selector
	// Cache says how much of the objects the host keeps. The default is all.
	Cache Cache
	// Projection lists the fields that the plugin reads, as dotted paths. It is given no others, and a
	// change to another needs no call. The default is all. See [ProjectionOf].
	Projection []string
	// Verbs are what the controller does to a kind under Writes. The default is VerbApply.
	Verbs []Verb
	// Subresources are those that the controller writes of a kind under Writes.
	Subresources []Subresource
}

func (u Use) entry() kindEntry {
	entry := u.Kind.entry()
	entry.Optional, entry.Selector, entry.Cache = u.Optional, selectorJSON(u.Selector), u.Cache
	entry.Projection, entry.Verbs, entry.Subresources = u.Projection, u.Verbs, u.Subresources
	return entry
}

// ProjectionOf lists the fields that a T can hold, for a Projection. If T keeps unknown fields, as a map
// and the generated types do, it gives nil, which means all.
func ProjectionOf[T any]() []string {
	return codec.Paths(reflect.TypeFor[T]())
}

// Selector selects by labels or annotations. It is a string as kubectl -l takes it, a
// map[string]string of values that must all match, or a LabelSelector.
type Selector any

func selectorJSON(selector Selector) any {
	switch given := selector.(type) {
	case map[string]string:
		return Object{"matchLabels": given}
	case []Selector:
		list := make([]any, len(given))
		for i, one := range given {
			list[i] = selectorJSON(one)
		}
		return list
	}
	return selector
}

// Cache says how much of a kind's objects the host keeps.
type Cache string

// The ways to cache a kind.
const (
	CacheFull Cache = "full"
	// CacheMetadata makes reads give only the metadata.
	CacheMetadata Cache = "metadata"
	// CacheNone makes every read ask the API server, and wake nothing.
	CacheNone Cache = "none"
)

// Verb is a way to change an object that the controller does not own.
type Verb string

// The verbs. VerbApply allows [Plan.Unapply] too.
const (
	VerbApply  Verb = "apply"
	VerbPatch  Verb = "patch"
	VerbDelete Verb = "delete"
	VerbEvict  Verb = "evict"
)

// SpecialVerb is an extra RBAC verb that Kubernetes asks for before some writes.
type SpecialVerb struct {
	// Verb is bind, escalate or approve.
	Verb string `json:"verb"`
	// Resource is roles or clusterroles, or signers for approve.
	Resource string `json:"resource"`
	// Names are those that the verb holds for. The default is all.
	Names []string `json:"names,omitempty"`
}

type kindName struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

// kindOrPattern has APIVersion if it is a kind, and Group if it is a pattern.
type kindOrPattern struct {
	APIVersion string  `json:"apiVersion,omitempty"`
	Group      *string `json:"group"`
	Kind       string  `json:"kind"`
}

// kindEntry is an entry of owns, reads or writes in the manifest.
type kindEntry struct {
	kindOrPattern
	Optional     bool          `json:"optional,omitempty"`
	Selector     any           `json:"selector"`
	Cache        Cache         `json:"cache,omitempty"`
	Projection   []string      `json:"projection,omitzero"`
	Verbs        []Verb        `json:"verbs,omitempty"`
	Subresources []Subresource `json:"subresources,omitempty"`
	goType       reflect.Type
}

func (k Kinds) entries() []kindEntry {
	entries := make([]kindEntry, len(k))
	for i, kind := range k {
		entries[i] = kind.entry()
	}
	return entries
}
