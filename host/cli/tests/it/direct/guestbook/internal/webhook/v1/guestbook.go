package v1

import (
	"cmp"
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	api "example.com/guestbook/api/v1"
)

type webhook struct{ client.Client }

func SetupGuestbookWebhookWithManager(mgr ctrl.Manager) error {
	w := webhook{mgr.GetClient()}
	return ctrl.NewWebhookManagedBy(mgr, &api.Guestbook{}).WithDefaulter(w).WithValidator(w).Complete()
}

func (webhook) Default(_ context.Context, book *api.Guestbook) error {
	book.Spec.Greeting = cmp.Or(book.Spec.Greeting, "hello")
	return nil
}

func (w webhook) ValidateCreate(ctx context.Context, book *api.Guestbook) (admission.Warnings, error) {
	var banned corev1.ConfigMap
	if err := w.Get(ctx, client.ObjectKey{Namespace: book.Namespace, Name: "banned"}, &banned); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if book.Spec.Greeting != banned.Data["word"] {
		return nil, nil
	}
	problem := field.Forbidden(field.NewPath("spec", "greeting"), "it is banned")
	return nil, apierrors.NewInvalid(book.GroupVersionKind().GroupKind(), book.Name, field.ErrorList{problem})
}

func (w webhook) ValidateUpdate(ctx context.Context, _, book *api.Guestbook) (admission.Warnings, error) {
	return w.ValidateCreate(ctx, book)
}

func (webhook) ValidateDelete(context.Context, *api.Guestbook) (admission.Warnings, error) {
	return nil, nil
}
