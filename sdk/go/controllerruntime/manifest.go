package controllerruntime

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	tholepin "tholepin.dev/sdk"
)

type controllerManifest struct {
	Mode         string        `json:"mode"`
	For          *entry        `json:"for,omitempty"`
	Owns         []entry       `json:"owns,omitempty"`
	Watches      []entry       `json:"watches,omitempty"`
	Writes       []entry       `json:"writes,omitempty"`
	Questions    questions     `json:"questions"`
	SpecialVerbs []specialVerb `json:"specialVerbs,omitempty"`
}

func (m *hostedManager) manifest() (string, error) {
	files := m.manifestFiles()
	if files.err != nil {
		return "", files.err
	}
	manifest := struct {
		CRDs        []tholepin.CRD       `json:"crds,omitempty"`
		Endpoints   []map[string]string  `json:"endpoints,omitempty"`
		Controllers []controllerManifest `json:"controllers,omitempty"`
		Admission   []admissionEntry     `json:"admission,omitempty"`
		Conversions []conversionEntry    `json:"conversions,omitempty"`
	}{CRDs: files.crds}
	if m.plugin.Endpoint != "" {
		manifest.Endpoints = []map[string]string{{"name": m.plugin.Endpoint}}
	}

	allowed := m.permissions()
	var writes []entry
	for _, granted := range allowed.grants {
		writes = append(writes, granted.entry())
	}
	// The host tells a plugin's controllers apart by their kinds, and one of them may have none.
	names := map[schema.GroupKind]string{}
	for _, controller := range m.controllers {
		var own schema.GroupVersionKind
		if index := slices.IndexFunc(controller.watches, (*watch).enqueuesItself); index >= 0 && names[controller.watches[index].kind.GroupKind()] == "" {
			own = controller.watches[index].kind
		}
		if other := names[own.GroupKind()]; other != "" {
			return "", fmt.Errorf("the controllers %s and %s each have no For, or that of another controller: "+
				"run them as two plugins, and choose by the config", other, controller.name)
		}
		names[own.GroupKind()] = controller.name
		declared := m.watchesOf(controller, own)
		declared.Writes, declared.Questions, declared.SpecialVerbs = writes, allowed.questions, allowed.specialVerbs
		manifest.Controllers = append(manifest.Controllers, declared)
	}

	var err error
	if manifest.Admission, err = m.admission(); err != nil {
		return "", err
	}
	for _, webhook := range files.webhooks {
		if m.webhooks.handlers[webhook.path()] == nil {
			m.warn("the webhook %s is not served: register it in the set-up, or remove its configuration", webhook.Name)
		}
	}
	for i := range manifest.Admission {
		manifest.Admission[i].Reads = m.webhookReads(allowed)
	}
	if manifest.Conversions, err = m.conversions(); err != nil {
		return "", err
	}
	if names := ownMetrics(); len(names) > 0 {
		m.warn("these Prometheus metrics are not served, since each call starts afresh: %s. The host serves those of "+
			"controller-runtime. Derive the others from the objects, as kube-state-metrics does", strings.Join(names, ", "))
	}
	return jsonText(manifest), nil
}

func (m *hostedManager) watched(kind schema.GroupVersionKind) entry {
	declared := entry{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}
	if !m.cache.isWhole[kind] {
		declared.Cache = "metadata"
	}
	return declared
}

// watchesOf leaves a plain For or Owns to the host. Any other watch makes its kind's events come to route.
func (m *hostedManager) watchesOf(controller *hostedController, own schema.GroupVersionKind) controllerManifest {
	declared := controllerManifest{Mode: "direct"}
	if !own.Empty() {
		declared.For = new(m.watched(own))
	}
	for i, first := range controller.watches {
		isLike := func(other *watch) bool { return other.kind == first.kind }
		if slices.ContainsFunc(controller.watches[:i], isLike) {
			continue
		}
		anyOwns, allOwns, isPlain := false, true, true
		for _, w := range controller.watches {
			if isLike(w) {
				owns := !own.Empty() && w.enqueuesController(own, m.mapper)
				anyOwns, allOwns = anyOwns || owns, allOwns && owns
				isPlain = isPlain && !w.hasPredicates && (owns || (w.kind == own && w.enqueuesItself()))
			}
		}
		// For a kind under both, the host passes on only the changes of children.
		if allOwns || (anyOwns && isPlain) {
			declared.Owns = append(declared.Owns, m.watched(first.kind))
		}
		if !isPlain {
			declared.Watches = append(declared.Watches, m.watched(first.kind))
		}
	}
	return declared
}

// webhookReads has the kinds that the controllers watch from the cache, and the others from the API server.
func (m *hostedManager) webhookReads(allowed permissions) (reads []entry) {
	for _, controller := range m.controllers {
		for _, w := range controller.watches {
			if !slices.ContainsFunc(reads, func(known entry) bool { return (kindName{known.APIVersion, known.Kind}) == nameOf(w.kind) }) {
				reads = append(reads, m.watched(w.kind))
			}
		}
	}
	for _, granted := range allowed.grants {
		if granted.version != "" && allows(granted.verbs, "get", "list") {
			reads = append(reads, granted.uncached())
		}
	}
	return reads
}

// ownMetrics names those in controller-runtime's registry that are neither its own nor Go's.
func ownMetrics() (names []string) {
	registry, isCollector := metrics.Registry.(prometheus.Collector)
	if !isCollector {
		return nil
	}
	descriptions := make(chan *prometheus.Desc)
	go func() {
		registry.Describe(descriptions)
		close(descriptions)
	}()
	name := regexp.MustCompile(`fqName: "([^"]+)"`)
	builtIn := regexp.MustCompile(`^(certwatcher|controller_runtime|go|leader_election|process|rest_client|workqueue)_`)
	for description := range descriptions {
		if match := name.FindStringSubmatch(description.String()); match != nil && !builtIn.MatchString(match[1]) {
			names = append(names, match[1])
		}
	}
	slices.Sort(names)
	return names
}
