package tholepin

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"tholepin.dev/sdk/internal/host"
)

// Handler decides what should become of one object. If it returns an error, nothing of the plan
// is applied. An ordinary error is retried with backoff; see [Permanent] for one that is not.
type Handler[T any] func(object *T, snapshot *Snapshot, plan *Plan) error

// Controller reconciles the objects of one kind, or of each kind that matches a pattern.
type Controller[T any] struct {
	// For is the kind that it reconciles.
	For Kind[T]
	// ForPattern takes the place of For. T must fit every kind that matches, as [Object] does.
	ForPattern Pattern
	// Cache may be CacheMetadata, so that handlers get only the object's metadata.
	Cache Cache
	// Projection lists the fields of the object that the handlers read, as dotted paths. They are
	// given no others. The default is all. See [ProjectionOf].
	Projection []string
	// Labels and Annotations narrow it to the objects that match. Annotations may also be a
	// []Selector, of which one must match.
	Labels, Annotations Selector
	// Fields narrows it to the objects with these values under dotted paths.
	Fields map[string]any
	// Triggers are the changes to the object that bring a reconcile. The default is any.
	Triggers []Trigger

	// Owns are the kinds of its children.
	Owns Kinds
	// Reads are the other kinds that it looks at.
	Reads Kinds
	// Writes are the kinds that it changes without owning.
	Writes Kinds
	// Questions are what it asks the API server.
	Questions Questions
	// SpecialVerbs are the extra RBAC verbs that its writes need.
	SpecialVerbs []SpecialVerb

	// Previous asks the host to keep the object as last reconciled, for [Previous].
	Previous bool
	// FailureCondition is a condition, such as Ready, that the host sets to False on a failure.
	FailureCondition string
	// Resync is the period of a full pass. The default is none.
	Resync time.Duration

	// Reconcile handles a live object, and never sees a dying one.
	Reconcile Handler[T]
	// Cleanup, if set, puts a finalizer on each object, and handles one that is being deleted or
	// is no longer selected. It calls [Plan.Release] when it is done.
	Cleanup Handler[T]
	// Tombstone, if set, gets the last state of an object that is gone or, if there is no Cleanup,
	// no longer selected. A restart of the host can lose the call.
	Tombstone Handler[T]
}

// AnyController is a [Controller] of any type, or a [Singleton].
type AnyController interface {
	manifest() (controllerManifest, error)
	kinds() declaredKinds
	run(host.Snapshot, host.Plan) error
}

// Controllers lists a plugin's controllers.
type Controllers []AnyController

// Trigger is a sort of change to an object.
type Trigger string

// The triggers. None of them hides a deletion.
const (
	OnGeneration  Trigger = "generation"
	OnLabels      Trigger = "labels"
	OnAnnotations Trigger = "annotations"
)

type controllerManifest struct {
	For              *selection    `json:"for"`
	Owns             []kindEntry   `json:"owns,omitempty"`
	Reads            []kindEntry   `json:"reads,omitempty"`
	Writes           []kindEntry   `json:"writes,omitempty"`
	Questions        *Questions    `json:"questions"`
	SpecialVerbs     []SpecialVerb `json:"specialVerbs,omitempty"`
	Finalizer        bool          `json:"finalizer,omitempty"`
	Tombstones       bool          `json:"tombstones,omitempty"`
	Previous         bool          `json:"previous,omitempty"`
	FailureCondition string        `json:"failureCondition,omitempty"`
	Resync           string        `json:"resync,omitempty"`
}

type selection struct {
	kindOrPattern
	Cache       Cache          `json:"cache,omitempty"`
	Projection  []string       `json:"projection,omitzero"`
	Labels      any            `json:"labels"`
	Annotations any            `json:"annotations"`
	Fields      map[string]any `json:"fields,omitempty"`
	Triggers    []Trigger      `json:"triggers,omitempty"`
}

func (c Controller[T]) manifest() (controllerManifest, error) {
	if c.For != (Kind[T]{}) && c.ForPattern != (Pattern{}) {
		return controllerManifest{}, fmt.Errorf("the controller for %s also has a pattern: set only For or ForPattern", c.For.Kind)
	}
	subject := c.subject().entry().kindOrPattern
	if subject.Kind == "" {
		return controllerManifest{}, fmt.Errorf("%T has no kind: set For", c)
	}
	if c.Reconcile == nil && c.Cleanup == nil && c.Tombstone == nil {
		return controllerManifest{}, fmt.Errorf("the controller for %s has no handler: set Reconcile", subject.Kind)
	}
	return controllerManifest{
		For:              &selection{subject, c.Cache, c.Projection, selectorJSON(c.Labels), selectorJSON(c.Annotations), c.Fields, c.Triggers},
		Owns:             c.Owns.entries(),
		Reads:            c.Reads.entries(),
		Writes:           c.Writes.entries(),
		Questions:        c.Questions.declared(),
		SpecialVerbs:     c.SpecialVerbs,
		Finalizer:        c.Cleanup != nil,
		Tombstones:       c.Tombstone != nil,
		Previous:         c.Previous,
		FailureCondition: c.FailureCondition,
		Resync:           period(c.Resync),
	}, nil
}

func (c Controller[T]) subject() AnyKind {
	if c.ForPattern != (Pattern{}) {
		return c.ForPattern
	}
	return c.For
}

// period writes a duration in the largest unit that holds it whole.
func period(duration time.Duration) string {
	switch {
	case duration <= 0:
		return ""
	case duration%time.Hour == 0:
		return strconv.Itoa(int(duration/time.Hour)) + "h"
	case duration%time.Minute == 0:
		return strconv.Itoa(int(duration/time.Minute)) + "m"
	case duration%time.Second == 0:
		return strconv.Itoa(int(duration/time.Second)) + "s"
	}
	return strconv.FormatUint(milliseconds(duration), 10) + "ms"
}

func (c Controller[T]) kinds() declaredKinds {
	return declaredKinds(slices.Concat(Kinds{c.subject()}, c.Owns, c.Writes, c.Reads))
}

func (c Controller[T]) run(seen host.Snapshot, wanted host.Plan) error {
	state := State(seen.State())
	handler := c.Tombstone
	if state == Live {
		handler = c.Reconcile
	} else if state == Deleting || state == Unselected && c.Cleanup != nil {
		handler = c.Cleanup
	}
	if handler == nil {
		return nil
	}
	declared := c.kinds()
	noticed := &mistakes{[...]Kinds{c.Reads, slices.Concat(Kinds{c.subject()}, c.Writes), c.Owns}, seen}
	return handler(read[T](seen.Object()), &Snapshot{seen, declared, noticed}, &Plan{wanted, declared, noticed})
}
