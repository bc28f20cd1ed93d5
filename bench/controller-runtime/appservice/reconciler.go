// Package appservice is the AppService controller. The benchmark runs it natively, and
// plugins/app-service-kubebuilder as a plugin.
package appservice

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	appLabel       = "examples.tholepin.dev/app-service"
	ManagedByLabel = "app.kubernetes.io/managed-by"
	ownerIndex     = "controllerUID"
)

// Reconciler reconciles the AppServices of one API group.
type Reconciler struct {
	client.Client
	Group string
	// Labelled puts ManagedByLabel on its Deployments.
	Labelled bool
	// Reconciles counts them.
	Reconciles *atomic.Int64
}

// ControllerName is the first part of the group.
func ControllerName(group string) string {
	name, _, _ := strings.Cut(group, ".")
	return name
}

// IndexDeployments adds the index that every Reconciler of a manager lists by.
func IndexDeployments(ctx context.Context, mgr ctrl.Manager) error {
	return mgr.GetFieldIndexer().IndexField(ctx, &appsv1.Deployment{}, ownerIndex, ownerUID)
}

func ownerUID(object client.Object) []string {
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		return []string{string(owner.UID)}
	}
	return nil
}

// SetupWithManager adds the controller, with so many reconciles at once.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, workers int) error {
	// This is what Owns does, but it refuses a type that a scheme knows under several groups.
	scheme := runtime.NewScheme()
	AddToScheme(scheme, r.Group)
	toOwner := handler.EnqueueRequestForOwner(scheme, mgr.GetRESTMapper(), &AppService{}, handler.OnlyControllerOwner())

	return ctrl.NewControllerManagedBy(mgr).
		Named(ControllerName(r.Group)).
		For(New(r.Group), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&appsv1.Deployment{}, toOwner).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(r)
}

func (r *Reconciler) fieldOwner() client.FieldOwner {
	return client.FieldOwner("tholepin/" + ControllerName(r.Group))
}

func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	defer r.Reconciles.Add(1)
	app := New(r.Group)
	if err := r.Get(ctx, request.NamespacedName, app); err != nil || app.DeletionTimestamp != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if app.Spec.DeploymentName == "" {
		cause := errors.New("spec.deploymentName is empty")
		invalid := metav1.Condition{Status: metav1.ConditionFalse, Reason: "InvalidSpec", Message: cause.Error()}
		if err := r.applyStatus(ctx, app, app.Status.AvailableReplicas, invalid); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, reconcile.TerminalError(cause)
	}

	var current appsv1.Deployment
	err := r.Get(ctx, client.ObjectKey{Namespace: app.Namespace, Name: app.Spec.DeploymentName}, &current)
	if err != nil && !apierrors.IsNotFound(err) {
		return ctrl.Result{}, err
	}
	if err == nil && !metav1.IsControlledBy(&current, app) {
		return ctrl.Result{}, fmt.Errorf("the Deployment %s belongs to someone else", current.Name)
	}
	inStep := err == nil && isInStep(app, &current)
	if !inStep {
		if err := r.Apply(ctx, r.deployment(app), r.fieldOwner(), client.ForceOwnership); err != nil {
			return ctrl.Result{}, err
		}
	}
	if err := r.prune(ctx, app); err != nil {
		return ctrl.Result{}, err
	}

	available := current.Status.AvailableReplicas
	desired := ptr.Deref(app.Spec.Replicas, ptr.Deref(current.Spec.Replicas, 1))
	ready := metav1.Condition{
		Status:  metav1.ConditionFalse,
		Reason:  "Progressing",
		Message: fmt.Sprintf("%d of %d replicas are available", available, desired),
	}
	if inStep && current.Status.ObservedGeneration >= current.Generation && available >= desired {
		ready.Status, ready.Reason = metav1.ConditionTrue, "Available"
	}
	return ctrl.Result{}, r.applyStatus(ctx, app, available, ready)
}

// Comparing the few fields that vary is far cheaper than extracting the applied configuration.
func isInStep(app *AppService, current *appsv1.Deployment) bool {
	containers := current.Spec.Template.Spec.Containers
	return current.Labels[appLabel] == string(app.UID) &&
		(app.Spec.Replicas == nil || ptr.Equal(app.Spec.Replicas, current.Spec.Replicas)) &&
		len(containers) > 0 && containers[0].Image == app.Spec.Image
}

func (r *Reconciler) deployment(app *AppService) *appsapply.DeploymentApplyConfiguration {
	podLabels := map[string]string{appLabel: string(app.UID)}
	labels := maps.Clone(podLabels)
	if r.Labelled {
		labels[ManagedByLabel] = ControllerName(r.Group)
	}
	owner := metaapply.OwnerReference().
		WithAPIVersion(r.Group + "/" + version).WithKind(kind).WithName(app.Name).WithUID(app.UID).
		WithController(true).WithBlockOwnerDeletion(true)
	pod := coreapply.PodSpec().WithContainers(coreapply.Container().WithName("app").WithImage(app.Spec.Image))
	spec := appsapply.DeploymentSpec().
		WithSelector(metaapply.LabelSelector().WithMatchLabels(podLabels)).
		WithTemplate(coreapply.PodTemplateSpec().WithLabels(podLabels).WithSpec(pod))
	spec.Replicas = app.Spec.Replicas
	return appsapply.Deployment(app.Spec.DeploymentName, app.Namespace).
		WithLabels(labels).WithOwnerReferences(owner).WithSpec(spec)
}

func (r *Reconciler) prune(ctx context.Context, app *AppService) error {
	var children appsv1.DeploymentList
	ours := client.MatchingFields{ownerIndex: string(app.UID)}
	if err := r.List(ctx, &children, client.InNamespace(app.Namespace), ours, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range children.Items {
		if child := &children.Items[i]; child.Name != app.Spec.DeploymentName {
			if err := r.Delete(ctx, child.DeepCopy(), client.Preconditions{UID: &child.UID}); client.IgnoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reconciler) applyStatus(ctx context.Context, app *AppService, available int32, ready metav1.Condition) error {
	wanted := AppServiceStatus{
		AvailableReplicas:  available,
		ObservedGeneration: app.Generation,
		Conditions:         slices.Clone(app.Status.Conditions),
	}
	ready.Type, ready.ObservedGeneration = "Ready", app.Generation
	meta.SetStatusCondition(&wanted.Conditions, ready)
	if equality.Semantic.DeepEqual(wanted, app.Status) {
		return nil
	}

	wanted.Conditions = []metav1.Condition{*meta.FindStatusCondition(wanted.Conditions, ready.Type)}
	status, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&wanted)
	if err != nil {
		return err
	}
	body := client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{Object: map[string]any{
		"apiVersion": r.Group + "/" + version,
		"kind":       kind,
		"metadata":   map[string]any{"name": app.Name, "namespace": app.Namespace},
		"status":     status,
	}})
	return r.Status().Apply(ctx, body, r.fieldOwner(), client.ForceOwnership)
}
