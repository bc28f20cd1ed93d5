package controllerruntime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/recorder"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"
)

// hostedManager collects what the set-up registers. The host does all that a manager would run.
type hostedManager struct {
	plugin Plugin
	call   *call

	config     *rest.Config
	httpClient *http.Client
	mapper     *mapper
	cache      *hostCache
	client     client.Client

	controllers []*hostedController
	webhooks    webhookServer
	converters  conversion.Registry
	files       *manifestFiles

	// refusals fail the load even if the set-up has ignored their errors.
	refusals []error
	warnings []string
}

var _ manager.Manager = (*hostedManager)(nil)

func newManager(plugin Plugin) (*hostedManager, error) {
	if plugin.Scheme == nil || plugin.Setup == nil {
		return nil, errors.New("the controllerruntime.Plugin needs a Scheme and a Setup")
	}
	m := &hostedManager{plugin: plugin, call: &call{}, converters: conversion.NewRegistry()}
	m.mapper = newMapper(m.call, m.knownKinds)
	transport := &apiTransport{m.call, m.mapper, cmp.Or(plugin.FieldManager, "manager")}
	m.httpClient = &http.Client{Transport: transport}
	m.config = &rest.Config{
		Host:          "http://kubernetes.default.svc",
		Transport:     transport,
		UserAgent:     transport.fieldManager,
		ContentConfig: rest.ContentConfig{ContentType: runtime.ContentTypeJSON},
		// The host limits the rate.
		QPS: -1,
	}
	if plugin.Endpoint != "" {
		http.DefaultTransport = &endpointTransport{m.call, plugin.Endpoint}
	}

	options := client.Options{HTTPClient: m.httpClient, Scheme: plugin.Scheme, Mapper: m.mapper}
	apiReader, err := client.New(m.config, options)
	if err != nil {
		return nil, err
	}
	m.cache = &hostCache{call: m.call, scheme: plugin.Scheme, mapper: m.mapper, apiReader: apiReader, refuse: m.refuse}
	options.Cache = &client.CacheOptions{Reader: m.cache}
	if m.client, err = client.New(m.config, options); err != nil {
		return nil, err
	}
	return m, m.setUp()
}

func (m *hostedManager) setUp() error {
	defer quietly()()
	running := countGoroutines()
	if err := m.plugin.Setup(m); err != nil {
		return err
	}
	if starter := running.outlived(); starter != "" {
		m.refusals = append(m.refusals, fmt.Errorf("the set-up leaves a goroutine running, from %s. %s", starter, noBackground))
	}
	for _, controller := range m.controllers {
		m.refusals = append(m.refusals, controller.findWatches())
	}
	return errors.Join(m.refusals...)
}

func (m *hostedManager) refuse(format string, arguments ...any) error {
	err := fmt.Errorf(format, arguments...)
	m.refusals = append(m.refusals, err)
	return err
}

func (m *hostedManager) warn(format string, arguments ...any) {
	m.warnings = append(m.warnings, fmt.Sprintf(format, arguments...))
}

func (m *hostedManager) Add(runnable manager.Runnable) error {
	controller, err := hostController(runnable, m.cache)
	if err != nil {
		return m.refuse("%w", err)
	}
	m.controllers = append(m.controllers, controller)
	return nil
}

func (m *hostedManager) Start(context.Context) error {
	return m.refuse("the set-up starts the manager, which the host runs: leave out mgr.Start")
}

func (m *hostedManager) unserved(what, name string) error {
	m.warn("the %s %q is not served: leave it out, since the host has its own probes and metrics", what, name)
	return nil
}

func (m *hostedManager) AddHealthzCheck(name string, _ healthz.Checker) error {
	return m.unserved("health check", name)
}

func (m *hostedManager) AddReadyzCheck(name string, _ healthz.Checker) error {
	return m.unserved("ready check", name)
}

func (m *hostedManager) AddMetricsServerExtraHandler(path string, _ http.Handler) error {
	return m.unserved("handler at", path)
}

// Elected is closed, since only the leader reconciles.
func (m *hostedManager) Elected() <-chan struct{} { return synced{}.Done() }

func (m *hostedManager) GetControllerOptions() config.Controller {
	// The set-up can run twice in one process.
	return config.Controller{SkipNameValidation: new(true), Logger: logger}
}

func (m *hostedManager) GetEventRecorderFor(string) record.EventRecorder {
	return coreRecorder{eventRecorder{m.call, m.plugin.Scheme}}
}

func (m *hostedManager) GetEventRecorder(string) recorder.EventRecorder {
	return eventRecorder{m.call, m.plugin.Scheme}
}

func (m *hostedManager) GetHTTPClient() *http.Client               { return m.httpClient }
func (m *hostedManager) GetConfig() *rest.Config                   { return m.config }
func (m *hostedManager) GetCache() cache.Cache                     { return m.cache }
func (m *hostedManager) GetScheme() *runtime.Scheme                { return m.plugin.Scheme }
func (m *hostedManager) GetClient() client.Client                  { return m.client }
func (m *hostedManager) GetFieldIndexer() client.FieldIndexer      { return m.cache }
func (m *hostedManager) GetRESTMapper() meta.RESTMapper            { return m.mapper }
func (m *hostedManager) GetAPIReader() client.Reader               { return m.cache.apiReader }
func (m *hostedManager) GetWebhookServer() webhook.Server          { return &m.webhooks }
func (m *hostedManager) GetLogger() logr.Logger                    { return logger }
func (m *hostedManager) GetConverterRegistry() conversion.Registry { return m.converters }
