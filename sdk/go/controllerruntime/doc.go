// Package controllerruntime runs an existing controller-runtime controller as a Tholepin plugin. Its
// Reconciler, its SetupWithManager and its webhooks stay as they are. Only main is new:
//
//	//go:embed config
//	var manifests embed.FS
//
//	func init() {
//		controllerruntime.Register(func(struct{}) (controllerruntime.Plugin, error) {
//			return controllerruntime.Plugin{Scheme: scheme, Manifests: manifests, Setup: setup}, nil
//		})
//	}
//
//	func setup(mgr ctrl.Manager) error {
//		return (&GuestbookReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
//	}
//
//	func main() {}
//
// The manager's client is controller-runtime's own. Its cache is the host's, and its requests go through the
// host. Each call starts from the state that the set-up left, so a Reconciler remembers nothing in its fields.
package controllerruntime
