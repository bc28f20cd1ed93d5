// Package tholepin is the Go SDK for Tholepin plugins.
//
// A controller is a function from what it sees, a [Snapshot], to what it wants, a [Plan]. The host
// watches, caches, retries and writes.
//
//	var plugin = tholepin.Register(func(tholepin.NoConfig) (tholepin.Plugin, error) {
//		return tholepin.Plugin{Controllers: tholepin.Controllers{
//			tholepin.Controller[Site]{
//				For:       SiteKind,
//				Owns:      tholepin.Kinds{corev1.ConfigMapKind},
//				Reconcile: reconcile,
//			},
//		}}, nil
//	})
//
//	func reconcile(site *Site, snapshot *tholepin.Snapshot, plan *tholepin.Plan) error {
//		plan.Child(corev1.ConfigMap{
//			ObjectMeta: metav1.ObjectMeta{Name: site.Name},
//			Data:       map[string]string{"index.html": site.Spec.Page},
//		})
//		plan.Condition("Ready", true, "Published", "")
//		return nil
//	}
//
//	func main() {}
//
// A plugin can also have a [MutatingWebhook], a [ValidatingWebhook] or a [Conversion], with or without
// a controller.
//
// Each call runs in a fresh instance, which starts with the variables as the packages' initialisation left them.
//
// Reads and actions return no error. A wrong one, such as a read of an undeclared kind, ends the
// call with a failure that says why, so that it cannot be mistaken for an absence.
//
// An object is any struct with the tags of encoding/json, or an [Object]. Built-in kinds are under
// tholepin.dev/sdk/k8s. A field that is nil is left out, and so is a zero one with omitempty or
// omitzero, a struct included.
package tholepin
