// node-drain cordons each annotated Node and evicts its pods, as kubectl drain --ignore-daemonsets does.
package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/metav1"
)

const drainAnnotation = "examples.tholepin.dev/drain"

// Config has the flags of kubectl drain that choose the pods and their grace period.
type Config struct {
	Force              bool   `json:"force"`
	DeleteEmptyDirData bool   `json:"deleteEmptyDirData"`
	GracePeriodSeconds *int64 `json:"gracePeriodSeconds"`
}

// Node has only the fields that a drain uses, so that a call does not decode a node's long status.
type Node struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Unschedulable bool `json:"unschedulable"`
	} `json:"spec"`
}

var nodeKind = tholepin.Kind[Node]{APIVersion: "v1", Kind: "Node"}

var plugin = tholepin.Register(func(config Config) (tholepin.Plugin, error) {
	if config.GracePeriodSeconds != nil && *config.GracePeriodSeconds < 0 {
		return tholepin.Plugin{}, errors.New("gracePeriodSeconds is negative: leave it out to use each pod's own")
	}
	// Cleanup brings a finalizer. By that, the host finds a node that lost its annotation while no host ran.
	return tholepin.Plugin{Controllers: tholepin.Controllers{tholepin.Controller[Node]{
		For:         nodeKind,
		Annotations: drainAnnotation + "=true",
		Writes:      tholepin.Kinds{tholepin.Use{Kind: podKind, Verbs: []tholepin.Verb{tholepin.VerbEvict}}},
		Reconcile:   config.drain,
		Cleanup:     uncordon,
	}}}, nil
})

func (config Config) drain(node *Node, snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
	// A refused cordon stops the plan, so no pod is evicted while its replacement could land here.
	cordon(node, plan)

	options := []tholepin.EvictOption{tholepin.ContinueOnError}
	if config.GracePeriodSeconds != nil {
		options = append(options, tholepin.GracePeriodSeconds(*config.GracePeriodSeconds))
	}
	pods := tholepin.List(snapshot, podKind, tholepin.AllNamespaces, tholepin.MatchingFields{"spec.nodeName": node.Name})
	pods = slices.DeleteFunc(pods, (*Pod).belongsToNode)
	refused := refusedByBudget(snapshot)

	var unmanaged, withData, protected []string
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		name := pod.Namespace + "/" + pod.Name
		needsForce := !config.Force && !pod.isFinished() && pod.controller() == nil
		keepsData := !config.DeleteEmptyDirData && !pod.isFinished() && pod.hasEmptyDir()
		if needsForce {
			unmanaged = append(unmanaged, name)
		}
		if keepsData {
			withData = append(withData, name)
		}
		if needsForce || keepsData {
			continue
		}
		target := podKind.Named(pod.Name).In(pod.Namespace)
		plan.Evict(target, options...)
		if refused[target] {
			protected = append(protected, name)
		}
	}

	warn(plan, "UnmanagedPods", "pods with no controller are left, unless the config sets force", unmanaged)
	warn(plan, "EmptyDirPods", "pods with emptyDir volumes are left, unless the config sets deleteEmptyDirData", withData)
	warn(plan, "EvictionBlocked", "pods that a disruption budget protects are tried again", protected)
	if len(pods) == 0 {
		plan.Event("Drained", "no pods remain, apart from mirror pods and DaemonSet pods")
	}
	return nil
}

// cordon applies the field to a node that is already cordoned too. The plugin then shares the field
// with its other managers, and the node stays cordoned until the last of them gives it up.
func cordon(node *Node, plan *tholepin.Plan) {
	cordoned := Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	cordoned.Spec.Unschedulable = true
	plan.Apply(cordoned)
}

func uncordon(node *Node, snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
	// Another finalizer can hold a deleted node for a long time, and it must take no pods meanwhile.
	if snapshot.State() != tholepin.Deleting {
		// Applying false instead would also undo someone else's cordon.
		plan.Unapply(nodeKind.Named(node.Name))
	}
	plan.Release()
	return nil
}

// refusedByBudget gives the pods whose last eviction a disruption budget refused. The host itself
// reports any other failed write.
func refusedByBudget(snapshot *tholepin.Snapshot) map[tholepin.Ref]bool {
	const tooManyRequests = 429
	refused := map[tholepin.Ref]bool{}
	for _, failed := range snapshot.FailedWrites() {
		if failed.Action == "evict" && failed.Code == tooManyRequests {
			refused[failed.Ref] = true
		}
	}
	return refused
}

// warn names many pods in one event, because the host limits an object's events. It counts those
// that do not fit, because the host cuts a message at 1Ki.
func warn(plan *tholepin.Plan, reason, message string, pods []string) {
	const roomForNames = 900
	if len(pods) == 0 {
		return
	}
	shown, length := 0, 0
	for ; shown < len(pods) && length+len(pods[shown]) <= roomForNames; shown++ {
		length += len(pods[shown]) + len(", ")
	}
	message += ": " + strings.Join(pods[:shown], ", ")
	if shown < len(pods) {
		message += fmt.Sprintf(" and %d more", len(pods)-shown)
	}
	plan.Warning(reason, message)
}

func main() {}
