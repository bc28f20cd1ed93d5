// The AppService controller and the CronJob webhooks on controller-runtime. ../README.md describes its flags.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"tholepin.dev/bench/controller-runtime/appservice"
)

var (
	groupList      = flag.String("groups", "", "the API groups to run a controller for, separated by commas")
	workers        = flag.Int("workers", 4, "reconciles at once, for each controller")
	filtered       = flag.Bool("filtered", false, "label its Deployments, and cache only those")
	cachePods      = flag.Bool("cache-pods", false, "hold every Pod in a cache with default settings")
	metricsAddr    = flag.String("metrics-addr", "127.0.0.1:8080", "where to serve /readyz, /reconciles and /metrics")
	webhookAddr    = flag.String("webhook-addr", "", "where to serve the CronJob webhooks, as IP:PORT")
	webhookCertDir = flag.String("webhook-cert-dir", "", "the folder of tls.crt and tls.key for the webhooks")
)

// progress is what the driver polls, since a page of all metrics would cost this side more than the others.
type progress struct {
	synced     atomic.Bool
	reconciles atomic.Int64
}

func (p *progress) pages() map[string]http.Handler {
	return map[string]http.Handler{
		"/reconciles": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintln(w, p.reconciles.Load())
		}),
		"/readyz": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if !p.synced.Load() {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}),
	}
}

func main() {
	flag.Parse()
	ctrl.SetLogger(zap.New())
	if err := run(ctrl.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	groups := strings.FieldsFunc(*groupList, func(r rune) bool { return r == ',' })
	if len(groups) == 0 && !*cachePods && *webhookAddr == "" {
		return errors.New("there is nothing to do: give --groups, --cache-pods or --webhook-addr")
	}
	if *filtered && len(groups) != 1 {
		return errors.New("--filtered takes exactly one group")
	}
	// It comes with client-side rate limits off.
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := clientgoscheme.AddToScheme(scheme); err != nil {
		return err
	}
	for _, group := range groups {
		appservice.AddToScheme(scheme, group)
	}

	var webhooks webhook.Server
	if *webhookAddr != "" {
		addCronJob(scheme)
		if webhooks, err = newWebhookServer(*webhookAddr, *webhookCertDir); err != nil {
			return fmt.Errorf("--webhook-addr: %w", err)
		}
	}

	var caching cache.Options
	if !*cachePods {
		caching.DefaultTransform = cache.TransformStripManagedFields()
	}
	if *filtered {
		ours := labels.SelectorFromSet(labels.Set{appservice.ManagedByLabel: appservice.ControllerName(groups[0])})
		caching.ByObject = map[client.Object]cache.ByObject{&appsv1.Deployment{}: {Label: ours}}
	}
	var state progress
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:        scheme,
		Cache:         caching,
		Metrics:       metricsserver.Options{BindAddress: *metricsAddr, ExtraHandlers: state.pages()},
		WebhookServer: webhooks,
	})
	if err != nil {
		return err
	}

	if webhooks != nil {
		if err := (cronJobWebhook{}).register(mgr); err != nil {
			return err
		}
	}
	if *cachePods {
		if _, err := mgr.GetCache().GetInformer(ctx, &corev1.Pod{}); err != nil {
			return err
		}
	}
	if len(groups) > 0 {
		if err := appservice.IndexDeployments(ctx, mgr); err != nil {
			return err
		}
	}
	for _, group := range groups {
		if _, err := mgr.GetCache().GetInformer(ctx, appservice.New(group)); err != nil {
			return err
		}
		r := &appservice.Reconciler{Client: mgr.GetClient(), Group: group, Labelled: *filtered, Reconciles: &state.reconciles}
		if err := r.SetupWithManager(mgr, *workers); err != nil {
			return err
		}
	}
	err = mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		state.synced.Store(mgr.GetCache().WaitForCacheSync(ctx))
		return nil
	}))
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}
