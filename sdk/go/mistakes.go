package tholepin

import (
	"slices"

	"tholepin.dev/sdk/internal/crash"
	"tholepin.dev/sdk/internal/host"
)

// usage is what a kind is used or declared for. Each includes those before it.
type usage int

const (
	toRead usage = iota
	toWrite
	toOwn
)

// mistakes names the place in the author's code that uses an undeclared kind. The host refuses that
// use, but knows no place. A nil one notices nothing.
type mistakes struct {
	declared [toOwn + 1]Kinds
	host     host.Snapshot
}

// note logs a line unless the kind is declared for this use. Whether a pattern covers it is left to the host.
func (m *mistakes) note(used usage, kind kindName) {
	if m == nil || kind.APIVersion == "" {
		return
	}
	allows := func(declared AnyKind) bool {
		entry := declared.entry()
		return entry.Group != nil || kind == kindName{entry.APIVersion, entry.Kind}
	}
	for _, kinds := range m.declared[used:] {
		if slices.ContainsFunc(kinds, allows) {
			return
		}
	}
	field := [...]string{"Reads", "Writes", "Owns"}[used]
	m.host.Log(host.Warn, "probable mistake"+crash.At()+": "+kind.Kind+" is not declared for this: add "+
		kind.Kind+"Kind to the Controller's "+field)
}
