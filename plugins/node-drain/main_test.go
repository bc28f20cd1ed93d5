package main

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/metav1"
	"tholepin.dev/sdk/tholepintest"
)

// pod makes a running pod of a ReplicaSet on the node, and changes it by each word of traits.
func pod(name, traits string) *Pod {
	made := &Pod{}
	made.Namespace, made.Name = "shop", name
	made.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	made.Spec.NodeName, made.Spec.Volumes, made.Status.Phase = "n1", []Volume{{}}, "Running"
	for trait := range strings.FieldsSeq(traits) {
		switch trait {
		case "bare":
			made.OwnerReferences = nil
		case "uncontrolled":
			made.OwnerReferences[0].Controller = new(false)
		case "daemon":
			made.OwnerReferences[0].Kind = "DaemonSet"
		case "mirror":
			made.Annotations = map[string]string{mirrorAnnotation: ""}
		case "emptyDir":
			made.Spec.Volumes = append(made.Spec.Volumes, Volume{EmptyDir: &struct{}{}})
		case "terminating":
			made.DeletionTimestamp = &metav1.Time{Time: time.Unix(1, 0)}
		case "elsewhere":
			made.Spec.NodeName = "n2"
		default:
			made.Status.Phase = trait
		}
	}
	return made
}

func reconcile(t *testing.T, snapshot tholepintest.Snapshot) *tholepintest.Plan {
	t.Helper()
	snapshot.Object = Node{ObjectMeta: metav1.ObjectMeta{Name: "n1", Annotations: map[string]string{drainAnnotation: "true"}}}
	plan, err := tholepintest.Reconcile(plugin, snapshot)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestPodsAreChosenAsKubectlChoosesThem(t *testing.T) {
	force, data, both := Config{Force: true}, Config{DeleteEmptyDirData: true}, Config{Force: true, DeleteEmptyDirData: true}
	for _, test := range []struct {
		traits string
		config Config
		want   string
	}{
		{"", Config{}, "evict"},
		{"elsewhere", both, "Drained"},
		{"mirror bare", both, "Drained"},
		{"mirror Failed", both, "Drained"},
		{"daemon", both, "Drained"},
		{"daemon emptyDir", Config{}, "Drained"},
		{"daemon Failed", Config{}, "evict"},
		{"bare emptyDir Succeeded", Config{}, "evict"},
		{"bare", data, "UnmanagedPods"},
		{"bare Pending", Config{}, "UnmanagedPods"},
		{"daemon uncontrolled", Config{}, "UnmanagedPods"},
		{"bare", force, "evict"},
		{"emptyDir", data, "evict"},
		{"bare emptyDir", Config{}, "UnmanagedPods EmptyDirPods"},
		{"bare emptyDir", force, "EmptyDirPods"},
		{"bare emptyDir", both, "evict"},
		{"terminating", Config{}, ""},
		{"terminating bare emptyDir", Config{}, ""},
	} {
		plan := reconcile(t, tholepintest.Snapshot{Config: test.config, Objects: []any{pod("p", test.traits)}})
		var got []string
		for _, action := range plan.Actions[1:] {
			got = append(got, action.Verb)
		}
		for _, event := range plan.Events {
			got = append(got, event.Reason)
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("a pod that is %q, with %+v: got %q, want %q", test.traits, test.config, got, test.want)
		}
	}
}

func TestTheCordonComesFirstAndNoPodHoldsUpAnother(t *testing.T) {
	plan := reconcile(t, tholepintest.Snapshot{
		Config:  Config{GracePeriodSeconds: new(int64(0))},
		Objects: []any{pod("a", "bare"), pod("b", "emptyDir"), pod("c", "")},
	})

	expect(t, tholepintest.Applied(plan, nodeKind)[0].Spec.Unschedulable, true)
	expect(t, plan.Actions[0].Options, tholepin.Object{})
	expect(t, plan.Actions[1:], []tholepintest.Action{{
		Verb:    "evict",
		Target:  podKind.Named("c").In("shop"),
		Options: tholepin.Object{"onError": "continue", "gracePeriodSeconds": int64(0)},
	}})
}

func TestOnlyPodsThatABudgetStillProtectsAreReported(t *testing.T) {
	failed := func(name string, code int) tholepin.FailedWrite {
		return tholepin.FailedWrite{Ref: podKind.Named(name).In("shop"), Action: "evict", Code: code}
	}

	plan := reconcile(t, tholepintest.Snapshot{
		Objects:      []any{pod("a", ""), pod("b", ""), pod("c", "terminating")},
		FailedWrites: []tholepin.FailedWrite{failed("a", 429), failed("b", 500), failed("c", 429), failed("gone", 429)},
	})

	expect(t, plan.Names("evict"), []string{"a", "b"})
	expect(t, plan.Events, []tholepintest.Event{
		{Type: "Warning", Reason: "EvictionBlocked", Message: "pods that a disruption budget protects are tried again: shop/a"},
	})
}

func TestAnEventCountsThePodsThatItHasNoRoomFor(t *testing.T) {
	var pods []any
	for i := range 250 {
		pods = append(pods, pod(fmt.Sprintf("scratch-%03d", i), "emptyDir"))
	}

	message := reconcile(t, tholepintest.Snapshot{Objects: pods}).Events[0].Message

	more := fmt.Sprintf(" and %d more", len(pods)-strings.Count(message, "shop/"))
	if len(message) > 1024 || !strings.HasSuffix(message, more) {
		t.Errorf("got %q, want at most 1Ki that ends in %q", message, more)
	}
}

func TestANodeIsUncordonedUnlessItIsBeingDeleted(t *testing.T) {
	for state, want := range map[tholepin.State][]string{tholepin.Unselected: {"n1"}, tholepin.Deleting: nil} {
		plan := reconcile(t, tholepintest.Snapshot{State: state, Objects: []any{pod("a", "")}})

		expect(t, plan.Names("unapply"), want)
		expect(t, len(plan.Actions), len(want))
		expect(t, plan.Released, true)
	}
}

func TestANegativeGracePeriodRefusesTheLoad(t *testing.T) {
	_, err := tholepintest.Manifest(plugin, Config{GracePeriodSeconds: new(int64(-1))})

	expect(t, fmt.Sprint(err), "gracePeriodSeconds is negative: leave it out to use each pod's own")
}
