package tholepin_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/corev1"
	"tholepin.dev/sdk/tholepintest"
)

type object = tholepin.Object

var everything = tholepin.Pattern{Group: "*", Kind: "*"}

func pluginWith(metrics tholepin.Metrics, controllers ...tholepin.AnyController) tholepin.Registration {
	return tholepin.Register(func(tholepin.NoConfig) (tholepin.Plugin, error) {
		return tholepin.Plugin{Metrics: metrics, Controllers: controllers}, nil
	})
}

// runAs is run for a controller that declares what the test needs.
func runAs(declared controller, snapshot tholepintest.Snapshot, body func(*tholepin.Snapshot, *tholepin.Plan)) (*tholepintest.Plan, error) {
	snapshot.Object = parent
	declared.Reconcile = func(_ *corev1.Service, snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
		body(snapshot, plan)
		return nil
	}
	return tholepintest.Reconcile(pluginOf(declared), snapshot)
}

func plain(apiVersion, kind, name string) object {
	return object{"apiVersion": apiVersion, "kind": kind, "metadata": object{"name": name}, "spec": "whole"}
}

func idle[T any](*T, *tholepin.Snapshot, *tholepin.Plan) error { return nil }

func expectManifest(t *testing.T, plugin tholepin.Registration, want string) {
	t.Helper()
	manifest, err := tholepintest.Manifest(plugin, nil)
	expect(t, err, nil)
	got, _ := json.Marshal(manifest)
	expect(t, string(got), strings.Join(strings.Fields(want), ""))
}

func TestAManifestHasOnlyTheCapabilitiesThatItDeclares(t *testing.T) {
	expectManifest(t, pluginWith(nil, controller{For: corev1.ServiceKind, Reconcile: idle[corev1.Service]}),
		`{"controllers": [{"for": {"apiVersion": "v1", "kind": "Service"}}]}`)

	expectManifest(t, pluginWith(
		tholepin.Metrics{
			tholepin.Counter{Name: "a_total", Help: "A.", Labels: []string{"kind"}},
			tholepin.Gauge{Name: "b", Help: "B."},
			tholepin.Histogram{Name: "c", Help: "C.", Buckets: []float64{0.5}},
		},
		tholepin.Controller[object]{
			ForPattern: tholepin.Pattern{Kind: "*"},
			Cache:      tholepin.CacheMetadata,
			Writes:     tholepin.Kinds{tholepin.Use{Kind: everything, Verbs: []tholepin.Verb{tholepin.VerbEvict}}},
			Questions:  tholepin.Questions{PodLogs: true},
			Reconcile:  idle[object],
		},
		tholepin.Singleton{
			SpecialVerbs: []tholepin.SpecialVerb{{Verb: "escalate", Resource: "roles"}},
			Resync:       time.Minute,
			Reconcile:    func(*tholepin.Snapshot, *tholepin.Plan) error { return nil },
		},
	), `{
		"controllers": [
			{
				"for": {"cache": "metadata", "group": "", "kind": "*"},
				"questions": {"podLogs": true},
				"writes": [{"group": "*", "kind": "*", "verbs": ["evict"]}]
			},
			{"resync": "1m", "specialVerbs": [{"resource": "roles", "verb": "escalate"}]}
		],
		"metrics": [
			{"help": "A.", "labels": ["kind"], "name": "a_total", "type": "counter"},
			{"help": "B.", "name": "b", "type": "gauge"},
			{"buckets": [0.5], "help": "C.", "name": "c", "type": "histogram"}
		]
	}`)
}

