package controller

import (
	"context"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// tour uses each part of the client, and gives "passed" or the first step that did not.
func tour(ctx context.Context, c client.Client, live client.Reader, namespace string) (verdict string) {
	defer func() {
		if problem := recover(); problem != nil {
			verdict = fmt.Sprint(problem)
		}
	}()
	check := func(step string, err error, holds func() bool) {
		if err != nil || (holds != nil && !holds()) {
			panic(fmt.Sprintf("%s: %v", step, err))
		}
	}
	refused := func(step string, err error, is func(error) bool) {
		check(fmt.Sprintf("%s gave %v", step, err), nil, func() bool { return is(err) })
	}
	labels := map[string]string{"toured": "yes"}
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: labels}
	}
	here, toured, kind := client.InNamespace(namespace), client.MatchingLabels(labels), corev1.SchemeGroupVersion.WithKind

	it := &corev1.ConfigMap{ObjectMeta: named("it"), Data: map[string]string{"create": "1"}}
	key := client.ObjectKeyFromObject(it)
	refused("Get", c.Get(ctx, key, &corev1.ConfigMap{}), apierrors.IsNotFound)
	check("Create", c.Create(ctx, it), func() bool { return it.UID != "" && it.ManagedFields[0].Manager == "manager" })
	refused("Create again", c.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("it")}), apierrors.IsAlreadyExists)
	refused("Create with a wrong name", c.Create(ctx, &corev1.ConfigMap{ObjectMeta: named("It")}), func(err error) bool {
		return apierrors.IsInvalid(err) && apierrors.HasStatusCause(err, metav1.CauseTypeFieldValueInvalid)
	})
	stale := it.DeepCopy()
	it.Data["update"] = "1"
	check("Update", c.Update(ctx, it), nil)
	refused("a stale Update", c.Update(ctx, stale), apierrors.IsConflict)
	for name, patchFrom := range map[string]func(client.Object) client.Patch{
		"merge":     client.MergeFrom,
		"strategic": func(from client.Object) client.Patch { return client.StrategicMergeFrom(from) },
	} {
		before := it.DeepCopy()
		it.Data[name] = "1"
		check(name, c.Patch(ctx, it, patchFrom(before)), nil)
	}
	check("JSON patch", c.Patch(ctx, it, client.RawPatch(types.JSONPatchType, []byte(`[{"op":"add","path":"/data/json","value":"1"}]`))), nil)
	check("Apply", c.Apply(ctx, coreapply.ConfigMap("it", namespace).WithData(map[string]string{"apply": "1"}), client.FieldOwner("tour")), nil)
	yaml := client.RawPatch(types.ApplyPatchType, []byte("apiVersion: v1\nkind: ConfigMap\ndata:\n  yaml: '1'"))
	check("an apply in YAML", c.Patch(ctx, it, yaml, client.FieldOwner("yaml")), func() bool { return len(it.Data) == 7 })
	var read corev1.ConfigMap
	check("Get", c.Get(ctx, key, &read), func() bool { return maps.Equal(read.Data, it.Data) })

	loose := &unstructured.Unstructured{}
	loose.SetGroupVersionKind(kind("ConfigMap"))
	check("unstructured Get", c.Get(ctx, key, loose), func() bool { return loose.GetUID() == it.UID })
	partial := &metav1.PartialObjectMetadata{}
	partial.SetGroupVersionKind(kind("ConfigMap"))
	check("metadata Get", c.Get(ctx, key, partial), func() bool { return partial.UID == it.UID })
	before := partial.DeepCopy()
	partial.Annotations = labels
	check("metadata Patch", c.Patch(ctx, partial, client.MergeFrom(before)), func() bool { return partial.ResourceVersion != before.ResourceVersion })

	workqueue.ParallelizeUntil(ctx, 4, 8, func(i int) { _ = c.Create(ctx, &corev1.ConfigMap{ObjectMeta: named(fmt.Sprint("many-", i))}) })
	var list corev1.ConfigMapList
	check("List", c.List(ctx, &list, here, toured), func() bool { return len(list.Items) == 9 })
	check("live List by a field", live.List(ctx, &list, here, client.MatchingFields{"metadata.name": "it"}), func() bool { return len(list.Items) == 1 })
	refused("List by no index", c.List(ctx, &list, client.MatchingFields{"data": "x"}), func(err error) bool { return err != nil })
	partials := &metav1.PartialObjectMetadataList{}
	partials.SetGroupVersionKind(kind("ConfigMapList"))
	check("live metadata List", live.List(ctx, partials, here, toured), func() bool { return len(partials.Items) == 9 })
	check("Delete", c.Delete(ctx, partial), nil)
	refused("Delete again", c.Delete(ctx, it), apierrors.IsNotFound)
	check("DeleteAllOf", c.DeleteAllOf(ctx, &corev1.ConfigMap{}, here, toured), nil)
	check("List of none", c.List(ctx, &list, here, toured), func() bool { return len(list.Items) == 0 })

	deployment := &appsv1.Deployment{ObjectMeta: named("it")}
	deployment.Spec.Selector, deployment.Spec.Template.Labels = &metav1.LabelSelector{MatchLabels: labels}, labels
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Name: "it", Image: "it"}}
	check("Create with defaults", c.Create(ctx, deployment), func() bool { return *deployment.Spec.Replicas == 1 })
	var scale autoscalingv1.Scale
	check("scale Get", c.SubResource("scale").Get(ctx, deployment, &scale), func() bool { return scale.Spec.Replicas == 1 })
	scale.Spec.Replicas = 3
	check("scale Update", c.SubResource("scale").Update(ctx, deployment, client.WithSubResourceBody(&scale)), nil)
	check("live Get", live.Get(ctx, key, deployment), func() bool { return *deployment.Spec.Replicas == 3 })
	var deployments appsv1.DeploymentList
	check("List of a kind that is not watched", c.List(ctx, &deployments, here), func() bool { return len(deployments.Items) == 1 })
	var token authenticationv1.TokenRequest
	check("token", c.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: named("one")}, &token), func() bool { return token.Status.Token != "" })
	return "passed"
}
