package tholepin_test

import (
	"slices"
	"testing"
	"time"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/corev1"
)

type tree struct {
	Children []*tree `json:"children"`
}

type narrowPod struct {
	Spec struct {
		Containers []struct {
			Image string `json:"image"`
		} `json:"containers"`
		Affinity *corev1.Affinity      `json:"affinity"`
		Untagged struct{ Name string } `json:"untagged"`
	} `json:"spec"`
	Started time.Time `json:"a.b"`
	Tree    tree      `json:"tree"`
}

func TestProjectionOfListsWhatATypeCanHold(t *testing.T) {
	want := []string{"spec.containers.image", "spec.affinity", "spec.untagged", `a\.b`, "tree.children"}
	if got := tholepin.ProjectionOf[narrowPod](); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := tholepin.ProjectionOf[tholepin.Object](); got != nil {
		t.Errorf("a map has the projection %q", got)
	}
}