func TestAControllerThatIsUnclearRefusesTheLoad(t *testing.T) {
	for want, declared := range map[string]tholepin.AnyController{
		"set only For or ForPattern":   controller{For: corev1.ServiceKind, ForPattern: everything},
		"has no kind: set For":         controller{Reconcile: idle[corev1.Service]},
		"the Singleton has no handler": tholepin.Singleton{},
	} {
		if _, err := tholepintest.Manifest(pluginWith(nil, declared), nil); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAnObjectGoesToTheControllerThatNamesItOrElseToTheFirstPattern(t *testing.T) {
	says := func(name string) tholepin.Handler[object] {
		return func(seen *object, _ *tholepin.Snapshot, plan *tholepin.Plan) error {
			plan.Retry(name + ":" + seen.Text("spec"))
			return nil
		}
	}
	plugin := pluginWith(nil,
		tholepin.Controller[object]{ForPattern: tholepin.Pattern{Group: "*.example.com", Kind: "*"}, Cache: tholepin.CacheMetadata, Reconcile: says("suffix")},
		tholepin.Controller[object]{ForPattern: tholepin.Pattern{Kind: "Pod"}, Reconcile: says("core")},
		tholepin.Controller[object]{ForPattern: everything, Reconcile: says("any")},
		tholepin.Controller[object]{For: tholepin.Kind[object]{APIVersion: "a.example.com/v1", Kind: "Named"}, Reconcile: says("named")},
		tholepin.Singleton{Reconcile: func(_ *tholepin.Snapshot, plan *tholepin.Plan) error {
			plan.Retry("singleton")
			return nil
		}},
	)
	for want, given := range map[string]any{
		"suffix:":     plain("a.example.com/v1", "Other", "x"),
		"core:whole":  plain("v1", "Pod", "x"),
		"any:whole":   plain("badexample.com/v1", "Pod", "x"),
		"named:whole": plain("a.example.com/v1", "Named", "x"),
		"singleton":   nil,
	} {
		plan, err := tholepintest.Reconcile(plugin, tholepintest.Snapshot{Object: given})
		expect(t, err, nil)
		expect(t, plan.Retries, []string{want})
	}

	_, err := tholepintest.Reconcile(plugin, tholepintest.Snapshot{Object: plain("coordination.k8s.io/v1", "Lease", "x")})
	expect(t, fmt.Sprint(err), "tholepintest: the plugin has no controller for coordination.k8s.io/v1 Lease")
}

func TestAPatternDeclaresKindsThatAreMadeAtRunTime(t *testing.T) {
	jobs := tholepin.Kind[object]{APIVersion: "batch/v1", Kind: "Job"}
	cronJobs := tholepin.Kind[object]{APIVersion: "batch/v1", Kind: "CronJob"}
	examples := tholepin.Pattern{Group: "*.example.org", Kind: "*"}
	declared := controller{
		Owns:  tholepin.Kinds{corev1.PodKind, examples},
		Reads: tholepin.Kinds{tholepin.Use{Kind: tholepin.Pattern{Group: "batch", Kind: "*"}, Cache: tholepin.CacheMetadata}, cronJobs},
	}
	world := tholepintest.Snapshot{
		Children: []any{plain("v1", "Pod", "a"), plain("b.example.org/v1", "Gizmo", "b"), plain("a.example.org/v1", "Gadget", "c")},
		Objects:  []any{plain("batch/v1", "Job", "j"), plain("batch/v1", "CronJob", "k")},
	}

	plan, err := runAs(declared, world, func(snapshot *tholepin.Snapshot, plan *tholepin.Plan) {
		for pattern, want := range map[tholepin.Pattern]string{everything: "cba", examples: "cb", {Kind: "*"}: "a"} {
			names := ""
			for _, child := range snapshot.ChildrenMatching(pattern) {
				names += child.Name()
			}
			expect(t, names, want)
		}
		expect(t, tholepin.Get(snapshot, jobs, "j").Text("spec"), "")
		expect(t, tholepin.List(snapshot, cronJobs)[0].Text("spec"), "whole")
		plan.Prune(examples, tholepin.Foreground)
	})
	expect(t, err, nil)
	expect(t, plan.Actions, []tholepintest.Action{{Verb: "prune", Pattern: examples, Options: object{"propagation": "Foreground"}}})

	_, err = runAs(declared, world, func(snapshot *tholepin.Snapshot, _ *tholepin.Plan) { tholepin.List(snapshot, corev1.SecretKind) })
	expect(t, fmt.Sprint(err), "cannot read v1 Secret: add it to the controller's Reads")
}

func TestWritesCarryGracePeriodsAndGoOnAfterARefusal(t *testing.T) {
	refused := tholepin.FailedWrite{Ref: corev1.PodKind.Named("p").In("b"), Action: "evict", Reason: "WriteFailed", Message: "budget", Code: 429}

	plan, err := run(tholepintest.Snapshot{FailedWrites: []tholepin.FailedWrite{refused}}, func(snapshot *tholepin.Snapshot, plan *tholepin.Plan) {
		failed := snapshot.FailedWrites()
		expect(t, failed, []*tholepin.FailedWrite{&refused})
		plan.Evict(failed[0].Ref, tholepin.GracePeriodSeconds(30), tholepin.IfUnchanged)
		plan.Delete(failed[0].Ref, tholepin.GracePeriodSeconds(0))
		plan.Child(corev1.Pod{}, tholepin.ContinueOnError)
		plan.CreateWith(corev1.Pod{}, tholepin.Recreate, tholepin.ContinueOnError)
	})

	expect(t, err, nil)
	expect(t, plan.Actions[:2], []tholepintest.Action{
		{Verb: "evict", Target: refused.Ref, Options: object{"gracePeriodSeconds": int64(30), "ifUnchanged": true}},
		{Verb: "delete", Target: refused.Ref, Options: object{"gracePeriodSeconds": int64(0)}},
	})
	expect(t, plan.Actions[2].Options, object{"onError": "continue"})
	expect(t, plan.Actions[3].Options, object{"strategy": "recreate", "onError": "continue"})
}

func TestTheFakePlanShowsMeasurements(t *testing.T) {
	plan, err := run(tholepintest.Snapshot{}, func(_ *tholepin.Snapshot, plan *tholepin.Plan) {
		plan.Count(tholepin.Counter{Name: "a_total"}, map[string]string{"kind": "Pod"}, 2)
		plan.SetGauge(tholepin.Gauge{Name: "b"}, nil, 0)
		plan.Observe(tholepin.Histogram{Name: "c"}, nil, 0.25)
	})

	expect(t, err, nil)
	expect(t, plan.Measurements, []tholepintest.Measurement{
		{Name: "a_total", Labels: map[string]string{"kind": "Pod"}, Value: 2}, {Name: "b"}, {Name: "c", Value: 0.25},
	})
}

func TestTheFakeAnswersQuestions(t *testing.T) {
	expiry := time.Date(2026, time.January, 1, 1, 0, 0, 0, time.UTC)
	review := tholepin.AccessReview{User: "jo", ResourceAttributes: tholepin.ResourceAttributes{Verb: "get", Resource: "pods"}}
	world := tholepintest.Snapshot{
		Tokens: func(request tholepin.TokenRequest) *tholepin.Token {
			if request.Namespace != parent.Namespace {
				return nil
			}
			return &tholepin.Token{Token: request.Name, ExpirationTimestamp: expiry}
		},
		AccessReviews: func(asked tholepin.AccessReview) tholepin.AccessDecision {
			expect(t, asked, review)
			return tholepin.AccessDecision{Denied: true, Reason: "no"}
		},
		PodLogs: func(request tholepin.PodLogRequest) (string, bool) {
			return fmt.Sprint(request.Namespace, " ", request.TailLines), request.Name == "web"
		},
	}
	declared := controller{Questions: tholepin.Questions{Tokens: []string{"*"}, AccessReviews: true, PodLogs: true}}

	_, err := runAs(declared, world, func(snapshot *tholepin.Snapshot, _ *tholepin.Plan) {
		expect(t, snapshot.Token(tholepin.TokenRequest{Name: "robot"}), &tholepin.Token{Token: "robot", ExpirationTimestamp: expiry})
		expect(t, snapshot.Token(tholepin.TokenRequest{Name: "robot", Namespace: "b"}), nil)
		expect(t, snapshot.ReviewAccess(review), tholepin.AccessDecision{Denied: true, Reason: "no"})
		expect(t, fmt.Sprintln(snapshot.PodLog(tholepin.PodLogRequest{Name: "web"})), "a 100 true\n")
		_, exists := snapshot.PodLog(tholepin.PodLogRequest{Name: "gone"})
		expect(t, exists, false)
	})
	expect(t, err, nil)
}

func TestTheFakeRefusesAQuestionThatIsUndeclaredOrUnanswered(t *testing.T) {
	declared := controller{Questions: tholepin.Questions{Tokens: []string{"robot"}}}
	for want, ask := range map[string]func(*tholepin.Snapshot, *tholepin.Plan){
		"Snapshot.Tokens":         func(s *tholepin.Snapshot, _ *tholepin.Plan) { s.Token(tholepin.TokenRequest{Name: "robot"}) },
		"Questions.Tokens":        func(s *tholepin.Snapshot, _ *tholepin.Plan) { s.Token(tholepin.TokenRequest{Name: "admin"}) },
		"Questions.AccessReviews": func(s *tholepin.Snapshot, _ *tholepin.Plan) { s.ReviewAccess(tholepin.AccessReview{}) },
		"Questions.PodLogs":       func(s *tholepin.Snapshot, _ *tholepin.Plan) { s.PodLog(tholepin.PodLogRequest{Name: "web"}) },
	} {
		if _, err := runAs(declared, tholepintest.Snapshot{}, ask); !strings.HasSuffix(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
	}
}

func TestAnErrorNamesOnlyTheHostOfAURL(t *testing.T) {
	const url = "https://jo:secret@hooks.example.com:8443/secret?secret"
	refuse := func(request tholepin.Request) (tholepin.Response, error) {
		expect(t, [2]string{request.URL, request.Path}, [2]string{url, ""})
		return tholepin.Response{StatusCode: 403}, nil
	}
	world := tholepintest.Snapshot{Endpoints: map[string]func(tholepin.Request) (tholepin.Response, error){"api": refuse}}

	_, err := run(world, func(snapshot *tholepin.Snapshot, _ *tholepin.Plan) {
		_, err := tholepin.FetchJSON[object](snapshot, "api", tholepin.Request{URL: url})
		expect(t, fmt.Sprint(err), "api: GET hooks.example.com:8443: status 403")
	})
	expect(t, err, nil)
}
