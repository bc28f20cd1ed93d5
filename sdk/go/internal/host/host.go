// Package host is the plugin contract in Go's terms, with objects as JSON text.
// The sandbox implements it in a compiled plugin, and package tholepintest does in a native test.
package host

import "time"

// Level says how much a log line matters.
type Level uint32

// The levels, in the contract's order.
const (
	Debug Level = iota
	Info
	Warn
	Error
)

// Response is an HTTP reply.
type Response struct {
	Status  int
	Headers [][2]string
	Body    []byte
}

// Snapshot is all that one reconcile can observe. A read that the host refuses does not return.
type Snapshot interface {
	Controller() int
	Object() string
	State() string
	Previous() (string, bool)
	Config() string
	Children(kind string) []string
	Outdated(wanted, options string) bool
	Get(reference, options string) (string, bool)
	List(kind, options string) []string
	LastFailure() (string, bool)
	Fetch(endpoint, request string, body []byte) (Response, error)
	FailedWrites() []string
	Token(request string) (string, bool)
	ReviewAccess(request string) string
	PodLog(request string) (string, bool)
	Now() time.Time
	Random(length int) []byte
	Log(level Level, message string)
}

// Plan takes the actions of one reconcile, in order.
type Plan interface {
	Child(object, options string)
	Create(object, options string) string
	Keep(reference string)
	Prune(kind, options string)
	Orphan(reference string)
	Apply(object, options string)
	Unapply(reference, options string)
	Patch(reference, patch, options string)
	Delete(reference, options string)
	Status(value string)
	Condition(condition string)
	RemoveCondition(conditionType string)
	Event(event string)
	RequeueAfter(milliseconds uint64)
	Retry(reason string)
	Release()
	Evict(reference, options string)
	Count(name, labels string, value float64)
	SetGauge(name, labels string, value float64)
	Observe(name, labels string, value float64)
}

// Failure is why a reconcile gave no plan, or an admission webhook no answer.
type Failure struct {
	Err     error
	Options string
}

// Guest is the plugin's side of the contract.
type Guest struct {
	Describe  func(config string) (manifest string, err error)
	Reconcile func(Snapshot, Plan) *Failure
	Admit     func(request string, seen Snapshot) (answer string, failure *Failure)
	// Route is set only for controllers in direct mode.
	Route func(changes string, seen Snapshot) (answer string, failure *Failure)
	// Convert replaces each of objects with its converted form.
	Convert func(entry int, config string, objects []string) error
	// Complete gives a value as a JSON object with apiVersion and kind. Only the fake host needs it.
	Complete func(config string, object any) (map[string]any, error)
}

// Registered is the plugin that this module exports, once its author has registered it.
var Registered *Guest
