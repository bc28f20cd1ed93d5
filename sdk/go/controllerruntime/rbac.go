package controllerruntime

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	writeVerbs   = []string{"create", "delete", "deletecollection", "patch", "update"}
	subresources = []string{"approval", "binding", "ephemeralcontainers", "resize", "scale", "status"}
	// The host lets no pattern stand for these.
	neverCached = []schema.GroupKind{{Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}, {Group: "coordination.k8s.io", Kind: "Lease"}}
)

// entry is one of a manifest's owns, reads, writes or watches.
type entry struct {
	APIVersion   string   `json:"apiVersion,omitempty"`
	Group        *string  `json:"group,omitempty"`
	Kind         string   `json:"kind"`
	Optional     bool     `json:"optional,omitempty"`
	Cache        string   `json:"cache,omitempty"`
	Verbs        []string `json:"verbs,omitempty"`
	Subresources []string `json:"subresources,omitempty"`
}

type questions struct {
	Tokens  []string `json:"tokens,omitempty"`
	PodLogs bool     `json:"podLogs,omitempty"`
}

type specialVerb struct {
	Verb     string   `json:"verb"`
	Resource string   `json:"resource"`
	Names    []string `json:"names,omitempty"`
}

// grant is what the rules allow for one kind, or for all that a wildcard covers.
type grant struct {
	kind schema.GroupKind
	// version is the most stable one. A wildcard has none.
	version             string
	verbs, subresources []string
}

// permissions is what the rules allow, in the manifest's terms.
type permissions struct {
	grants       []*grant
	questions    questions
	specialVerbs []specialVerb
}

func allows(verbs []string, wanted ...string) bool {
	return slices.ContainsFunc(verbs, func(verb string) bool { return verb == rbacv1.VerbAll || slices.Contains(wanted, verb) })
}

func (m *hostedManager) permissions() permissions {
	var found permissions
	for _, rule := range m.manifestFiles().rules {
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				m.addRule(&found, rule, group, resource)
			}
		}
	}
	return found
}

func (m *hostedManager) addRule(found *permissions, rule rbacv1.PolicyRule, group, resource string) {
	for _, verb := range []string{"approve", "bind", "escalate"} {
		if slices.Contains(rule.Verbs, verb) && slices.Contains([]string{"clusterroles", "roles", "signers"}, resource) {
			found.specialVerbs = append(found.specialVerbs, specialVerb{verb, resource, rule.ResourceNames})
		}
	}
	plural, subresource, _ := strings.Cut(resource, "/")
	if subresource == "finalizers" || !allows(rule.Verbs, slices.Concat(writeVerbs, []string{"get", "list"})...) {
		return
	}
	table := m.knownKinds()
	kind, isKnown := table.byResource[schema.GroupResource{Group: group, Resource: plural}]
	if plural == rbacv1.ResourceAll {
		kind, isKnown = schema.GroupKind{Group: group, Kind: "*"}, true
	}
	if !isKnown {
		m.warn("the RBAC rules name %s in the group %q, which the plugin cannot use: add its kind to Scheme or Kinds", plural, group)
		return
	}
	index := slices.IndexFunc(found.grants, func(known *grant) bool { return known.kind == kind })
	if index < 0 {
		index, found.grants = len(found.grants), append(found.grants, &grant{kind: kind})
	}
	granted := found.grants[index]
	if versions := table.versions[kind]; len(versions) > 0 {
		granted.version = versions[0]
	}

	switch {
	case subresource == "":
		for _, verb := range rule.Verbs {
			// A watch needs all objects.
			if verb != "watch" || len(rule.ResourceNames) == 0 {
				granted.verbs = append(granted.verbs, verb)
			}
		}
		if plural == rbacv1.ResourceAll && allows(rule.Verbs, "patch", "update") {
			granted.subresources = append(granted.subresources, "scale", "status")
		}
	case slices.Contains(subresources, subresource):
		if allows(rule.Verbs, writeVerbs...) {
			granted.subresources = append(granted.subresources, subresource)
		}
	case resource == "pods/eviction":
		granted.verbs = append(granted.verbs, "evict")
	case resource == "pods/log":
		found.questions.PodLogs = true
	case resource == "serviceaccounts/token" && len(rule.ResourceNames) > 0:
		found.questions.Tokens = append(found.questions.Tokens, rule.ResourceNames...)
	case resource == "serviceaccounts/token":
		found.questions.Tokens = append(found.questions.Tokens, "*")
	default:
		m.warn("the RBAC rules name %s, which a plugin cannot use: do that work in a Job", resource)
	}
}

// uncached makes each read of the kind a request.
func (g *grant) uncached() entry {
	return entry{APIVersion: g.kind.WithVersion(g.version).GroupVersion().String(), Kind: g.kind.Kind, Optional: true, Cache: "none"}
}

// entry is a pattern where it can be. The host then starts a watch only at the kind's first cached read, and
// at the version that the read asks for, as controller-runtime does.
func (g *grant) entry() entry {
	isWatchable := allows(g.verbs, "list") && allows(g.verbs, "watch") && !slices.Contains(neverCached, g.kind)
	declared := entry{Group: &g.kind.Group, Kind: g.kind.Kind}
	if !isWatchable && g.version != "" {
		declared = g.uncached()
	} else if !isWatchable {
		declared.Cache = "none"
	}
	declared.Verbs = slices.DeleteFunc(slices.Clone(writeVerbs), func(verb string) bool { return !allows(g.verbs, verb) })
	if slices.Contains(g.verbs, "evict") {
		declared.Verbs = append(declared.Verbs, "evict")
	}
	declared.Subresources = slices.Compact(slices.Sorted(slices.Values(g.subresources)))
	return declared
}
