package tholepin_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/internal/codec"
	"tholepin.dev/sdk/internal/host"
	"tholepin.dev/sdk/k8s/corev1"
	"tholepin.dev/sdk/k8s/metav1"
	"tholepin.dev/sdk/tholepintest"
)

type request = tholepin.AdmissionRequest

type lampV1 struct {
	metav1.ObjectMeta `json:"metadata"`
	Watts             int64 `json:"watts"`
}

type lampV2 struct {
	metav1.ObjectMeta `json:"metadata"`
	Milliwatts        int64 `json:"milliwatts"`
}

var (
	lampV1Kind = tholepin.Kind[lampV1]{APIVersion: "example.com/v1", Kind: "Lamp"}
	lampV2Kind = tholepin.Kind[lampV2]{APIVersion: "example.com/v2", Kind: "Lamp"}
	lamp       = lampV1{metav1.ObjectMeta{Namespace: "a", Name: "desk", Labels: map[string]string{"room": "study"}}, 40}
)

func registered(plugin tholepin.Plugin) tholepin.Registration {
	return tholepin.Register(func(tholepin.NoConfig) (tholepin.Plugin, error) { return plugin, nil })
}

func mutating[T any](kind tholepin.Kind[T], mutate func(*T)) tholepin.Registration {
	return registered(tholepin.Plugin{Admission: tholepin.Webhooks{tholepin.MutatingWebhook[T]{
		For: kind,
		Mutate: func(object *T, _ *tholepin.Snapshot, _ *request) error {
			mutate(object)
			return nil
		},
	}}})
}

func validating(validate tholepin.AdmissionHandler[lampV1]) tholepin.Registration {
	return registered(tholepin.Plugin{Endpoints: []string{"api"}, Admission: tholepin.Webhooks{
		tholepin.MutatingWebhook[lampV1]{For: lampV1Kind, Mutate: func(*lampV1, *tholepin.Snapshot, *request) error {
			return errors.New("the wrong webhook was called")
		}},
		tholepin.ValidatingWebhook[lampV1]{For: lampV1Kind, Reads: tholepin.Kinds{corev1.ConfigMapKind}, Validate: validate},
	}})
}

func converting[To any](kind tholepin.Kind[To], convert func(*lampV1, *To) error) tholepin.Registration {
	return registered(tholepin.Plugin{Conversions: tholepin.Conversions{
		tholepin.Conversion[lampV1, To]{From: lampV1Kind, To: kind, Convert: convert},
	}})
}

// onlyObject is a snapshot for a test that looks at the contract's own text.
type onlyObject struct {
	host.Snapshot
	text string
}

func (onlyObject) Controller() int  { return 0 }
func (onlyObject) Config() string   { return "{}" }
func (o onlyObject) Object() string { return o.text }

func TestOnlyAPluginWithWebhooksDeclaresThem(t *testing.T) {
	for want, plugin := range map[string]tholepin.Registration{
		`{"controllers":[]}`: registered(tholepin.Plugin{}),
		`{"admission":[{"for":{"apiVersion":"example.com/v1","kind":"Lamp"},"type":"mutating"}],"controllers":[]}`: mutating(lampV1Kind, nil),
		`{"controllers":[],"conversions":[{"from":"example.com/v1","kind":"Lamp","to":"example.com/v2"}]}`: converting(lampV2Kind,
			func(*lampV1, *lampV2) error { return nil }),
	} {
		manifest, err := plugin.Describe("{}")
		expect(t, err, nil)
		expect(t, manifest, want)
	}
}

func TestAnIncompleteWebhookRefusesTheLoadWithTheFix(t *testing.T) {
	for want, plugin := range map[string]tholepin.Plugin{
		"has no kind: set For":              {Admission: tholepin.Webhooks{tholepin.MutatingWebhook[lampV1]{}}},
		"Lamp has no handler: set Mutate":   {Admission: tholepin.Webhooks{tholepin.MutatingWebhook[lampV1]{For: lampV1Kind}}},
		"Lamp has no handler: set Validate": {Admission: tholepin.Webhooks{tholepin.ValidatingWebhook[lampV1]{For: lampV1Kind}}},
		"lacks a kind: set From and To":     {Conversions: tholepin.Conversions{tholepin.Conversion[lampV1, lampV2]{From: lampV1Kind}}},
		"has no function: set Convert":      {Conversions: tholepin.Conversions{tholepin.Conversion[lampV1, lampV2]{From: lampV1Kind, To: lampV2Kind}}},
		"versions of one kind":              {Conversions: tholepin.Conversions{tholepin.Conversion[lampV1, corev1.Pod]{From: lampV1Kind, To: corev1.PodKind}}},
	} {
		if _, err := tholepintest.Manifest(registered(plugin), nil); !strings.HasSuffix(fmt.Sprint(err), want) {
			t.Errorf("got %v, want an error that ends in %q", err, want)
		}
	}
}

func TestAMutationSendsTheObjectAsItsTypeSpellsItOrNothing(t *testing.T) {
	stored := onlyObject{text: `{"metadata":{"name":"desk"},"colour":"red"}`}
	for want, mutate := range map[string]func(*lampV1){
		`{}`: func(lamp *lampV1) { lamp.Name = "desk" },
		`{"after":{"metadata":{"name":"desk"},"watts":60},"before":{"metadata":{"name":"desk"},"watts":0}}`: func(lamp *lampV1) { lamp.Watts = 60 },
	} {
		answer, failure := mutating(lampV1Kind, mutate).Admit(`{"operation":"CREATE","fromALaterHost":1}`, stored)
		expect(t, failure, nil)
		expect(t, answer, want)
	}
}

