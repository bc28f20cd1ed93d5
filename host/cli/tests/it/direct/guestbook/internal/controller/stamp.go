package controller

import (
	"context"
	cryptorand "crypto/rand"
	"fmt"
	"math/rand"

	corev1 "k8s.io/api/core/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// StampReconciler puts a value from each source of randomness on every ServiceAccount.
type StampReconciler struct {
	client.Client
}

func (r *StampReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.ServiceAccount{}).Complete(r)
}

func (r *StampReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var account corev1.ServiceAccount
	if err := r.Get(ctx, request.NamespacedName, &account); err != nil || account.Annotations["chance"] != "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	before := account.DeepCopy()
	account.Annotations = map[string]string{"chance": fmt.Sprintf("%x %.10s %s", rand.Int63(), cryptorand.Text(), utilrand.String(12))}
	return ctrl.Result{}, r.Patch(ctx, &account, client.MergeFrom(before))
}
