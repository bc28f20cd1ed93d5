package tholepin_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/corev1"
	"tholepin.dev/sdk/k8s/metav1"
	"tholepin.dev/sdk/tholepintest"
)

type (
	controller = tholepin.Controller[corev1.Service]
	handler    = tholepin.Handler[corev1.Service]
)

var parent = corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "web"}}

func pluginOf(declared controller) tholepin.Registration {
	declared.For = corev1.ServiceKind
	return tholepin.Register(func(tholepin.NoConfig) (tholepin.Plugin, error) {
		return tholepin.Plugin{Endpoints: []string{"api"}, Controllers: tholepin.Controllers{declared}}, nil
	})
}

func run(snapshot tholepintest.Snapshot, body func(*tholepin.Snapshot, *tholepin.Plan)) (*tholepintest.Plan, error) {
	snapshot.Object = parent
	return tholepintest.Reconcile(pluginOf(controller{
		Owns:  tholepin.Kinds{corev1.PodKind},
		Reads: tholepin.Kinds{corev1.ConfigMapKind},
		Reconcile: func(_ *corev1.Service, snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
			body(snapshot, plan)
			return nil
		},
	}), snapshot)
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEachStateGoesToItsHandler(t *testing.T) {
	var called []string
	named := func(name string) handler {
		return func(*corev1.Service, *tholepin.Snapshot, *tholepin.Plan) error {
			called = append(called, name)
			return nil
		}
	}
	call := func(declared controller, states ...tholepin.State) {
		for _, state := range states {
			_, err := tholepintest.Reconcile(pluginOf(declared), tholepintest.Snapshot{Object: parent, State: state})
			expect(t, err, nil)
		}
	}

	call(controller{Reconcile: named("reconcile"), Cleanup: named("cleanup"), Tombstone: named("tombstone")},
		tholepin.Live, tholepin.Deleting, tholepin.Unselected, tholepin.Gone)
	call(controller{Tombstone: named("tombstone")}, tholepin.Live, tholepin.Unselected)

	expect(t, called, []string{"reconcile", "cleanup", "cleanup", "tombstone", "tombstone"})
}

func TestALoadIsRefusedWithTheFix(t *testing.T) {
	_, err := tholepintest.Manifest(pluginOf(controller{}), nil)
	expect(t, fmt.Sprint(err), "the controller for Service has no handler: set Reconcile")

	_, err = tholepintest.Manifest(pluginOf(controller{}), tholepin.Object{"size": 1})
	expect(t, fmt.Sprint(err), "the config does not fit the plugin: size: unknown field; none is expected")
}

func TestAWrongReadOrActionEndsTheCallAndSaysWhy(t *testing.T) {
	misfit := tholepin.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": tholepin.Object{"name": "c"}, "data": tholepin.Object{"k": 1}}
	for want, body := range map[string]func(*tholepin.Snapshot, *tholepin.Plan){
		"ConfigMap c does not fit the type corev1.ConfigMap: data.k": func(s *tholepin.Snapshot, _ *tholepin.Plan) {
			tholepin.Get(s, corev1.ConfigMapKind, "c")
		},
		"v1 Secret: add it to the controller's Reads": func(s *tholepin.Snapshot, _ *tholepin.Plan) {
			tholepin.Get(s, corev1.SecretKind, "s")
		},
		"corev1.Secret: add it to Owns or Writes": func(_ *tholepin.Snapshot, p *tholepin.Plan) { p.Child(corev1.Secret{}) },
		"needs apiVersion and kind":               func(_ *tholepin.Snapshot, p *tholepin.Plan) { p.Child(tholepin.Object{}) },
		"*corev1.Pod is nil":                      func(_ *tholepin.Snapshot, p *tholepin.Plan) { p.Keep((*corev1.Pod)(nil)) },
	} {
		plan, err := run(tholepintest.Snapshot{Objects: []any{misfit}}, func(s *tholepin.Snapshot, p *tholepin.Plan) {
			p.Prune(corev1.PodKind)
			body(s, p)
		})
		if failure, ok := errors.AsType[*tholepin.Failure](err); !ok || !failure.Permanent || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a permanent failure with %q", err, want)
		}
		expect(t, len(plan.Actions), 0)
	}
}

