package tholepin

import (
	"fmt"
	"reflect"
	"slices"

	"tholepin.dev/sdk/internal/codec"
	"tholepin.dev/sdk/internal/host"
)

// AdmissionHandler judges one request to the API server, which it allows unless it calls
// [AdmissionRequest.Deny] or [AdmissionRequest.DenyField]. An error is no denial: it fails the
// webhook, and the failure policy applies.
//
// The object is the one that would be stored or deleted. Its name may be empty if it has a
// generateName. From the snapshot, [Previous] gives the stored object of an update, and [Get] and
// [List] read the kinds under Reads. It has no children, endpoints or questions.
type AdmissionHandler[T any] func(object *T, snapshot *Snapshot, request *AdmissionRequest) error

// MutatingWebhook changes the objects of one kind before they are stored.
type MutatingWebhook[T any] struct {
	// For is the kind that it changes.
	For Kind[T]
	// Labels and NamespaceSelector narrow it by the labels of the object and of its namespace.
	Labels, NamespaceSelector Selector
	// Operations are by default OperationCreate and OperationUpdate. It cannot have OperationDelete.
	Operations []Operation
	// Subresources are those whose writes it gets too.
	Subresources []Subresource
	// Reads are the kinds that it looks at. None may be a [Pattern].
	Reads Kinds

	// Mutate changes the object in place. The host patches only what changed, so a field that T
	// lacks survives. It may run twice on one request, and must change nothing the second time.
	Mutate AdmissionHandler[T]
}

// ValidatingWebhook allows or denies writes to the objects of one kind, after all mutations.
type ValidatingWebhook[T any] struct {
	// For is the kind that it judges.
	For Kind[T]
	// Labels and NamespaceSelector narrow it by the labels of the object and of its namespace.
	Labels, NamespaceSelector Selector
	// Operations are by default OperationCreate and OperationUpdate.
	Operations []Operation
	// Subresources are those whose writes it gets too.
	Subresources []Subresource
	// Reads are the kinds that it looks at. None may be a [Pattern].
	Reads Kinds

	// Validate judges the object. A change that it makes to it has no effect.
	Validate AdmissionHandler[T]
}

// AnyWebhook is a [MutatingWebhook] or a [ValidatingWebhook] of any type.
type AnyWebhook interface {
	manifest() (admissionManifest, error)
	kinds() declaredKinds
	admit(seen host.Snapshot, request *AdmissionRequest) (answer Object, err error)
}

// Webhooks lists a plugin's admission webhooks.
type Webhooks []AnyWebhook

type admissionManifest struct {
	Type              string        `json:"type"`
	For               selection     `json:"for"`
	Operations        []Operation   `json:"operations,omitempty"`
	Subresources      []Subresource `json:"subresources,omitempty"`
	NamespaceSelector any           `json:"namespaceSelector"`
	Reads             []kindEntry   `json:"reads,omitempty"`
}

func (w MutatingWebhook[T]) manifest() (admissionManifest, error) {
	return admissionManifest{
		Type:              "mutating",
		For:               selection{kindOrPattern: w.For.entry().kindOrPattern, Labels: selectorJSON(w.Labels)},
		Operations:        w.Operations,
		Subresources:      w.Subresources,
		NamespaceSelector: selectorJSON(w.NamespaceSelector),
		Reads:             w.Reads.entries(),
	}, checkWebhook(w, w.For, w.Mutate, "Mutate")
}

func (w ValidatingWebhook[T]) manifest() (admissionManifest, error) {
	return admissionManifest{
		Type:              "validating",
		For:               selection{kindOrPattern: w.For.entry().kindOrPattern, Labels: selectorJSON(w.Labels)},
		Operations:        w.Operations,
		Subresources:      w.Subresources,
		NamespaceSelector: selectorJSON(w.NamespaceSelector),
		Reads:             w.Reads.entries(),
	}, checkWebhook(w, w.For, w.Validate, "Validate")
}

func checkWebhook[T any](webhook AnyWebhook, kind Kind[T], handler AdmissionHandler[T], handlerField string) error {
	if kind.Kind == "" {
		return fmt.Errorf("%T has no kind: set For", webhook)
	}
	if handler == nil {
		return fmt.Errorf("the webhook for %s has no handler: set %s", kind.Kind, handlerField)
	}
	return nil
}

func (w MutatingWebhook[T]) kinds() declaredKinds {
	return declaredKinds(slices.Concat(Kinds{w.For}, w.Reads))
}

func (w ValidatingWebhook[T]) kinds() declaredKinds {
	return declaredKinds(slices.Concat(Kinds{w.For}, w.Reads))
}

func (w MutatingWebhook[T]) admit(seen host.Snapshot, request *AdmissionRequest) (Object, error) {
	object := read[T](seen.Object())
	before, err := members(object)
	if err != nil {
		return nil, err
	}
	if err := w.Mutate(object, &Snapshot{host: seen, kinds: w.kinds()}, request); err != nil {
		return nil, err
	}
	after, err := members(object)
	if err != nil {
		return nil, err
	}
	answer := request.answer()
	if !reflect.DeepEqual(before, after) {
		answer["before"], answer["after"] = before, after
	}
	return answer, nil
}

func (w ValidatingWebhook[T]) admit(seen host.Snapshot, request *AdmissionRequest) (Object, error) {
	if err := w.Validate(read[T](seen.Object()), &Snapshot{host: seen, kinds: w.kinds()}, request); err != nil {
		return nil, err
	}
	return request.answer(), nil
}

// admit calls the webhook that the snapshot names, and gives the contract's answer.
func (w Webhooks) admit(request string, seen host.Snapshot) (string, error) {
	answer, err := w[seen.Controller()].admit(seen, read[AdmissionRequest](request))
	if err != nil {
		return "", err
	}
	return codec.Print(answer)
}
