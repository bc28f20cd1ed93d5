package controllerruntime

import (
	"context"
	"fmt"
	"reflect"
	"runtime"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

const handlerPackage = "sigs.k8s.io/controller-runtime/pkg/handler"

// watch is one For, Owns or Watches.
type watch struct {
	source source.Source
	kind   schema.GroupVersionKind
	// object has the Go type that its predicates and its handler take.
	object        client.Object
	handler       any
	hasPredicates bool
	// events takes its events, once the source has been started.
	events toolscache.ResourceEventHandler
}

// findWatches refuses each source that does not come from the manager's cache.
func (c *hostedController) findWatches() error {
	for _, from := range *c.sources {
		field := func(name string) any {
			if value := reflect.Indirect(reflect.ValueOf(from)); value.Kind() == reflect.Struct {
				if member := value.FieldByName(name); member.IsValid() && member.CanInterface() {
					return member.Interface()
				}
			}
			return nil
		}
		object, _ := field("Type").(client.Object)
		isOurs := field("Cache") == any(c.cache)
		if informer, isInformer := field("Informer").(*informer); isInformer {
			object, isOurs = informer.object, true
		}
		predicates := reflect.ValueOf(field("Predicates"))
		if object == nil || !isOurs || predicates.Kind() != reflect.Slice {
			name, _, _ := strings.Cut(fmt.Sprintf("%T", from), "[")
			return fmt.Errorf("the controller %s watches a %s, and only the manager's cache sends events to a plugin: "+
				"watch a kind, or poll with RequeueAfter", c.name, strings.TrimPrefix(name, "*"))
		}
		kind, err := apiutil.GVKForObject(object, c.cache.scheme)
		if err != nil {
			return fmt.Errorf("the controller %s: %w", c.name, err)
		}
		if c.cache.isWhole == nil {
			c.cache.isWhole = map[schema.GroupVersionKind]bool{}
		}
		c.cache.isWhole[kind] = c.cache.isWhole[kind] || !isPartial(object)
		c.watches = append(c.watches, &watch{
			source: from, kind: kind, object: object, handler: field("Handler"), hasPredicates: predicates.Len() > 0,
		})
	}
	return nil
}

// start makes the watch's events lead to the controller's queue.
func (c *hostedController) start(w *watch) error {
	if w.events != nil {
		return nil
	}
	c.cache.starting = w
	defer func() { c.cache.starting = nil }()
	if err := w.source.Start(context.Background(), &c.queue); err != nil {
		return err
	}
	if syncing, syncs := w.source.(source.SyncingSource); syncs {
		return syncing.WaitForSync(context.Background())
	}
	return nil
}

// enqueuesItself says whether the handler is that of For.
func (w *watch) enqueuesItself() bool {
	goType := reflect.TypeOf(w.handler)
	return goType != nil && goType.Kind() == reflect.Pointer && goType.Elem().PkgPath() == handlerPackage &&
		strings.HasPrefix(goType.Elem().Name(), "TypedEnqueueRequestForObject[")
}

// enqueuesController says whether the handler is that of Owns for this kind of owner, which the host can do
// without a call. Such a handler is a struct of closures, so it is known by who reads a trial object's owners.
func (w *watch) enqueuesController(owner schema.GroupVersionKind, mapper *mapper) (isOwns bool) {
	handle, isFuncs := w.handler.(handler.Funcs)
	if !isFuncs {
		return false
	}
	defer quietly()()
	lowestLevel++
	// Another handler may not cope with the trial object.
	defer func() { isOwns = recover() == nil && isOwns }()
	ctx, object := context.Background(), &trialObject{owner: owner}
	for _, send := range []func(){
		func() { handle.Create(ctx, event.CreateEvent{Object: object}, &collector{}) },
		func() { handle.Update(ctx, event.UpdateEvent{ObjectOld: object, ObjectNew: object}, &collector{}) },
		func() { handle.Delete(ctx, event.DeleteEvent{Object: object}, &collector{}) },
	} {
		object.wasReadByOwns, mapper.last = false, schema.GroupKind{}
		if send(); !object.wasReadByOwns || mapper.last != owner.GroupKind() {
			return false
		}
	}
	return true
}

type trialObject struct {
	metav1.PartialObjectMetadata
	owner         schema.GroupVersionKind
	wasReadByOwns bool
}

func (t *trialObject) GetOwnerReferences() []metav1.OwnerReference {
	counters := make([]uintptr, 32)
	frames := runtime.CallersFrames(counters[:runtime.Callers(2, counters)])
	var callers string
	frame, more := frames.Next()
	for ; more && (strings.HasPrefix(frame.Function, handlerPackage+".") || strings.Contains(frame.Function, "meta/v1.GetControllerOf")); frame, more = frames.Next() {
		callers += frame.Function
	}
	t.wasReadByOwns = strings.Contains(frame.Function, ".enqueuesController") &&
		strings.Contains(callers, "GetControllerOf") && strings.Contains(callers, "enqueueRequestForOwner")
	return []metav1.OwnerReference{*metav1.NewControllerRef(&metav1.ObjectMeta{Name: "owner"}, t.owner)}
}
