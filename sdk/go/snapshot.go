package tholepin

import (
	"log/slog"
	"time"

	"tholepin.dev/sdk/internal/codec"
	"tholepin.dev/sdk/internal/host"
)

// Snapshot is the world as one reconcile sees it. Whatever is read from it, an absence included,
// brings another reconcile when it changes.
//
// The reads that give typed objects are functions: [Child], [Children], [Get], [GetLive], [List],
// [Previous] and [Config].
type Snapshot struct {
	host     host.Snapshot
	kinds    declaredKinds
	mistakes *mistakes
}

// State says where the reconciled object is in its life.
type State string

// The states.
const (
	Live       State = "live"
	Deleting   State = "deleting"
	Unselected State = "unselected"
	Gone       State = "gone"
)

// State says where the reconciled object is in its life.
func (s *Snapshot) State() State { return State(s.host.State()) }

// Previous gives the object as the last successful reconcile saw it, if the controller sets
// Previous. It is nil for a new object and after a restart of the host. In an admission webhook, it
// gives the stored object of an update.
func Previous[T any](snapshot *Snapshot) *T { return readOption[T](snapshot.host.Previous()) }

// Config gives the operator's config.
func Config[C any](snapshot *Snapshot) C {
	var config C
	if err := (codec.Decoder{}).Unmarshal(snapshot.host.Config(), &config); err != nil {
		panic(ended{Permanent("the config does not fit the type %T: %w", config, err)})
	}
	return config
}

// Children gives the object's children of a kind under Owns, terminating ones included, ordered by
// namespace and name.
func Children[T any](snapshot *Snapshot, kind Kind[T]) []*T {
	snapshot.mistakes.note(toOwn, kindName(kind))
	return readAll[T](snapshot.host.Children(write(kind)))
}

// ChildrenMatching gives the object's children of every kind that matches, ordered by kind first.
func (s *Snapshot) ChildrenMatching(pattern Pattern) []*Object {
	return readAll[Object](s.host.Children(write(pattern)))
}

// Child gives the object's child of this kind and name, or nil. Give a namespace only to tell
// apart children of one name in several.
func Child[T any](snapshot *Snapshot, kind Kind[T], name string, namespace ...InNamespace) *T {
	snapshot.mistakes.note(toOwn, kindName(kind))
	wanted := in(kind.Named(name), namespace)
	for _, text := range snapshot.host.Children(write(kind)) {
		// Only the child that is asked for has to fit T.
		child := *read[Object](text)
		if child.Name() == name && (wanted.Namespace == "" || child.Namespace() == wanted.Namespace) {
			return readTree[T](map[string]any(child))
		}
	}
	return nil
}

// Outdated says whether the child that wanted names exists, and [Plan.Child] would change or
// recreate it.
func (s *Snapshot) Outdated(wanted any, options ...ChildOption) bool {
	return s.host.Outdated(s.kinds.objectText(wanted), optionsText(options))
}

// Get gives one object of a declared kind from the host's cache, or nil if it does not exist.
func Get[T any](snapshot *Snapshot, kind Kind[T], name string, namespace ...InNamespace) *T {
	snapshot.mistakes.note(toRead, kindName(kind))
	return readOption[T](snapshot.host.Get(write(in(kind.Named(name), namespace)), "{}"))
}

// GetLive is [Get], but asks the API server.
func GetLive[T any](snapshot *Snapshot, kind Kind[T], name string, namespace ...InNamespace) *T {
	snapshot.mistakes.note(toRead, kindName(kind))
	return readOption[T](snapshot.host.Get(write(in(kind.Named(name), namespace)), `{"live":true}`))
}

func in(reference Ref, namespaces []InNamespace) Ref {
	for _, namespace := range namespaces {
		reference.Namespace = string(namespace)
	}
	return reference
}

// List gives objects of a declared kind, ordered by namespace and name. By default it looks in the
// reconciled object's namespace, or in all if that has none.
func List[T any](snapshot *Snapshot, kind Kind[T], options ...ListOption) []*T {
	snapshot.mistakes.note(toRead, kindName(kind))
	return readAll[T](snapshot.host.List(write(kind), optionsText(options)))
}

// LastFailure says why a reconcile failed.
type LastFailure struct {
	Reason    string `json:"reason"`
	Message   string `json:"message"`
	Permanent bool   `json:"permanent"`
	// Attempts counts the failures in a row.
	Attempts int `json:"attempts"`
	// Code is the HTTP status, if the API server refused a write.
	Code int `json:"code,omitempty"`
}

// LastFailure says why the last reconcile of this object failed. It is nil if that did not.
func (s *Snapshot) LastFailure() *LastFailure { return readOption[LastFailure](s.host.LastFailure()) }

// FailedWrite is a write of the object's last plan that failed.
type FailedWrite struct {
	// Ref names what was to be written.
	Ref
	// Action is the contract's name for the write, such as child or evict.
	Action  string `json:"action"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Code is the HTTP status, if the API server refused it.
	Code int `json:"code,omitempty"`
}

// FailedWrites gives each write of this object's last plan that failed. A change of the list brings
// another reconcile. It is empty after a restart of the host.
func (s *Snapshot) FailedWrites() []*FailedWrite { return readAll[FailedWrite](s.host.FailedWrites()) }

// Now gives the time of this call, which stands still. In the sandbox, time.Now gives the same.
func (s *Snapshot) Now() time.Time { return s.host.Now() }

// Random gives cryptographically strong bytes, from a seed that is new for each call.
func (s *Snapshot) Random(length int) []byte { return s.host.Random(length) }

// Log gives a logger that writes to the host's log, which adds the plugin's name and the object's.
// In the sandbox, the default logger of log/slog does the same.
func (s *Snapshot) Log() *slog.Logger { return host.NewLogger(s.host.Log) }
