package main

import (
	"strings"
	"time"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/appsv1"
	"tholepin.dev/sdk/k8s/corev1"
	"tholepin.dev/sdk/k8s/metav1"
)

func configMap(name string) corev1.ConfigMap {
	return corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: map[string]string{"key": "new"}}
}

func pod(name string) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "new"}}},
	}
}

func deployment(name string) object {
	return object{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": object{"name": name}, "spec": object{"replicas": 2}}
}

func own(plan *tholepin.Plan) {
	plan.Child(configMap("a"))
	plan.Child(pod("b"), tholepin.Recreate)
	plan.Child(configMap("c"), tholepin.CreateOnly, tholepin.Adopt)
	plan.Keep(corev1.ConfigMapKind.Named("d"))
	plan.Orphan(configMap("e"))
	plan.Prune(corev1.ConfigMapKind)
	plan.Prune(corev1.PodKind, tholepin.Foreground)
}

func create(plan *tholepin.Plan) {
	web := pod("")
	web.GenerateName = "web-"
	prefixes := []string{plan.Create(configMap("")), plan.Create(web, tholepin.Recreate)}
	for i, name := range prefixes {
		prefixes[i] = name[:strings.LastIndex(name, "-")+1]
	}
	plan.Status(object{"prefixes": prefixes})
}

func write(snapshot *tholepin.Snapshot, plan *tholepin.Plan) {
	for _, name := range []string{"b", "e", "g", "j"} {
		tholepin.Get(snapshot, appsv1.DeploymentKind, name)
	}
	named, pause := appsv1.DeploymentKind.Named, object{"spec": object{"paused": true}}
	plan.Apply(deployment("a"))
	plan.Apply(deployment("b"), tholepin.IfUnchanged, tholepin.SkipIfAbsent, tholepin.ContinueOnError)
	plan.Apply(deployment("c"), tholepin.ScaleSubresource)
	plan.Unapply(named("d"))
	plan.Unapply(named("e"), tholepin.StatusSubresource, tholepin.IfUnchanged, tholepin.ContinueOnError)
	plan.Patch(named("f"), pause)
	plan.Patch(named("g"), []object{{"op": "remove", "path": "/status/replicas"}},
		tholepin.JSONPatch, tholepin.StatusSubresource, tholepin.IfUnchanged, tholepin.ContinueOnError)
	plan.Patch(named("h"), pause, tholepin.StrategicPatch)
	plan.Delete(named("i").In("other"))
	plan.Delete(named("j"), tholepin.Orphan, tholepin.IfUnchanged, tholepin.ContinueOnError)
}

func report(plan *tholepin.Plan) {
	plan.Condition("Ready", true, "Done", `all "good" ✓`)
	plan.Condition("Degraded", false, "", "")
	plan.UnknownCondition("Synced", "", "")
	plan.RemoveCondition("Old")
	plan.Event("Made", "made it")
	plan.Warning("Odd", "look here")
	plan.RequeueAfter(90 * time.Second)
	plan.Retry("not yet")
}
