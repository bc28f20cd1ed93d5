package tholepin

import "slices"

// Roll brings children to what is wanted, one at a time, and says whether all are current and ready.
//
// Every wanted child that is missing or up to date gets [Plan.Child]. Of the outdated ones only one
// does, and the rest are kept as they are. An unready one goes first. A ready one goes only while
// all wanted children exist, are ready and are not terminating.
func Roll[T any](snapshot *Snapshot, plan *Plan, wanted []T, ready func(child *T) bool, options ...ChildOption) bool {
	type member struct {
		object          Object
		outdated, ready bool
	}
	members := make([]member, len(wanted))
	childrenOf := map[kindName][]*Object{}
	namespace := ""
	if len(wanted) > 0 {
		namespace = read[Object](snapshot.host.Object()).Namespace()
	}
	steady := true
	for i := range wanted {
		object := snapshot.kinds.object(wanted[i])
		reference := referenceTo(object)
		kind := kindName{reference.APIVersion, reference.Kind}
		if _, known := childrenOf[kind]; !known {
			childrenOf[kind] = Children(snapshot, Kind[Object](kind))
		}
		members[i].object = object
		current := find(childrenOf[kind], reference, namespace)
		if current != nil {
			members[i].outdated = snapshot.Outdated(object, options...)
			members[i].ready = ready(readTree[T](map[string]any(current)))
		}
		steady = steady && members[i].ready && current.Lookup("metadata", "deletionTimestamp") == nil
	}

	next := slices.IndexFunc(members, func(m member) bool { return m.outdated && !m.ready })
	if steady {
		next = slices.IndexFunc(members, func(m member) bool { return m.outdated })
	}
	for i, member := range members {
		if member.outdated && i != next {
			plan.Keep(member.object)
		} else {
			plan.Child(member.object, options...)
		}
	}
	return steady && next < 0
}

func find(children []*Object, wanted Ref, parentNamespace string) Object {
	if wanted.Namespace == "" {
		wanted.Namespace = parentNamespace
	}
	for _, child := range children {
		// A child of a cluster-scoped kind has no namespace, whatever its parent has.
		if namespace := child.Namespace(); child.Name() == wanted.Name && (namespace == "" || namespace == wanted.Namespace) {
			return *child
		}
	}
	return nil
}
