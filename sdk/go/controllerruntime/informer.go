package controllerruntime

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The host runs the informers. These stand-ins only collect the event handlers of the controllers' watches.

func (c *hostCache) GetInformer(_ context.Context, object client.Object, _ ...cache.InformerGetOption) (cache.Informer, error) {
	return &informer{cache: c, object: object}, nil
}

func (c *hostCache) GetInformerForKind(ctx context.Context, kind schema.GroupVersionKind, _ ...cache.InformerGetOption) (cache.Informer, error) {
	object, err := c.scheme.New(kind)
	if err != nil {
		return nil, err
	}
	return c.GetInformer(ctx, object.(client.Object))
}

func (c *hostCache) RemoveInformer(context.Context, client.Object) error {
	return c.refuse("a plugin cannot remove an informer: leave that out, since the host stops a watch that is not used")
}

func (c *hostCache) Start(context.Context) error {
	return c.refuse("a plugin cannot start the cache: leave that out, since the host runs it")
}

func (c *hostCache) WaitForCacheSync(context.Context) bool { return true }

type informer struct {
	synced
	cache  *hostCache
	object client.Object
}

type registration = toolscache.ResourceEventHandlerRegistration

func (i *informer) AddEventHandler(handler toolscache.ResourceEventHandler) (registration, error) {
	if i.cache.starting == nil {
		return nil, i.cache.refuse("an event handler on the informer of %T would never be called: use Watches in a controller", i.object)
	}
	i.cache.starting.events = handler
	return synced{}, nil
}

func (i *informer) AddEventHandlerWithResyncPeriod(handler toolscache.ResourceEventHandler, _ time.Duration) (registration, error) {
	return i.AddEventHandler(handler)
}

func (i *informer) AddEventHandlerWithOptions(handler toolscache.ResourceEventHandler, _ toolscache.HandlerOptions) (registration, error) {
	return i.AddEventHandler(handler)
}

func (i *informer) AddIndexers(toolscache.Indexers) error {
	return i.cache.refuse("a plugin cannot add indexers to the informer of %T: use IndexField", i.object)
}

func (i *informer) RemoveEventHandler(registration) error { return nil }
func (i *informer) IsStopped() bool                       { return false }

// synced says so of anything, since the host makes a call only once its caches have synced.
type synced struct{}

func (synced) HasSynced() bool                          { return true }
func (synced) HasSyncedChecker() toolscache.DoneChecker { return synced{} }
func (synced) Name() string                             { return "the host's cache" }

func (synced) Done() <-chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}
