// JobSet's own controllers and webhooks, set up as its main does.
package main

import (
	"context"
	"embed"
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	jobset "sigs.k8s.io/jobset/api/jobset/v1alpha2"
	"sigs.k8s.io/jobset/pkg/controllers"
	"sigs.k8s.io/jobset/pkg/metrics"
	"sigs.k8s.io/jobset/pkg/webhooks"

	"tholepin.dev/sdk/controllerruntime"
)

//go:embed config
var manifests embed.FS

var scheme = runtime.NewScheme()

func init() {
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(jobset.AddToScheme(scheme))
	metrics.Register()
	controllerruntime.Register(func(struct{}) (controllerruntime.Plugin, error) {
		return controllerruntime.Plugin{Scheme: scheme, Manifests: manifests, Setup: setup, FieldManager: "jobset"}, nil
	})
}

func setup(mgr ctrl.Manager) error {
	return errors.Join(
		controllers.SetupJobSetIndexes(context.Background(), mgr.GetFieldIndexer()),
		controllers.SetupPodIndexes(context.Background(), mgr.GetFieldIndexer()),
		controllers.NewJobSetReconciler(mgr.GetClient(), scheme, mgr.GetEventRecorder("jobset")).SetupWithManager(mgr),
		controllers.NewPodReconciler(mgr.GetClient(), scheme, mgr.GetEventRecorder("pod")).SetupWithManager(mgr),
		webhooks.Setup(mgr),
	)
}

func main() {}
