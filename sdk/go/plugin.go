package tholepin

import (
	"fmt"

	"tholepin.dev/sdk/internal/codec"
	"tholepin.dev/sdk/internal/host"
)

// Plugin is all that a module declares.
type Plugin struct {
	// CRDs are the definitions that the plugin brings.
	CRDs []CRD
	// Endpoints name the HTTP services that it calls. The operator gives their URLs and credentials.
	Endpoints []string
	// Metrics are those that its plans record, and that the host serves.
	Metrics Metrics
	// Controllers has at most one for each kind, and at most one [Singleton].
	Controllers Controllers
	// Admission has at most one [MutatingWebhook] and one [ValidatingWebhook] for each kind.
	Admission Webhooks
	// Conversions lead between the versions of the CRDs that it brings.
	Conversions Conversions
}

// CRD holds CustomResourceDefinitions, usually from a file under //go:embed.
type CRD struct {
	// Text is YAML or JSON, with one document or several.
	Text string `json:"text"`
	// Group, if set, is the API group to install them under instead.
	Group string `json:"group,omitempty"`
}

// NoConfig is the config of a plugin that takes none.
type NoConfig struct{}

// Registration is a registered plugin, for package tholepintest to run.
type Registration *host.Guest

// Register makes the module a plugin. Call it once, in a package-level variable or in init: main
// never runs.
//
// On each call, setup gets the operator's config and declares the plugin. Its error refuses the
// load, and so does a field of the config that C does not have, unless C has an [Extra].
func Register[C any](setup func(config C) (Plugin, error)) Registration {
	declare := func(text string) (Plugin, error) {
		var config C
		if err := (codec.Decoder{Strict: true}).Unmarshal(text, &config); err != nil {
			return Plugin{}, fmt.Errorf("the config does not fit the plugin: %w", err)
		}
		return setup(config)
	}
	host.Freezing = codec.Prepare
	host.Registered = &host.Guest{
		Describe: func(config string) (string, error) {
			plugin, err := declare(config)
			if err != nil {
				return "", err
			}
			return plugin.manifest()
		},
		Reconcile: func(seen host.Snapshot, wanted host.Plan) *host.Failure {
			return failureOf(catchEnd(func() error {
				plugin, err := declare(seen.Config())
				if err != nil {
					return Permanent("%w", err)
				}
				return plugin.Controllers[seen.Controller()].run(seen, wanted)
			}))
		},
		Admit: func(request string, seen host.Snapshot) (answer string, failure *host.Failure) {
			failure = failureOf(catchEnd(func() error {
				plugin, err := declare(seen.Config())
				if err == nil {
					answer, err = plugin.Admission.admit(request, seen)
				}
				return err
			}))
			return answer, failure
		},
		Convert: func(entry int, config string, objects []string) error {
			plugin, err := declare(config)
			if err != nil {
				return err
			}
			return catchEnd(func() error { return plugin.Conversions.convert(entry, objects) })
		},
		Complete: func(config string, object any) (complete map[string]any, err error) {
			plugin, err := declare(config)
			if err != nil {
				return nil, err
			}
			err = catchEnd(func() error {
				complete = plugin.kinds().object(object)
				return nil
			})
			return complete, err
		},
	}
	return host.Registered
}

func (p Plugin) kinds() (declared declaredKinds) {
	for _, controller := range p.Controllers {
		declared = append(declared, controller.kinds()...)
	}
	for _, webhook := range p.Admission {
		declared = append(declared, webhook.kinds()...)
	}
	for _, conversion := range p.Conversions {
		declared = append(declared, conversion.kinds()...)
	}
	return declared
}

func (p Plugin) manifest() (string, error) {
	type endpoint struct {
		Name string `json:"name"`
	}
	manifest := struct {
		CRDs        []CRD                `json:"crds,omitempty"`
		Endpoints   []endpoint           `json:"endpoints,omitempty"`
		Metrics     []metricEntry        `json:"metrics,omitempty"`
		Controllers []controllerManifest `json:"controllers"`
		Admission   []admissionManifest  `json:"admission,omitempty"`
		Conversions []conversionManifest `json:"conversions,omitempty"`
	}{CRDs: p.CRDs, Controllers: []controllerManifest{}}
	for _, name := range p.Endpoints {
		manifest.Endpoints = append(manifest.Endpoints, endpoint{name})
	}
	for _, metric := range p.Metrics {
		manifest.Metrics = append(manifest.Metrics, metric.metric())
	}
	for _, controller := range p.Controllers {
		declared, err := controller.manifest()
		if err != nil {
			return "", err
		}
		manifest.Controllers = append(manifest.Controllers, declared)
	}
	for _, webhook := range p.Admission {
		declared, err := webhook.manifest()
		if err != nil {
			return "", err
		}
		manifest.Admission = append(manifest.Admission, declared)
	}
	for _, conversion := range p.Conversions {
		declared, err := conversion.manifest()
		if err != nil {
			return "", err
		}
		manifest.Conversions = append(manifest.Conversions, declared)
	}
	return codec.Marshal(manifest)
}
