// The benchmark's controller-runtime controller as a plugin. Its Reconciler is imported unchanged.
package main

import (
	"cmp"
	"context"
	_ "embed"
	"sync/atomic"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"

	"tholepin.dev/bench/controller-runtime/appservice"
	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/controllerruntime"
)

//go:embed crd.yaml
var crd string

// Config takes the place of the native binary's flags.
type Config struct {
	// Group is the API group to install and reconcile AppServices under.
	Group string `json:"group"`
}

var scheme = runtime.NewScheme()

func init() {
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	controllerruntime.Register(declare)
}

func declare(config Config) (controllerruntime.Plugin, error) {
	group := cmp.Or(config.Group, "examples.tholepin.dev")
	appservice.AddToScheme(scheme, group)
	return controllerruntime.Plugin{
		Scheme: scheme,
		CRDs:   []tholepin.CRD{{Text: crd, Group: config.Group}},
		Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{group}, Resources: []string{"appservices/status"}, Verbs: []string{"patch"}},
			{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"create", "patch", "delete"}},
		},
		Setup: func(mgr ctrl.Manager) error {
			if err := appservice.IndexDeployments(context.Background(), mgr); err != nil {
				return err
			}
			reconciler := &appservice.Reconciler{Client: mgr.GetClient(), Group: group, Reconciles: new(atomic.Int64)}
			return reconciler.SetupWithManager(mgr, 1)
		},
	}, nil
}

func main() {}