func TestTheFakeListsByNamespaceLabelsAndFields(t *testing.T) {
	configMap := func(namespace, name, tier string) any {
		return corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"tier": tier, name: ""}},
			Data:       map[string]string{"tier": tier},
		}
	}
	world := tholepintest.Snapshot{Objects: []any{configMap("b", "z", "db"), configMap("a", "y", "db"), configMap("a", "x", "web")}}
	notWeb := metav1.LabelSelectorRequirement{Key: "tier", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"web"}}
	for _, test := range []struct {
		want   string
		option tholepin.ListOption
	}{
		{"xyz", tholepin.AllNamespaces},
		{"z", tholepin.InNamespace("b")},
		{"y", tholepin.MatchingLabels("tier in (db, cache), !x")},
		{"x", tholepin.MatchingLabels("tier!=db,x")},
		{"x", tholepin.MatchingLabels(map[string]string{"tier": "web"})},
		{"y", tholepin.MatchingLabels(metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{notWeb}})},
		{"x", tholepin.MatchingFields{"data.tier": "web"}},
	} {
		names := ""
		_, err := run(world, func(snapshot *tholepin.Snapshot, _ *tholepin.Plan) {
			for _, found := range tholepin.List(snapshot, corev1.ConfigMapKind, test.option) {
				names += found.Name
			}
		})
		expect(t, err, nil)
		expect(t, names, test.want)
	}
}

func TestRollReplacesOneChildAtATime(t *testing.T) {
	pod := func(name, state string) corev1.Pod {
		made := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: corev1.PodSpec{Hostname: "new"}}
		if strings.Contains(state, "old") {
			made.Spec.Hostname = "old"
		}
		if strings.Contains(state, "up") {
			made.Status.Phase = corev1.PodRunning
		}
		if strings.Contains(state, "dying") {
			made.DeletionTimestamp = &metav1.Time{Time: time.Unix(1, 0)}
		}
		return made
	}
	for _, test := range []struct {
		a, b string
		kept []string
		done bool
	}{
		{"up", "up", nil, true},
		{"up", "starting", nil, false},
		{"old up", "old up", []string{"b"}, false},
		{"old up", "old", []string{"a"}, false},
		{"old", "old", []string{"b"}, false},
		{"starting", "old up", []string{"b"}, false},
		{"missing", "old up", []string{"b"}, false},
		{"up dying", "old up", []string{"b"}, false},
	} {
		children := []any{pod("b", test.b)}
		if test.a != "missing" {
			children = append(children, pod("a", test.a))
		}
		plan, err := run(tholepintest.Snapshot{Children: children}, func(snapshot *tholepin.Snapshot, plan *tholepin.Plan) {
			running := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }
			done := tholepin.Roll(snapshot, plan, []corev1.Pod{pod("a", ""), pod("b", "")}, running, tholepin.Recreate)
			expect(t, done, test.done)
		})
		expect(t, err, nil)
		expect(t, plan.Names("keep"), test.kept)
		expect(t, len(plan.Names("child")), 2-len(test.kept))
	}
}

func TestFetchJSONKeepsIntegersAndReportsARefusal(t *testing.T) {
	echo := func(request tholepin.Request) (tholepin.Response, error) {
		if request.Method == "GET" {
			return tholepin.Response{StatusCode: 403, Body: []byte("secret")}, nil
		}
		expect(t, request.Header["content-type"], []string{"application/json"})
		return tholepin.Response{Body: request.Body}, nil
	}
	world := tholepintest.Snapshot{Endpoints: map[string]func(tholepin.Request) (tholepin.Response, error){"api": echo}}
	_, err := run(world, func(snapshot *tholepin.Snapshot, _ *tholepin.Plan) {
		sent := tholepin.Object{"id": int64(1<<53 + 1)}
		got, err := tholepin.FetchJSON[tholepin.Object](snapshot, "api", tholepin.Request{Method: "POST", Path: "/x", JSON: sent})
		expect(t, err, nil)
		expect(t, got, sent)

		_, err = tholepin.FetchJSON[tholepin.Object](snapshot, "api", tholepin.Request{Path: "/x"})
		expect(t, fmt.Sprint(err), "api: GET /x: status 403")
	})
	expect(t, err, nil)
}

func TestTheFakePlanShowsWhatWasWanted(t *testing.T) {
	plan, err := run(tholepintest.Snapshot{}, func(snapshot *tholepin.Snapshot, plan *tholepin.Plan) {
		snapshot.Log().With("pod", plan.Create(corev1.Pod{}, tholepin.Recreate)).WithGroup("g").Warn("made", "why", "a b")
		plan.Condition("Ready", false, "Starting", "")
		plan.Warning("Slow", "still starting")
		plan.RequeueAfter(time.Microsecond)
		plan.RequeueAfter(time.Minute)
	})

	expect(t, err, nil)
	expect(t, plan.Actions[0].Options, tholepin.Object{"strategy": "recreate"})
	expect(t, plan.Log, []string{`warn: made pod=web-00001 g.why="a b"`})
	expect(t, plan.Conditions["Ready"], tholepintest.Condition{Type: "Ready", Status: "False", Reason: "Starting"})
	expect(t, plan.Events, []tholepintest.Event{{Type: "Warning", Reason: "Slow", Message: "still starting"}})
	expect(t, *plan.RequeueAfter, time.Millisecond)
}
