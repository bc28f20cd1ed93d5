// Gives each ConfigMap a value from the start-up, and one from each source of randomness.
package main

import (
	secure "crypto/rand"
	"fmt"
	"hash/maphash"
	old "math/rand"
	"math/rand/v2"
	"time"

	tholepin "tholepin.dev/sdk"
	"tholepin.dev/sdk/k8s/corev1"
)

var atStart = 0

var _ = tholepin.Register(func(tholepin.NoConfig) (tholepin.Plugin, error) {
	return tholepin.Plugin{Controllers: tholepin.Controllers{
		tholepin.Controller[corev1.ConfigMap]{For: corev1.ConfigMapKind, Reconcile: draw},
	}}, nil
})

func draw(object *corev1.ConfigMap, _ *tholepin.Snapshot, plan *tholepin.Plan) error {
	if object.Data["drawn"] == "" {
		drawn := fmt.Sprintf("%v %x %x %.8s %x", atStart, old.Uint32(), rand.Uint32(), secure.Text(), uint32(maphash.String(maphash.MakeSeed(), "")))
		plan.Patch(object, tholepin.Object{"data": tholepin.Object{"drawn": drawn, "at": time.Now().String()}})
	}
	return nil
}

func main() {}
