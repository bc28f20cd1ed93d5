// The twin of app-service in Go. It keeps one Deployment in step with each AppService.
package main

import (
	"cmp"
	_ "embed"
	"fmt"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/appsv1"
	"tholepin.dev/sdk/k8s/corev1"
	"tholepin.dev/sdk/k8s/metav1"
)

//go:embed crd.yaml
var crd string

type Config struct {
	Group      string `json:"group"`
	NamePrefix string `json:"namePrefix"`
}

type AppService struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		DeploymentName string  `json:"deploymentName"`
		Replicas       *int32  `json:"replicas"`
		Image          *string `json:"image"`
	} `json:"spec"`
}

var appServiceKind = tholepin.Kind[AppService]{APIVersion: "examples.tholepin.dev/v1alpha1", Kind: "AppService"}

var deployments = tholepin.Use{
	Kind:       appsv1.DeploymentKind,
	Projection: []string{"spec.replicas", "status.availableReplicas", "status.observedGeneration"},
}

var plugin = tholepin.Register(func(config Config) (tholepin.Plugin, error) {
	return tholepin.Plugin{
		CRDs: []tholepin.CRD{{Text: crd, Group: config.Group}},
		Controllers: tholepin.Controllers{tholepin.Controller[AppService]{
			For:              appServiceKind.InGroup(config.Group),
			Projection:       []string{"spec"},
			Owns:             tholepin.Kinds{deployments},
			FailureCondition: "Ready",
			Reconcile:        config.reconcile,
		}},
	}, nil
})

func (config Config) reconcile(app *AppService, snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
	if app.Spec.DeploymentName == "" {
		return tholepin.Permanent("spec.deploymentName is empty").WithReason("InvalidSpec")
	}
	wanted := deploymentFor(app, config.NamePrefix+app.Spec.DeploymentName)
	plan.Child(wanted)
	plan.Prune(appsv1.DeploymentKind)

	current := cmp.Or(tholepin.Child(snapshot, appsv1.DeploymentKind, wanted.Name), &appsv1.Deployment{})
	available := current.Status.AvailableReplicas
	desired := *cmp.Or(app.Spec.Replicas, current.Spec.Replicas, new(int32(1)))
	observed := current.Status.ObservedGeneration >= max(current.Generation, 1)
	ready := observed && available >= desired && !snapshot.Outdated(wanted)

	reason := "Progressing"
	if ready {
		reason = "Available"
	}
	plan.Status(tholepin.Object{"availableReplicas": available})
	plan.Condition("Ready", ready, reason, fmt.Sprintf("%d of %d replicas are available", available, desired))
	return nil
}

func deploymentFor(app *AppService, name string) *appsv1.Deployment {
	// A name can be too long for a label; a uid never is.
	labels := map[string]string{"examples.tholepin.dev/app-service": app.UID}
	container := corev1.Container{Name: "app", Image: *cmp.Or(app.Spec.Image, new("nginx"))}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Replicas: app.Spec.Replicas,
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{container}},
			},
		},
	}
}

func main() {}
