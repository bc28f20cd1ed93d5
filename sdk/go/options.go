package tholepin

// Each action takes its own interface, so that the compiler refuses an option that does not apply.
type (
	// ChildOption is a [Strategy], [Adopt] or [ContinueOnError].
	ChildOption interface {
		option
		forChild()
	}
	// CreateOption is a [Strategy] or [ContinueOnError].
	CreateOption interface {
		option
		forCreate()
	}
	// ApplyOption is a [Subresource], [IfUnchanged], [SkipIfAbsent] or [ContinueOnError].
	ApplyOption interface {
		option
		forApply()
	}
	// UnapplyOption is a [Subresource], [IfUnchanged] or [ContinueOnError].
	UnapplyOption interface {
		option
		forUnapply()
	}
	// PatchOption is a [PatchType], a [Subresource], [IfUnchanged] or [ContinueOnError].
	PatchOption interface {
		option
		forPatch()
	}
	// DeleteOption is a [Propagation], [GracePeriodSeconds], [IfUnchanged] or [ContinueOnError].
	DeleteOption interface {
		option
		forDelete()
	}
	// EvictOption is [GracePeriodSeconds], [IfUnchanged] or [ContinueOnError].
	EvictOption interface {
		option
		forEvict()
	}
	// ListOption is [InNamespace], [AllNamespaces], [MatchingLabels] or [MatchingFields].
	ListOption interface {
		option
		forList()
	}
)

// Strategy says what happens to a child that differs from what is wanted.
type Strategy string

// The strategies.
const (
	// InPlace updates it. This is the default.
	InPlace Strategy = "inPlace"
	// Recreate deletes it and makes it again, when the wanted object has changed.
	Recreate Strategy = "recreate"
	// CreateOnly leaves it as it is.
	CreateOnly Strategy = "createOnly"
	// ByMetadata updates it, but a field outside metadata counts as up to date while the plugin owns
	// it, whatever its value. Put a hash of those values in an annotation.
	ByMetadata Strategy = "byMetadata"
)

func (s Strategy) addTo(o *options) { o.choose("strategy", string(s), string(InPlace)) }
func (Strategy) forChild()          {}
func (Strategy) forCreate()         {}

// Adopt takes an object of the child's name that has no controller.
const Adopt adoption = true

type adoption bool

func (adoption) addTo(o *options) { o.set("adopt", true) }
func (adoption) forChild()        {}

// Subresource is a part of an object that is written on its own.
type Subresource string

// The subresources. For ScaleSubresource, give spec.replicas.
const (
	StatusSubresource Subresource = "status"
	ScaleSubresource  Subresource = "scale"
	// ApprovalSubresource approves or denies a CertificateSigningRequest. Give status.conditions.
	ApprovalSubresource Subresource = "approval"
	// BindingSubresource schedules a pod. Give spec.nodeName.
	BindingSubresource Subresource = "binding"
	// ResizeSubresource changes a pod's resources. Give spec.containers.
	ResizeSubresource Subresource = "resize"
	// EphemeralContainersSubresource adds to a pod's spec.ephemeralContainers.
	EphemeralContainersSubresource Subresource = "ephemeralcontainers"
)

func (s Subresource) addTo(o *options) { o.choose("subresource", string(s), "") }
func (Subresource) forApply()          {}
func (Subresource) forUnapply()        {}
func (Subresource) forPatch()          {}

const (
	// IfUnchanged writes only if the object is still as this call read it, and else reconciles again.
	// The host refuses it on [Plan.Child] and [Plan.CreateWith].
	IfUnchanged writeGuard = iota
	// ContinueOnError goes on with the rest of the plan if this write fails, and fails at the end.
	// The next [Snapshot.FailedWrites] lists the write.
	ContinueOnError
)

type writeGuard int

func (g writeGuard) addTo(o *options) {
	if g == IfUnchanged {
		o.set("ifUnchanged", true)
	} else {
		o.set("onError", "continue")
	}
}
func (writeGuard) forChild()   {}
func (writeGuard) forCreate()  {}
func (writeGuard) forApply()   {}
func (writeGuard) forUnapply() {}
func (writeGuard) forPatch()   {}
func (writeGuard) forDelete()  {}
func (writeGuard) forEvict()   {}

// SkipIfAbsent does not create the object if it is missing.
const SkipIfAbsent ifAbsent = "skip"

type ifAbsent string

func (a ifAbsent) addTo(o *options) { o.set("ifAbsent", string(a)) }
func (ifAbsent) forApply()          {}

// PatchType says how to read a patch.
type PatchType string

// The patch types. MergePatch is the default.
const (
	MergePatch     PatchType = "merge"
	JSONPatch      PatchType = "json"
	StrategicPatch PatchType = "strategic"
)

func (p PatchType) addTo(o *options) { o.choose("patchType", string(p), string(MergePatch)) }
func (PatchType) forPatch()          {}

// Propagation says what becomes of a deleted object's dependents.
type Propagation string

// The propagation policies. Background is the default.
const (
	Background Propagation = "Background"
	Foreground Propagation = "Foreground"
	Orphan     Propagation = "Orphan"
)

func (p Propagation) addTo(o *options) { o.choose("propagation", string(p), string(Background)) }
func (Propagation) forDelete()         {}

// GracePeriodSeconds is how long an object has to terminate, in place of its own period.
// Zero deletes it at once.
type GracePeriodSeconds int64

func (g GracePeriodSeconds) addTo(o *options) { o.set("gracePeriodSeconds", int64(g)) }
func (GracePeriodSeconds) forDelete()         {}
func (GracePeriodSeconds) forEvict()          {}

// InNamespace reads in this namespace, and not in that of the reconciled object.
type InNamespace string

func (n InNamespace) addTo(o *options) { o.choose("namespace", string(n), "") }
func (InNamespace) forList()           {}

// AllNamespaces lists in every namespace that the plugin is granted.
const AllNamespaces everywhere = true

type everywhere bool

func (everywhere) addTo(o *options) { o.set("allNamespaces", true) }
func (everywhere) forList()         {}

// MatchingLabels lists the objects whose labels match.
func MatchingLabels(selector Selector) ListOption { return labelFilter{selector} }

type labelFilter struct{ selector Selector }

func (f labelFilter) addTo(o *options) { o.set("labels", selectorJSON(f.selector)) }
func (labelFilter) forList()           {}

// MatchingFields lists the objects with these values under dotted paths, such as spec.nodeName.
type MatchingFields map[string]any

func (f MatchingFields) addTo(o *options) {
	if len(f) > 0 {
		o.set("fields", f)
	}
}
func (MatchingFields) forList() {}

type option interface{ addTo(*options) }

// options holds those that are not at their default.
type options map[string]any

func (o *options) set(name string, value any) {
	if *o == nil {
		*o = options{}
	}
	(*o)[name] = value
}

func (o *options) choose(name, value, standard string) {
	if value == "" || value == standard {
		delete(*o, name)
	} else {
		o.set(name, value)
	}
}

func (o options) text() string {
	if len(o) == 0 {
		return "{}"
	}
	return write(o)
}

func optionsText[O option](given []O) string {
	var chosen options
	for _, one := range given {
		one.addTo(&chosen)
	}
	return chosen.text()
}
