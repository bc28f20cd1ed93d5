// The plugin that ../README.md defines.
package main

import (
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"tholepin.dev/conformance/api/probev1"
	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/appsv1"
	"tholepin.dev/sdk/k8s/corev1"
	"tholepin.dev/sdk/k8s/metav1"
)

// A copy of ../crd.yaml, since Go embeds no file from outside the module.
//
//go:embed crd.yaml
var crd string

type config struct {
	Group        string  `json:"group"`
	Greeting     *string `json:"greeting"`
	Capabilities bool    `json:"capabilities"`
	Webhooks     bool    `json:"webhooks"`
}

type object = tholepin.Object

var widgetKind = tholepin.Kind[object]{APIVersion: "example.com/v1", Kind: "Widget"}

func init() { tholepin.Register(setup) }

func setup(config config) (tholepin.Plugin, error) {
	if config.Greeting != nil && *config.Greeting == "" {
		return tholepin.Plugin{}, errors.New("greeting is empty")
	}
	probes := tholepin.Controller[probev1.Probe]{
		For:      probev1.ProbeKind.InGroup(config.Group),
		Triggers: []tholepin.Trigger{tholepin.OnGeneration, tholepin.OnLabels, tholepin.OnAnnotations},
		Owns:     tholepin.Kinds{corev1.ConfigMapKind, corev1.PodKind},
		Reads: tholepin.Kinds{
			tholepin.Use{Kind: corev1.ServiceKind, Selector: "app=web"},
			tholepin.Use{Kind: corev1.NamespaceKind, Cache: tholepin.CacheMetadata},
			tholepin.Use{Kind: corev1.SecretKind, Cache: tholepin.CacheNone},
			tholepin.Use{Kind: widgetKind, Optional: true, Projection: []string{"spec.colour"}},
		},
		Writes: tholepin.Kinds{tholepin.Use{
			Kind:         appsv1.DeploymentKind,
			Verbs:        []tholepin.Verb{tholepin.VerbApply, tholepin.VerbPatch, tholepin.VerbDelete},
			Subresources: []tholepin.Subresource{tholepin.StatusSubresource, tholepin.ScaleSubresource},
		}},
		Previous:         true,
		FailureCondition: "Ready",
		Resync:           10 * time.Minute,
		Reconcile:        reconcile,
		Cleanup: func(_ *probev1.Probe, snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
			plan.Event("Cleanup", string(snapshot.State()))
			plan.Release()
			return nil
		},
		Tombstone: announce("tombstone", func(probe probev1.Probe) string { return probe.Name }),
	}
	accounts := tholepin.Controller[object]{
		For:         tholepin.Kind[object](corev1.ServiceAccountKind),
		Labels:      metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
		Annotations: []tholepin.Selector{"example.com/watch", map[string]string{"example.com/mode": "on"}},
		Fields:      map[string]any{"metadata.namespace": "default"},
		Projection:  []string{},
		Reconcile:   announce("reconcile", object.Name),
		Tombstone:   announce("tombstone", object.Name),
	}
	plugin := tholepin.Plugin{
		CRDs:        []tholepin.CRD{{Text: crd, Group: config.Group}},
		Endpoints:   []string{"api"},
		Controllers: tholepin.Controllers{probes, accounts},
	}
	if config.Capabilities {
		plugin.Metrics = tholepin.Metrics{runs, size, seconds}
		plugin.Controllers = tholepin.Controllers{withCapabilities(probes), accounts, matched, alone}
	}
	if config.Webhooks {
		plugin = withWebhooks(plugin, probes.For)
	}
	return plugin, nil
}

func announce[T any](handler string, name func(T) string) tholepin.Handler[T] {
	return func(object *T, snapshot *tholepin.Snapshot, _ *tholepin.Plan) error {
		snapshot.Log().Info(fmt.Sprintf("%s %s %s", handler, snapshot.State(), name(*object)))
		return nil
	}
}

func reconcile(probe *probev1.Probe, snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
	switch spec := probe.Spec; spec.Scenario {
	case "snapshot":
		plan.Status(surroundings(snapshot))
	case "children":
		plan.Status(children(snapshot))
	case "get":
		plan.Status(get(snapshot))
	case "list":
		plan.Status(list(snapshot))
	case "undeclared":
		tholepin.Get(snapshot, corev1.NodeKind, "n")
	case "fetch":
		return fetch(snapshot, plan)
	case "own":
		own(plan)
	case "create":
		create(plan)
	case "write":
		write(snapshot, plan)
	case "report":
		report(plan)
	case "roll":
		running := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
		wanted := []corev1.Pod{pod("web-0"), pod("web-1"), pod("web-2")}
		plan.Status(object{"done": tholepin.Roll(snapshot, plan, wanted, running, tholepin.Recreate)})
	case "numbers":
		plan.Status(object{"count": spec.Count, "next": *spec.Count + 2, "payload": spec.Payload})
	case "unknown":
		plan.Status(object{"spec": spec})
	case "clock":
		plan.Status(object{"now": snapshot.Now().UnixMilli(), "own": time.Now().UnixMilli()})
	case "random":
		plan.Status(object{"bytes": fmt.Sprintf("%x", snapshot.Random(8)), "own": fmt.Sprintf("%x", rand.Uint64())})
	case "observe":
		found, err := tholepin.FetchJSON[object](snapshot, "api", tholepin.Request{Path: "/items"})
		if err != nil {
			return err
		}
		plan.Status(object{"items": found["items"], "now": time.Now().UnixMilli(), "own": fmt.Sprintf("%x", rand.Uint64())})
	case "log":
		snapshot.Log().Debug("one")
		snapshot.Log().Info("two")
		slog.Warn("three")
		slog.Error("four")
	case "error":
		plan.Child(configMap("a"))
		return errors.New("it broke")
	case "transient":
		return tholepin.Transient("try later").WithReason("Busy").WithRetryAfter(30 * time.Second)
	case "permanent":
		return tholepin.Permanent("never").WithReason("Hopeless")
	case "crash":
		panic("boom")
	case "patterns":
		patterns(snapshot, plan)
	case "failed":
		plan.Status(failed(snapshot))
	case "evict":
		evict(snapshot, plan)
	case "subresources":
		subresources(plan)
	case "metrics":
		metrics(plan)
	case "questions":
		plan.Status(questions(snapshot))
	case "address":
		return address(snapshot, plan)
	default:
		return tholepin.Permanent("there is no scenario %s", spec.Scenario)
	}
	return nil
}

func main() {}
