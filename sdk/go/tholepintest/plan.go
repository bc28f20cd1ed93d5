package tholepintest

import (
	"cmp"
	"fmt"
	"time"

	tholepin "tholepin.dev/sdk"
)

// Plan is what a reconcile wanted.
type Plan struct {
	// Actions are those on objects, in order.
	Actions []Action
	// Status is the last one given, or nil.
	Status tholepin.Object
	// Conditions are those that were set, by type.
	Conditions        map[string]Condition
	RemovedConditions []string
	Events            []Event
	// RequeueAfter is the shortest that was asked for, or nil.
	RequeueAfter *time.Duration
	// Retries are the reasons given to Retry.
	Retries  []string
	Released bool
	// Measurements are what it records in metrics, in order.
	Measurements []Measurement
	// Log has a line such as "info: text key=value" for each record.
	Log []string
}

// Action is one action on an object or a kind.
type Action struct {
	// Verb is child, create, keep, prune, orphan, apply, unapply, patch, delete or evict.
	Verb string
	// Target is what it is about. For prune it has no name; for create, the generated one.
	Target tholepin.Ref
	// Body is the object of child, create and apply, and the patch of patch.
	Body any
	// Options has those that are not at their default, under the contract's names.
	Options tholepin.Object
	// Pattern takes the place of Target in a prune that was given one.
	Pattern tholepin.Pattern
}

// Measurement is one call of Count, SetGauge or Observe.
type Measurement struct {
	// Name is the metric's.
	Name string
	// Labels is nil if there are none.
	Labels map[string]string
	Value  float64
}

// Condition is a condition that the plan sets. Its Status is True, False or Unknown.
type Condition struct{ Type, Status, Reason, Message string }

// Event is an event that the plan records. Its Type is Normal or Warning.
type Event struct{ Type, Reason, Message string }

// Names gives the names of the targets of one verb, in order.
func (p *Plan) Names(verb string) []string {
	var names []string
	for _, action := range p.Actions {
		if action.Verb == verb {
			names = append(names, action.Target.Name)
		}
	}
	return names
}

// Children gives the objects of a kind that the plan passed to Child or Create.
func Children[T any](plan *Plan, kind tholepin.Kind[T]) []*T {
	return bodies(plan, kind, func(verb string) bool { return verb == "child" || verb == "create" })
}

// Applied gives the objects of a kind that the plan passed to Apply.
func Applied[T any](plan *Plan, kind tholepin.Kind[T]) []*T {
	return bodies(plan, kind, func(verb string) bool { return verb == "apply" })
}

func bodies[T any](plan *Plan, kind tholepin.Kind[T], wanted func(verb string) bool) (objects []*T) {
	for _, action := range plan.Actions {
		if wanted(action.Verb) && action.Target.APIVersion == kind.APIVersion && action.Target.Kind == kind.Kind {
			objects = append(objects, parse[*T](text(action.Body)))
		}
	}
	return objects
}

// recorder fills a Plan.
type recorder struct {
	plan    *Plan
	parent  string
	created int
}

func (r *recorder) onObject(verb, objectText, options string) *Action {
	object := parse[tholepin.Object](objectText)
	target := tholepin.Ref{APIVersion: object.Text("apiVersion"), Kind: object.Text("kind"), Namespace: object.Namespace(), Name: object.Name()}
	r.plan.Actions = append(r.plan.Actions, Action{Verb: verb, Target: target, Body: object, Options: parse[tholepin.Object](options)})
	return &r.plan.Actions[len(r.plan.Actions)-1]
}

func (r *recorder) onTarget(verb, reference string, body any, options string) {
	target := parse[tholepin.Ref](reference)
	r.plan.Actions = append(r.plan.Actions, Action{Verb: verb, Target: target, Body: body, Options: parse[tholepin.Object](options)})
}

func (r *recorder) Child(object, options string)      { r.onObject("child", object, options) }
func (r *recorder) Apply(object, options string)      { r.onObject("apply", object, options) }
func (r *recorder) Keep(reference string)             { r.onTarget("keep", reference, nil, "{}") }
func (r *recorder) Orphan(reference string)           { r.onTarget("orphan", reference, nil, "{}") }
func (r *recorder) Unapply(reference, options string) { r.onTarget("unapply", reference, nil, options) }
func (r *recorder) Delete(reference, options string)  { r.onTarget("delete", reference, nil, options) }
func (r *recorder) Evict(reference, options string)   { r.onTarget("evict", reference, nil, options) }
func (r *recorder) Status(value string)               { r.plan.Status = parse[tholepin.Object](value) }
func (r *recorder) Retry(reason string)               { r.plan.Retries = append(r.plan.Retries, reason) }
func (r *recorder) Release()                          { r.plan.Released = true }

func (r *recorder) Create(object, options string) string {
	action := r.onObject("create", object, options)
	prefix := cmp.Or(action.Body.(tholepin.Object).Text("metadata", "generateName"), r.parent+"-")
	r.created++
	action.Target.Name = fmt.Sprintf("%s%05d", prefix, r.created)
	return action.Target.Name
}

func (r *recorder) Prune(kind, options string) {
	if !isPattern(parse[tholepin.Object](kind)) {
		r.onTarget("prune", kind, nil, options)
		return
	}
	pattern := parse[tholepin.Pattern](kind)
	r.plan.Actions = append(r.plan.Actions, Action{Verb: "prune", Pattern: pattern, Options: parse[tholepin.Object](options)})
}

func (r *recorder) Count(name, labels string, value float64)    { r.measure(name, labels, value) }
func (r *recorder) SetGauge(name, labels string, value float64) { r.measure(name, labels, value) }
func (r *recorder) Observe(name, labels string, value float64)  { r.measure(name, labels, value) }

func (r *recorder) measure(name, labels string, value float64) {
	measurement := Measurement{Name: name, Value: value}
	if labels != "{}" {
		measurement.Labels = parse[map[string]string](labels)
	}
	r.plan.Measurements = append(r.plan.Measurements, measurement)
}

func (r *recorder) Patch(reference, patch, options string) {
	r.onTarget("patch", reference, parse[any](patch), options)
}

func (r *recorder) Condition(text string) {
	condition := parse[Condition](text)
	r.plan.Conditions[condition.Type] = condition
}

func (r *recorder) RemoveCondition(conditionType string) {
	delete(r.plan.Conditions, conditionType)
	r.plan.RemovedConditions = append(r.plan.RemovedConditions, conditionType)
}

func (r *recorder) Event(text string) {
	event := parse[Event](text)
	event.Type = cmp.Or(event.Type, "Normal")
	r.plan.Events = append(r.plan.Events, event)
}

func (r *recorder) RequeueAfter(milliseconds uint64) {
	if delay := time.Duration(milliseconds) * time.Millisecond; r.plan.RequeueAfter == nil || delay < *r.plan.RequeueAfter {
		r.plan.RequeueAfter = &delay
	}
}
