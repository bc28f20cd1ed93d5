package controllerruntime

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	tholepin "tholepin.dev/sdk"
	_ "tholepin.dev/sdk/internal/abi/routing"
	"tholepin.dev/sdk/internal/host"
)

// Plugin is what a project's main and its config folder say.
type Plugin struct {
	// Scheme has the project's types and the built-in ones.
	Scheme *runtime.Scheme
	// Setup registers the controllers, indexes and webhooks. It cannot use the cluster, and must not start
	// the manager.
	Setup func(mgr manager.Manager) error

	// Manifests holds YAML files in any folders, usually under //go:embed. Its CRDs are installed. Its Roles
	// and ClusterRoles say which kinds the controllers may use, and its webhook configurations what each
	// webhook judges.
	Manifests fs.FS
	// CRDs and Rules add to those in Manifests.
	CRDs  []tholepin.CRD
	Rules []rbacv1.PolicyRule
	// Kinds names the kinds that the rules cover and Scheme lacks, which are used as unstructured objects.
	Kinds []schema.GroupVersionKind

	// FieldManager is that of each write that names none. The native binary's is its file name. The default is
	// "manager", as in a kubebuilder project.
	FieldManager string
	// Endpoint, if set, is the name of an endpoint that http.DefaultTransport sends its requests to. The
	// operator's allow must cover their URLs.
	Endpoint string
}

const noConfig = "{}"

// Register makes the module a plugin. Call it once, in init and after the scheme is complete: main never runs.
//
// declare gets the operator's config. It and Setup run when the module is built, with an empty config, and
// again in each call of a plugin that has another. So register what can be registered only once in init.
func Register[C any](declare func(config C) (Plugin, error)) {
	setUp := func(text string) (*hostedManager, error) {
		var config C
		decoder := json.NewDecoder(strings.NewReader(text))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&config); err != nil {
			return nil, fmt.Errorf("the config does not fit the plugin: %w", err)
		}
		plugin, err := declare(config)
		if err != nil {
			return nil, err
		}
		return newManager(plugin)
	}
	built, buildError := setUp(noConfig)
	if buildError == nil {
		built.warmUp()
	}
	managerFor := func(config string) (*hostedManager, error) {
		if config == noConfig {
			return built, buildError
		}
		return setUp(config)
	}
	// The set-up cannot use the cluster, here or at the build, so the call begins only after it.
	during := func(seen host.Snapshot, call func(*hostedManager) *host.Failure) *host.Failure {
		mgr, err := managerFor(seen.Config())
		if err != nil {
			return permanent(err)
		}
		mgr.call.begin(seen)
		return call(mgr)
	}

	host.Thawed = func() { utilrand.Seed(rand.Int64()) }
	host.Registered = &host.Guest{
		Describe: func(config string) (string, error) {
			mgr, err := managerFor(config)
			if err != nil {
				return "", err
			}
			manifest, err := mgr.manifest()
			for _, warning := range mgr.warnings {
				slog.Warn(warning)
			}
			return manifest, err
		},
		Reconcile: func(seen host.Snapshot, wanted host.Plan) *host.Failure {
			return during(seen, func(mgr *hostedManager) *host.Failure {
				return mgr.controllers[seen.Controller()].reconcile(seen.Object(), wanted)
			})
		},
		Route: func(changes string, seen host.Snapshot) (answer string, failure *host.Failure) {
			failure = during(seen, func(mgr *hostedManager) *host.Failure {
				var err error
				answer, err = mgr.controllers[seen.Controller()].route(changes)
				return permanent(err)
			})
			return answer, failure
		},
		Admit: func(request string, seen host.Snapshot) (answer string, failure *host.Failure) {
			failure = during(seen, func(mgr *hostedManager) *host.Failure {
				var err error
				answer, err = mgr.admit(request, seen)
				return permanent(err)
			})
			return answer, failure
		},
		Convert: func(entry int, config string, objects []string) error {
			mgr, err := managerFor(config)
			if err != nil {
				return err
			}
			return mgr.convert(entry, objects)
		},
	}
}

// permanent is nil if err is.
func permanent(err error) *host.Failure {
	if err == nil {
		return nil
	}
	return &host.Failure{Err: err, Options: `{"permanent":true}`}
}

// call is the host's side of the call under way. It is empty in the set-up and in a conversion.
type call struct {
	snapshot host.Snapshot
	direct   host.Direct
}

var errNoCluster = errors.New("a plugin cannot use the cluster in its set-up or in a conversion: " +
	"do that in Reconcile, or take the answer from the plugin's config")

func (c *call) begin(seen host.Snapshot) { c.snapshot, c.direct = seen, host.DirectOf(seen) }

// jsonText is for values of this package, which can always be written.
func jsonText(value any) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// kindName is a kind as the contract spells it.
type kindName struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
}

func nameOf(kind schema.GroupVersionKind) kindName {
	return kindName{kind.GroupVersion().String(), kind.Kind}
}

// objectName is a reference to an object.
type objectName struct {
	kindName
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	UID       string `json:"uid,omitempty"`
}
