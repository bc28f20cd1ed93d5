package main

import (
	"slices"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/metav1"
)

const mirrorAnnotation = "kubernetes.io/config.mirror"

// Pod has only the fields that a drain uses.
type Pod struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		NodeName string   `json:"nodeName"`
		Volumes  []Volume `json:"volumes"`
	} `json:"spec"`
	Status struct {
		Phase string `json:"phase"`
	} `json:"status"`
}

// Volume tells only whether it is an emptyDir.
type Volume struct {
	EmptyDir *struct{} `json:"emptyDir"`
}

var podKind = tholepin.Kind[Pod]{APIVersion: "v1", Kind: "Pod"}

// belongsToNode says whether the pod would come back to this node in spite of the cordon.
// As in kubectl, that holds for every mirror pod, and for a DaemonSet's pod until it has finished.
func (p *Pod) belongsToNode() bool {
	_, isMirror := p.Annotations[mirrorAnnotation]
	owner := p.controller()
	return isMirror || owner != nil && owner.Kind == "DaemonSet" && !p.isFinished()
}

func (p *Pod) isFinished() bool { return p.Status.Phase == "Succeeded" || p.Status.Phase == "Failed" }

func (p *Pod) hasEmptyDir() bool {
	return slices.ContainsFunc(p.Spec.Volumes, func(volume Volume) bool { return volume.EmptyDir != nil })
}

func (p *Pod) controller() *metav1.OwnerReference {
	for _, owner := range p.OwnerReferences {
		if owner.Controller != nil && *owner.Controller {
			return &owner
		}
	}
	return nil
}
