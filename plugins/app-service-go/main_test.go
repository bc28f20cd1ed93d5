package main

import (
	"errors"
	"testing"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/appsv1"
	"tholepin.dev/sdk/tholepintest"
)

func shop() *AppService {
	app := &AppService{}
	app.Name, app.UID = "shop", "1"
	app.Spec.DeploymentName, app.Spec.Replicas = "web", new(int32(2))
	return app
}

func TestItIsReadyOnceTheCurrentDeploymentIsAvailable(t *testing.T) {
	child := deploymentFor(shop(), "x-web")
	child.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, AvailableReplicas: 2}
	edited := shop()
	edited.Spec.Image = new("httpd")

	for app, want := range map[*AppService]string{shop(): "True", edited: "False"} {
		plan, err := tholepintest.Reconcile(plugin, tholepintest.Snapshot{
			Object:   app,
			Config:   Config{Group: "apps.example.com", NamePrefix: "x-"},
			Children: []any{child},
		})
		if got := plan.Conditions["Ready"]; err != nil || got.Status != want {
			t.Errorf("got %+v (%v), want the status %s", got, err, want)
		}
	}
}

func TestAnEmptyDeploymentNameIsAPermanentFailure(t *testing.T) {
	app := shop()
	app.Spec.DeploymentName = ""

	_, err := tholepintest.Reconcile(plugin, tholepintest.Snapshot{Object: app})

	if failure, ok := errors.AsType[*tholepin.Failure](err); !ok || !failure.Permanent {
		t.Errorf("got %v, want a permanent failure", err)
	}
}
