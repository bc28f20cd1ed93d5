package controllerruntime

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"tholepin.dev/sdk/internal/host"
)

// hostedController is one of controller-runtime's controllers, which is never started.
type hostedController struct {
	controller.Controller
	name  string
	cache *hostCache
	// sources is where it keeps those of its watches until it starts.
	sources *[]source.Source
	watches []*watch
	queue   collector
}

func hostController(runnable manager.Runnable, cache *hostCache) (*hostedController, error) {
	inner, isController := runnable.(controller.Controller)
	value := reflect.Indirect(reflect.ValueOf(runnable))
	// A controller has no method that gives its watches.
	var sources reflect.Value
	if value.Kind() == reflect.Struct && value.CanAddr() {
		sources = value.FieldByName("startWatches")
	}
	switch {
	case !sources.IsValid() && !isController:
		return nil, fmt.Errorf("the set-up adds the runnable %T. %s", runnable, noBackground)
	case !isController:
		return nil, fmt.Errorf("the controller %s has its own type of request: use reconcile.Request", value.FieldByName("Name"))
	case !sources.IsValid() || sources.Type() != reflect.TypeFor[[]source.Source]():
		return nil, fmt.Errorf("cannot find the watches of the controller %T: use controller-runtime 0.25", runnable)
	}
	return &hostedController{
		Controller: inner,
		name:       value.FieldByName("Name").String(),
		cache:      cache,
		sources:    (*[]source.Source)(sources.Addr().UnsafePointer()),
	}, nil
}

type objectHead struct {
	Metadata struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	} `json:"metadata"`
}

func (c *hostedController) reconcile(object string, wanted host.Plan) *host.Failure {
	var head objectHead
	if err := json.Unmarshal([]byte(object), &head); err != nil {
		return permanent(err)
	}
	running := countGoroutines()
	ctx, cancel := context.WithCancel(ctrllog.IntoContext(context.Background(), logger.WithValues("controller", c.name)))

	result, err := c.Reconcile(ctx, reconcile.Request{NamespacedName: types.NamespacedName(head.Metadata)})

	cancel()
	if starter := running.outlived(); starter != "" {
		slog.Warn(fmt.Sprintf("a goroutine from %s is stopped, since Reconcile has returned. %s", starter, noBackground))
	}
	switch {
	case len(*c.sources) > len(c.watches):
		return permanent(errors.New("Reconcile adds a watch, which ends with the call: add it in the set-up, " +
			"or just read the objects, since a change to what was read brings another reconcile"))
	case errors.Is(err, reconcile.TerminalError(nil)):
		return permanent(err)
	case apierrors.IsConflict(err):
		// It is routine, so it gets no Warning event.
		wanted.Retry(err.Error())
	case err != nil:
		return &host.Failure{Err: err, Options: "{}"}
	case result.RequeueAfter > 0:
		wanted.RequeueAfter(milliseconds(result.RequeueAfter))
	case result.Requeue:
		wanted.Retry("Reconcile asked for a requeue")
	}
	return nil
}

// milliseconds rounds up, so that a short wait never becomes none.
func milliseconds(duration time.Duration) uint64 {
	return uint64(max(duration-1, 0)/time.Millisecond) + 1
}