func TestAChangeDeepInPlainJSONIsAMutation(t *testing.T) {
	plugin := mutating(tholepin.Kind[tholepin.Object](lampV1Kind), func(lamp *tholepin.Object) {
		lamp.Lookup("metadata", "labels").(map[string]any)["room"] = "hall"
	})
	object := tholepin.Object{"apiVersion": "example.com/v1", "kind": "Lamp", "metadata": lamp.ObjectMeta}

	answer, err := tholepintest.Mutate(plugin, tholepintest.Snapshot{Object: object}, request{})

	expect(t, err, nil)
	expect(t, answer.Mutated.Text("metadata", "labels", "room"), "hall")
}

func TestAValidationSeesTheRequestAndGivesEveryDenial(t *testing.T) {
	limits := corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "limits"}, Data: map[string]string{"watts": "25"}}
	plugin := validating(func(lamp *lampV1, snapshot *tholepin.Snapshot, request *request) error {
		request.Warn(fmt.Sprint(request.Operation, " ", request.User.Extra, " ", tholepin.Previous[lampV1](snapshot).Watts))
		request.DenyField("watts", "is over "+tholepin.Get(snapshot, corev1.ConfigMapKind, "limits").Data["watts"])
		request.Deny("not today")
		snapshot.Log().Info("judged")
		lamp.Watts = 0
		return nil
	})

	answer, err := tholepintest.Validate(plugin,
		tholepintest.Snapshot{Object: lamp, Previous: lampV1{Watts: 10}, Objects: []any{limits}},
		request{User: tholepin.UserInfo{Extra: map[string][]string{"scope": {"all"}}}})

	expect(t, err, nil)
	expect(t, *answer, tholepintest.Answer{
		Denials:  []tholepin.Denial{{Field: "watts", Message: "is over 25"}, {Message: "not today"}},
		Warnings: []string{"UPDATE map[scope:[all]] 10"},
		Log:      []string{"info: judged"},
	})
}

func TestAnErrorOrAWrongReadInAWebhookIsAFailureAndNoDenial(t *testing.T) {
	for want, body := range map[string]func(*tholepin.Snapshot){
		"it broke": func(*tholepin.Snapshot) {},
		"cannot read example.com/v1 Lamp: add it to the webhook's Reads": func(s *tholepin.Snapshot) { tholepin.List(s, lampV1Kind) },
		"a webhook cannot call an endpoint: do that in a controller":     func(s *tholepin.Snapshot) { _, _ = s.Fetch("api", tholepin.Request{Path: "/"}) },
	} {
		answer, err := tholepintest.Validate(validating(func(_ *lampV1, snapshot *tholepin.Snapshot, request *request) error {
			request.Deny("not today")
			body(snapshot)
			return errors.New("it broke")
		}), tholepintest.Snapshot{Object: lamp}, request{})

		expect(t, fmt.Sprint(err), want)
		expect(t, *answer, tholepintest.Answer{})
	}
}

func TestAConversionStartsWithACopyOfTheMetadata(t *testing.T) {
	plugin := converting(lampV2Kind, func(from *lampV1, to *lampV2) error {
		to.Milliwatts = from.Watts * 1000
		delete(to.Labels, "room")
		to.Annotations = map[string]string{"room": from.Labels["room"]}
		to.Name = "ignored"
		return nil
	})

	converted, err := tholepintest.Convert(plugin, nil, lamp, lampV2Kind)

	expect(t, err, nil)
	expect(t, *converted, lampV2{metav1.ObjectMeta{Namespace: "a", Name: "desk", Labels: map[string]string{}, Annotations: map[string]string{"room": "study"}}, 40_000})
}

func TestAConversionKeepsTheOrderAndSendsNoUnchangedMetadata(t *testing.T) {
	type nameOnly struct {
		Metadata struct {
			Name string `json:"name"`
		} `json:"metadata"`
		Text string `json:"text"`
	}
	plugin := converting(tholepin.Kind[nameOnly](lampV2Kind), func(from *lampV1, to *nameOnly) error {
		to.Text = fmt.Sprint(to.Metadata.Name, from.Watts)
		return nil
	})
	first, err := codec.Marshal(lamp)
	expect(t, err, nil)
	objects := []string{first, `{"metadata":{"name":"floor"},"watts":9}`}

	expect(t, plugin.Convert(0, "{}", objects), nil)

	expect(t, objects, []string{`{"text":"desk40"}`, `{"text":"floor9"}`})
}

func TestAFailedConversionNamesTheObject(t *testing.T) {
	plugin := converting(lampV2Kind, func(*lampV1, *lampV2) error { return errors.New("it is too bright") })
	misfit := tholepin.Object{"apiVersion": "example.com/v1", "kind": "Lamp", "metadata": lamp.ObjectMeta, "watts": "many"}

	_, err := tholepintest.Convert(plugin, nil, lamp, lampV2Kind)
	expect(t, fmt.Sprint(err), "Lamp a/desk: it is too bright")

	_, err = tholepintest.Convert(plugin, nil, misfit, lampV2Kind)
	expect(t, strings.HasPrefix(fmt.Sprint(err), "Lamp a/desk: it does not fit the type tholepin_test.lampV1: watts"), true)
}
