package tholepintest

import (
	"slices"
	"strings"

	tholepin "tholepin.dev/sdk"
)

// This file finds the entry of a manifest that covers a kind. An object can stand for its kind.

func kindName(object tholepin.Object) string {
	return object.Text("apiVersion") + " " + object.Text("kind")
}

func sameKind(a, b tholepin.Object) bool { return kindName(a) == kindName(b) }

func isPattern(entry tholepin.Object) bool { return entry["group"] != nil }

func matches(pattern, kind tholepin.Object) bool {
	apiVersion, name := kind.Text("apiVersion"), kind.Text("kind")
	group := apiVersion[:max(strings.Index(apiVersion, "/"), 0)]
	suffix, isWildcard := strings.CutPrefix(pattern.Text("group"), "*")
	return (group == pattern["group"] || isWildcard && strings.HasSuffix(group, suffix)) &&
		(pattern["kind"] == "*" || pattern["kind"] == name)
}

// isEventOrLease says whether a kind is one that no pattern declares.
func isEventOrLease(kind tholepin.Object) bool {
	return slices.Contains([]string{"v1 Event", "events.k8s.io/v1 Event", "coordination.k8s.io/v1 Lease"}, kindName(kind))
}

// indexOfKind finds the entry that names a kind, or else the first pattern that matches it.
func indexOfKind(entries []tholepin.Object, kind tholepin.Object) int {
	at := slices.IndexFunc(entries, func(entry tholepin.Object) bool { return sameKind(entry, kind) })
	if at >= 0 || isEventOrLease(kind) {
		return at
	}
	return slices.IndexFunc(entries, func(entry tholepin.Object) bool { return isPattern(entry) && matches(entry, kind) })
}

// declaration gives the entry that covers a kind, or nil.
func declaration(entries []tholepin.Object, kind tholepin.Object) tholepin.Object {
	if at := indexOfKind(entries, kind); at >= 0 {
		return entries[at]
	}
	return nil
}
