package controllerruntime

import (
	"encoding/json"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

type change struct {
	Type   string          `json:"type"`
	Of     kindName        `json:"of"`
	Object json.RawMessage `json:"object"`
	Old    json.RawMessage `json:"old"`
}

type routedKey struct {
	Change    int    `json:"change"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	AfterMs   uint64 `json:"afterMs,omitempty"`
}

// route sends each change through the predicates and the handler of each watch on its kind.
func (c *hostedController) route(text string) (string, error) {
	var changes []change
	if err := json.Unmarshal([]byte(text), &changes); err != nil {
		return "", err
	}
	c.queue = collector{keys: []routedKey{}}
	for index, change := range changes {
		c.queue.change = index
		for _, watch := range c.watches {
			if nameOf(watch.kind) != change.Of {
				continue
			}
			if err := c.send(watch, change); err != nil {
				return "", err
			}
		}
	}
	return jsonText(c.queue.keys), nil
}

func (c *hostedController) send(w *watch, change change) error {
	if err := c.start(w); err != nil {
		return err
	}
	object, err := decodeLike(w.object, change.Object)
	if err != nil {
		return err
	}
	switch change.Type {
	case "deleted":
		w.events.OnDelete(object)
	case "updated":
		old, err := decodeLike(w.object, change.Old)
		if err != nil {
			return err
		}
		w.events.OnUpdate(old, object)
	default:
		w.events.OnAdd(object, change.Type == "initial")
	}
	return nil
}

// collector is the queue that event handlers add to. The real one is the host's.
type collector struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	change int
	keys   []routedKey
}

func (c *collector) AddAfter(request reconcile.Request, delay time.Duration) {
	key := routedKey{Change: c.change, Namespace: request.Namespace, Name: request.Name}
	if delay > 0 {
		key.AfterMs = milliseconds(delay)
	}
	c.keys = append(c.keys, key)
}

func (c *collector) Add(request reconcile.Request)            { c.AddAfter(request, 0) }
func (c *collector) AddRateLimited(request reconcile.Request) { c.AddAfter(request, 0) }
func (c *collector) Forget(reconcile.Request)                 {}
func (c *collector) NumRequeues(reconcile.Request) int        { return 0 }
func (c *collector) Len() int                                 { return 0 }
func (c *collector) ShuttingDown() bool                       { return false }
