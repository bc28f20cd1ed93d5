// Package tholepintest runs a plugin under go test, against a fake snapshot and with no Wasm.
//
//	plan, err := tholepintest.Reconcile(plugin, tholepintest.Snapshot{Object: site})
//	maps := tholepintest.Children(plan, corev1.ConfigMapKind)
//
// [Mutate], [Validate] and [Convert] call its webhooks.
//
// The fake refuses an undeclared kind, endpoint or question, as the host does. It does not check the
// plan: tholepin test does that.
package tholepintest

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/internal/codec"
)

// Snapshot is the world that one reconcile or admission webhook will see. Only Object is required.
//
// An object is a struct of a declared kind, a pointer to one, or a [tholepin.Object]. One with no
// namespace is found in every namespace, as a cluster-scoped one is.
type Snapshot struct {
	// Object is the one to reconcile. Its kind picks the controller, and nil picks the Singleton.
	Object any
	// State is by default Deleting if Object has a deletion timestamp, and else Live.
	State    tholepin.State
	Previous any
	// Config is the operator's, as a struct or a map.
	Config any
	// Children are those of Object. One is outdated unless it has every wanted field and value.
	Children []any
	// Objects are the others in the cluster.
	Objects     []any
	LastFailure *tholepin.LastFailure
	// FailedWrites are those of the last plan.
	FailedWrites []tholepin.FailedWrite
	// Endpoints answer requests, by name. A body given as JSON arrives in Body.
	Endpoints map[string]func(tholepin.Request) (tholepin.Response, error)
	// Tokens, AccessReviews and PodLogs answer questions. A request for a token or a log arrives with
	// the host's defaults: the namespace of Object, and 100 lines.
	Tokens        func(tholepin.TokenRequest) *tholepin.Token
	AccessReviews func(tholepin.AccessReview) tholepin.AccessDecision
	PodLogs       func(tholepin.PodLogRequest) (log string, exists bool)
	// Now is by default the start of 2026. The clock of package time is not faked.
	Now time.Time
	// Seed decides random bytes.
	Seed uint64
}

// Manifest gives what the plugin declares for a config, which may be nil.
func Manifest(plugin tholepin.Registration, config any) (tholepin.Object, error) {
	text, err := configText(config)
	if err == nil {
		text, err = plugin.Describe(text)
	}
	if err != nil {
		return nil, err
	}
	return parse[tholepin.Object](text), nil
}

// Reconcile calls the plugin once. On a failure the plan has only its Log, and errors.As finds a
// [*tholepin.Failure] if the error was one.
func Reconcile(plugin tholepin.Registration, snapshot Snapshot) (plan *Plan, err error) {
	seen, err := newFake(plugin, snapshot)
	if err == nil {
		err = seen.pickController()
	}
	if err != nil {
		return &Plan{}, err
	}
	defer func() {
		if err != nil {
			plan = &Plan{}
		}
		plan.Log = seen.log
	}()
	defer catchRefusal(&err)
	plan = &Plan{Conditions: map[string]Condition{}}
	if failure := plugin.Reconcile(seen, &recorder{plan: plan, parent: seen.object.Name()}); failure != nil {
		err = failure.Err
	}
	return plan, err
}

func newFake(plugin tholepin.Registration, given Snapshot) (*fake, error) {
	config, err := configText(given.Config)
	if err != nil {
		return nil, err
	}
	manifest, err := plugin.Describe(config)
	if err != nil {
		return nil, err
	}
	seen := &fake{given: given, config: config, manifest: parse[declarations](manifest), random: rand.New(rand.NewPCG(given.Seed, 0))}
	var problems []error
	complete := func(field string, values ...any) (objects []tholepin.Object) {
		for _, value := range values {
			object, err := plugin.Complete(config, value)
			if err != nil {
				problems = append(problems, fmt.Errorf("tholepintest: Snapshot.%s: %w", field, err))
			}
			objects = append(objects, object)
		}
		return objects
	}
	if given.Object == nil && slices.ContainsFunc(seen.manifest.Controllers, isSingleton) {
		seen.object = tholepin.Object{"apiVersion": "tholepin.dev/v1alpha1", "kind": "Singleton", "metadata": tholepin.Object{"name": "test"}}
	} else {
		seen.object = complete("Object", given.Object)[0]
	}
	if given.Previous != nil {
		seen.previous = complete("Previous", given.Previous)[0]
	}
	seen.children = complete("Children", given.Children...)
	seen.objects = complete("Objects", given.Objects...)
	slices.SortStableFunc(seen.children, byNamespaceAndName)
	slices.SortStableFunc(seen.objects, byNamespaceAndName)
	return seen, errors.Join(problems...)
}

func byNamespaceAndName(a, b tholepin.Object) int {
	return cmp.Or(cmp.Compare(a.Namespace(), b.Namespace()), cmp.Compare(a.Name(), b.Name()))
}

func isSingleton(c controller) bool { return c.For == nil }

// pickController finds the object's controller, for which the object and its children are in the cluster.
func (f *fake) pickController() error {
	f.objects = slices.Concat(f.objects, f.children, []tholepin.Object{f.object})
	slices.SortStableFunc(f.objects, byNamespaceAndName)
	var subjects []tholepin.Object
	for _, controller := range f.manifest.Controllers {
		subjects = append(subjects, controller.For)
	}
	if f.given.Object == nil {
		f.entry = slices.IndexFunc(f.manifest.Controllers, isSingleton)
	} else if f.entry = indexOfKind(subjects, f.object); f.entry < 0 {
		return fmt.Errorf("tholepintest: the plugin has no controller for %s", kindName(f.object))
	}
	f.declared = f.manifest.Controllers[f.entry]
	f.object, f.previous = cached(f.declared.For, f.object), cached(f.declared.For, f.previous)
	return nil
}

func configText(config any) (string, error) {
	if config == nil {
		return "{}", nil
	}
	return codec.Marshal(config)
}

// parse and text handle only what the SDK itself has written, so a failure is a bug in it.
func parse[T any](text string) T {
	var value T
	if err := (codec.Decoder{}).Unmarshal(text, &value); err != nil {
		panic(err)
	}
	return value
}

func text(value any) string {
	text, err := codec.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}
