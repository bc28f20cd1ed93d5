package main

import (
	"fmt"
	"runtime"
	"sync"

	"github.com/google/uuid"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/corev1"
)

var plugin = tholepin.Register(func(tholepin.NoConfig) (tholepin.Plugin, error) {
	return tholepin.Plugin{Controllers: tholepin.Controllers{
		tholepin.Controller[corev1.ConfigMap]{For: corev1.ConfigMapKind, Reconcile: reconcile},
	}}, nil
})

var garbage []byte

func reconcile(object *corev1.ConfigMap, snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
	switch object.Name {
	case "dependency":
		plan.Event("Made", fmt.Sprint(uuid.NewSHA1(uuid.NameSpaceDNS, []byte("python.org")), " ", uuid.New().Version()))
	case "panic":
		uuid.MustParse("x")
	case "nil":
		plan.Event("Never", tholepin.Get(snapshot, corev1.ConfigMapKind, "absent").Data["key"])
	case "collector":
		// The host allocates its answers while collections start and end, and stacks grow.
		var readers sync.WaitGroup
		found := 0
		for range 4 {
			readers.Go(func() {
				for i := range 250 {
					garbage = make([]byte, 1000*i)
					snapshot.Random(i)
					if tholepin.List(snapshot, corev1.ConfigMapKind)[0].Name == "collector" {
						found++
					}
				}
			})
		}
		readers.Wait()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		plan.Event("Read", fmt.Sprint(found, memory.NumGC > 10))
	}
	return nil
}

func main() {}
