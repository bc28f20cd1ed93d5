package tholepin

import (
	"errors"
	"slices"
	"time"

	"tholepin.dev/sdk/internal/host"
)

// Singleton is a controller with no object. It runs when the plugin loads, on its timers, and when
// something that it read changes.
//
// It names a namespace in every read and write of a namespaced kind. It has no status or conditions,
// and its events go to the log.
type Singleton struct {
	// Owns are the kinds of its children. None may be a [Pattern].
	Owns Kinds
	// Reads are the other kinds that it looks at.
	Reads Kinds
	// Writes are the kinds that it changes without owning.
	Writes Kinds
	// Questions are what it asks the API server.
	Questions Questions
	// SpecialVerbs are the extra RBAC verbs that its writes need.
	SpecialVerbs []SpecialVerb
	// Resync is the period of a reconcile that nothing else brings. The default is none.
	Resync time.Duration

	// Reconcile is as a [Handler], without the object.
	Reconcile func(snapshot *Snapshot, plan *Plan) error
}

func (s Singleton) manifest() (controllerManifest, error) {
	if s.Reconcile == nil {
		return controllerManifest{}, errors.New("the Singleton has no handler: set Reconcile")
	}
	return controllerManifest{
		Owns:         s.Owns.entries(),
		Reads:        s.Reads.entries(),
		Writes:       s.Writes.entries(),
		Questions:    s.Questions.declared(),
		SpecialVerbs: s.SpecialVerbs,
		Resync:       period(s.Resync),
	}, nil
}

func (s Singleton) kinds() declaredKinds {
	return declaredKinds(slices.Concat(s.Owns, s.Writes, s.Reads))
}

func (s Singleton) run(seen host.Snapshot, wanted host.Plan) error {
	declared := s.kinds()
	noticed := &mistakes{[...]Kinds{s.Reads, s.Writes, s.Owns}, seen}
	return s.Reconcile(&Snapshot{seen, declared, noticed}, &Plan{wanted, declared, noticed})
}
