package tholepin

import (
	"time"

	"tholepin.dev/sdk/internal/host"
)

// Plan is what a reconcile wants. Nothing happens until the handler has returned and the host has
// checked all of it. An action that is left out changes nothing.
//
// An object is a struct of a declared kind, a pointer to one, or an [Object]. A struct needs no
// apiVersion or kind. A target is a [Ref] or an object.
type Plan struct {
	host     host.Plan
	kinds    declaredKinds
	mistakes *mistakes
}

func (p *Plan) objectText(used usage, value any) string {
	object := p.kinds.object(value)
	p.mistakes.note(used, kindName{object.Text("apiVersion"), object.Text("kind")})
	return printTree(object)
}

func (p *Plan) referenceText(used usage, target any) string {
	reference := p.kinds.reference(target)
	p.mistakes.note(used, kindName{reference.APIVersion, reference.Kind})
	return write(reference)
}

// Child says that this child exists and looks so.
func (p *Plan) Child(object any, options ...ChildOption) {
	p.host.Child(p.objectText(toOwn, object), optionsText(options))
}

// Create makes a new child under a generated name, which it returns. The name starts with
// metadata.generateName, or else with the reconciled object's name and a dash.
func (p *Plan) Create(object any, strategy ...Strategy) string {
	return p.host.Create(p.objectText(toOwn, object), optionsText(strategy))
}

// CreateWith is [Plan.Create] that takes [ContinueOnError] too.
func (p *Plan) CreateWith(object any, options ...CreateOption) string {
	return p.host.Create(p.objectText(toOwn, object), optionsText(options))
}

// Keep spares a child from [Plan.Prune], unchanged.
func (p *Plan) Keep(target any) { p.host.Keep(p.referenceText(toOwn, target)) }

// Prune deletes the children of this kind, or of every kind that matches a [Pattern], that the plan
// neither names nor keeps.
func (p *Plan) Prune(kind AnyKind, propagation ...Propagation) {
	entry := kind.entry()
	p.mistakes.note(toOwn, kindName{entry.APIVersion, entry.Kind})
	p.host.Prune(write(entry.kindOrPattern), optionsText(propagation))
}

// Orphan says that a child is no longer this object's, and stays.
func (p *Plan) Orphan(target any) { p.host.Orphan(p.referenceText(toOwn, target)) }

// Apply sets these fields on the reconciled object, a child, or an object of a kind under Writes.
// A field that an earlier Apply set and this one leaves out is removed.
func (p *Plan) Apply(object any, options ...ApplyOption) {
	p.host.Apply(p.objectText(toWrite, object), optionsText(options))
}

// Unapply removes the fields that [Plan.Apply] set on the target.
func (p *Plan) Unapply(target any, options ...UnapplyOption) {
	p.host.Unapply(p.referenceText(toWrite, target), optionsText(options))
}

// Patch patches the target, if it exists. A nil in a map is sent as null.
func (p *Plan) Patch(target, patch any, options ...PatchOption) {
	p.host.Patch(p.referenceText(toWrite, target), write(patch), optionsText(options))
}

// Delete deletes the target, if it exists.
func (p *Plan) Delete(target any, options ...DeleteOption) {
	p.host.Delete(p.referenceText(toWrite, target), optionsText(options))
}

// Evict evicts a pod, if it exists. If a disruption budget refuses, the object is reconciled again
// within 5 s. With [ContinueOnError], that refusal does not fail the reconcile, and the next
// [Snapshot.FailedWrites] lists it with the code 429.
func (p *Plan) Evict(target any, options ...EvictOption) {
	p.host.Evict(p.referenceText(toWrite, target), optionsText(options))
}

// Status gives the status fields that this plugin sets. Those that it set before and now leaves
// out are removed. Conditions are kept apart, and the host fills observedGeneration.
func (p *Plan) Status(value any) { p.host.Status(write(value)) }

// Condition sets a condition to True or False, until it is set again or removed. The reason and
// the message may be empty.
func (p *Plan) Condition(conditionType string, holds bool, reason, message string) {
	status := "False"
	if holds {
		status = "True"
	}
	p.host.Condition(write(condition{conditionType, status, reason, message}))
}

// UnknownCondition sets a condition to Unknown.
func (p *Plan) UnknownCondition(conditionType, reason, message string) {
	p.host.Condition(write(condition{conditionType, "Unknown", reason, message}))
}

// RemoveCondition removes a condition that this plugin set.
func (p *Plan) RemoveCondition(conditionType string) { p.host.RemoveCondition(conditionType) }

// Event records a Normal Event on the object once the plan is applied. Repeats are counted.
func (p *Plan) Event(reason, message string) {
	p.host.Event(write(Object{"reason": reason, "message": message}))
}

// Warning is [Plan.Event] for an Event of the type Warning.
func (p *Plan) Warning(reason, message string) {
	p.host.Event(write(Object{"type": "Warning", "reason": reason, "message": message}))
}

// RequeueAfter reconciles the object again after this long, at the latest.
func (p *Plan) RequeueAfter(delay time.Duration) { p.host.RequeueAfter(milliseconds(delay)) }

// Retry applies the plan, then reconciles the object again with backoff.
func (p *Plan) Retry(reason string) { p.host.Retry(reason) }

// Release says that clean-up is done. The host removes the finalizer after all other writes.
func (p *Plan) Release() { p.host.Release() }

type condition struct {
	Type    string `json:"type"`
	Status  string `json:"status"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}
