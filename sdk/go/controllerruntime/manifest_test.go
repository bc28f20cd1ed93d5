package controllerruntime

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var idle = reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })

// describe gives the manager and the one controller of a plugin for Deployments.
func describe(t *testing.T, role string, build func(*builder.Builder, manager.Manager)) (*hostedManager, controllerManifest) {
	t.Helper()
	mgr, err := newManager(Plugin{
		Scheme:    clientgoscheme.Scheme,
		Manifests: fstest.MapFS{"config/role.yaml": {Data: []byte(role)}},
		Setup: func(mgr manager.Manager) error {
			controller := builder.ControllerManagedBy(mgr).For(&appsv1.Deployment{})
			build(controller, mgr)
			return controller.Complete(idle)
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	text, err := mgr.manifest()
	if err != nil {
		t.Fatal(err)
	}
	var manifest struct{ Controllers []controllerManifest }
	if err := json.Unmarshal([]byte(text), &manifest); err != nil {
		t.Fatal(err)
	}
	return mgr, manifest.Controllers[0]
}

func kindsOf(entries []entry) (text string) {
	for _, entry := range entries {
		text += entry.Kind + " "
	}
	return strings.TrimSpace(text)
}

func TestOnlyAPlainForOrOwnsIsLeftToTheHost(t *testing.T) {
	_, declared := describe(t, "", func(b *builder.Builder, mgr manager.Manager) {
		toOther := handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &appsv1.StatefulSet{}, handler.OnlyControllerOwner())
		toOurs := handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &appsv1.Deployment{}, handler.OnlyControllerOwner())
		b.Owns(&corev1.Pod{}).
			Owns(&corev1.Secret{}, builder.WithPredicates(predicate.LabelChangedPredicate{})).
			Owns(&corev1.Service{}, builder.MatchEveryOwner).
			Watches(&corev1.ConfigMap{}, toOther).
			Watches(&corev1.Node{}, handler.Funcs{CreateFunc: toOurs.Create, UpdateFunc: toOurs.Update})
	})

	if owns, watches := kindsOf(declared.Owns), kindsOf(declared.Watches); owns != "Pod Secret" || watches != "Secret Service ConfigMap Node" {
		t.Errorf("it owns %q and watches %q", owns, watches)
	}
}

func TestRulesBecomeTheManifestsKinds(t *testing.T) {
	role := "\ufeff# Generated.\r\n---\r\nkind: ClusterRole\r\nrules:\r\n" +
		"- {apiGroups: [''], resources: [pods], verbs: [get, list, watch, delete]}\r\n" +
		"- {apiGroups: [''], resources: [pods/status, pods/eviction, pods/log, pods/exec], verbs: ['*']}\r\n" +
		"- {apiGroups: [''], resources: [secrets], resourceNames: [one], verbs: [get, list, watch]}\r\n" +
		"- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [create]}\r\n" +
		"- {apiGroups: [example.com], resources: [gateways], verbs: [get]}\r\n"

	mgr, declared := describe(t, role, func(*builder.Builder, manager.Manager) {})

	want := `[{"group":"","kind":"Pod","verbs":["delete","evict"],"subresources":["status"]},` +
		`{"apiVersion":"v1","kind":"Secret","optional":true,"cache":"none"},` +
		`{"apiVersion":"autoscaling/v2","kind":"HorizontalPodAutoscaler","optional":true,"cache":"none","verbs":["create"]}]`
	if got := jsonText(declared.Writes); got != want || !declared.Questions.PodLogs {
		t.Errorf("got %s and %+v", got, declared.Questions)
	}
	if warnings := strings.Join(mgr.warnings, "\n"); !strings.Contains(warnings, "pods/exec") || !strings.Contains(warnings, "gateways") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestAPathLeadsToItsResource(t *testing.T) {
	for path, want := range map[string]string{
		"/api/v1/namespaces":                               "namespaces|||",
		"/api/v1/namespaces/a/status":                      "namespaces||a|status",
		"/api/v1/namespaces/a/pods":                        "pods|a||",
		"/apis/apps/v1/namespaces/a/deployments/web/scale": "deployments|a|web|scale",
	} {
		resource, request, err := parsePath(path)
		if got := strings.Join([]string{resource.Resource, request.Namespace, request.Name, request.Subresource}, "|"); err != nil || got != want {
			t.Errorf("%s gives %s, %v", path, got, err)
		}
	}
	if _, _, err := parsePath("/apis/apps/v1"); err == nil {
		t.Error("discovery is not refused")
	}
}
