package main

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tholepin "tholepin.dev/sdk"
)

var (
	deployments = tholepin.Kind[appsv1.Deployment]{APIVersion: "apps/v1", Kind: "Deployment"}
	services    = tholepin.Kind[corev1.Service]{APIVersion: "v1", Kind: "Service"}
)

var plugin = tholepin.Register(func(tholepin.NoConfig) (tholepin.Plugin, error) {
	return tholepin.Plugin{Controllers: tholepin.Controllers{tholepin.Controller[corev1.ConfigMap]{
		For:       tholepin.Kind[corev1.ConfigMap]{APIVersion: "v1", Kind: "ConfigMap"},
		Labels:    "example.com/greeter",
		Owns:      tholepin.Kinds{deployments, services},
		Reconcile: reconcile,
	}}}, nil
})

func reconcile(parent *corev1.ConfigMap, snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
	metadata := metav1.ObjectMeta{Name: parent.Name}
	plan.Child(corev1.Service{ObjectMeta: metadata, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}})

	if current := tholepin.Child(snapshot, deployments, parent.Name); current != nil {
		metadata.Annotations = map[string]string{"cpu": current.Spec.Template.Spec.Containers[0].Resources.Limits.Cpu().String()}
	}
	labels := map[string]string{"app": parent.Name}
	limits := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("0.25")}
	plan.Child(appsv1.Deployment{ObjectMeta: metadata, Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec: corev1.PodSpec{Containers: []corev1.Container{
				{Name: "app", Image: "nginx", Resources: corev1.ResourceRequirements{Limits: limits}},
			}},
		},
	}})
	return nil
}

func main() {}
