package controller

import (
	"context"
	"errors"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	api "example.com/guestbook/api/v1"
)

const finalizer = "webapp.test.tholepin.dev/clean-up"

type GuestbookReconciler struct {
	client.Client
	Live     client.Reader
	Scheme   *runtime.Scheme
	Recorder record.EventRecorder
}

func (r *GuestbookReconciler) SetupWithManager(mgr ctrl.Manager) error {
	secretOf := func(book client.Object) []string { return []string{book.(*api.Guestbook).Spec.Secret} }
	if err := mgr.GetFieldIndexer().IndexField(context.Background(), &api.Guestbook{}, "secret", secretOf); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).
		For(&api.Guestbook{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ConfigMap{}).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.usersOf)).
		Complete(r)
}

func (r *GuestbookReconciler) usersOf(ctx context.Context, secret client.Object) (requests []ctrl.Request) {
	var books api.GuestbookList
	if err := r.List(ctx, &books, client.InNamespace(secret.GetNamespace()), client.MatchingFields{"secret": secret.GetName()}); err != nil {
		panic(err)
	}
	for _, book := range books.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&book)})
	}
	return requests
}

func (r *GuestbookReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	book := &api.Guestbook{}
	err := r.Get(ctx, request.NamespacedName, book)
	switch {
	case apierrors.IsNotFound(err):
		ctrl.LoggerFrom(ctx).Info("it has gone", "name", request.Name)
		return ctrl.Result{}, nil
	case err != nil:
		return ctrl.Result{}, err
	case book.DeletionTimestamp != nil:
		controllerutil.RemoveFinalizer(book, finalizer)
		return ctrl.Result{}, r.Update(ctx, book)
	case book.Spec.Greeting == "hopeless":
		go func() { select {} }()
		return ctrl.Result{}, reconcile.TerminalError(errors.New("it is hopeless"))
	case book.Spec.Greeting == "tour" && book.Status.Tour == "":
		book.Status.Tour = tour(ctx, r.Client, r.Live, book.Namespace)
		return ctrl.Result{}, r.Status().Update(ctx, book)
	case controllerutil.AddFinalizer(book, finalizer):
		// The predicate hides this update.
		return ctrl.Result{RequeueAfter: 1}, r.Update(ctx, book)
	}

	hasSecret := r.Get(ctx, client.ObjectKey{Namespace: book.Namespace, Name: book.Spec.Secret}, &corev1.Secret{}) == nil
	child := &corev1.ConfigMap{ObjectMeta: ctrl.ObjectMeta{Namespace: book.Namespace, Name: book.Name}}
	done, err := controllerutil.CreateOrUpdate(ctx, r.Client, child, func() error {
		child.Data = map[string]string{"greeting": book.Spec.Greeting, "hasSecret": strconv.FormatBool(hasSecret)}
		return controllerutil.SetControllerReference(book, child, r.Scheme)
	})
	if done == controllerutil.OperationResultCreated {
		r.Recorder.Eventf(book, corev1.EventTypeNormal, "Greeted", "made %s", child.UID)
	}
	return ctrl.Result{}, err
}
