package controller

import (
	"context"
	"os"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Mistake does something in the set-up that cannot work in a plugin. Some of the errors are ignored on purpose.
func Mistake(mgr ctrl.Manager, name string) error {
	switch name {
	case "channel":
		events := source.Channel(make(chan event.GenericEvent), &handler.EnqueueRequestForObject{})
		return ctrl.NewControllerManagedBy(mgr).Named("poller").WatchesRawSource(events).Complete(&StampReconciler{})
	case "runnable":
		_ = mgr.Add(manager.RunnableFunc(func(context.Context) error { return nil }))
	case "goroutine":
		go func() { select {} }()
	case "handler":
		informer, _ := mgr.GetCache().GetInformer(context.Background(), &corev1.Pod{})
		_, _ = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{})
	case "read":
		return mgr.GetAPIReader().List(context.Background(), &corev1.SecretList{})
	case "file":
		_, err := os.ReadFile("settings")
		return err
	}
	return nil
}
