package tholepintest

import (
	"cmp"
	"fmt"
	"slices"

	tholepin "tholepin.dev/sdk"
)

// Answer is what an admission webhook made of a request. It allows the request if it has no denials.
type Answer struct {
	Denials  []tholepin.Denial
	Warnings []string
	// Mutated is the object as the webhook's type spells it, or nil if the webhook changed nothing.
	Mutated tholepin.Object `json:"after"`
	// Log has a line such as "info: text key=value" for each record.
	Log []string
}

// Mutate calls the mutating webhook for the kind of the snapshot's Object, whatever its selectors and
// operations. The request's operation is by default an update if the snapshot has Previous, and
// else a create. On a failure the answer has only its Log.
func Mutate(plugin tholepin.Registration, snapshot Snapshot, request tholepin.AdmissionRequest) (*Answer, error) {
	return admit("mutating", plugin, snapshot, request)
}

// Validate is [Mutate] for the validating webhook.
func Validate(plugin tholepin.Registration, snapshot Snapshot, request tholepin.AdmissionRequest) (*Answer, error) {
	return admit("validating", plugin, snapshot, request)
}

func admit(webhookType string, plugin tholepin.Registration, snapshot Snapshot, request tholepin.AdmissionRequest) (answer *Answer, err error) {
	answer = &Answer{}
	seen, err := newFake(plugin, snapshot)
	if err == nil {
		err = seen.pickWebhook(webhookType)
	}
	if err != nil {
		return answer, err
	}
	if snapshot.Previous != nil {
		request.Operation = cmp.Or(request.Operation, tholepin.OperationUpdate)
	}
	request.Operation = cmp.Or(request.Operation, tholepin.OperationCreate)

	defer func() { answer.Log = seen.log }()
	defer catchRefusal(&err)
	given, failure := plugin.Admit(text(request), seen)
	if failure != nil {
		return answer, failure.Err
	}
	return parse[*Answer](given), nil
}

func (f *fake) pickWebhook(webhookType string) error {
	f.entry = slices.IndexFunc(f.manifest.Admission, func(webhook controller) bool {
		return webhook.Type == webhookType && sameKind(webhook.For, f.object)
	})
	if f.entry < 0 {
		return fmt.Errorf("tholepintest: the plugin has no %s webhook for %s", webhookType, kindName(f.object))
	}
	f.declared = f.manifest.Admission[f.entry]
	return nil
}
