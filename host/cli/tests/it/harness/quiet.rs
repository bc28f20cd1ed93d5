//! Showing that a host does nothing, without sleeping to see whether it does.
//!
//! Wait for the state that you expect first. Then [`Host::settle`] waits out the echoes of the
//! host's own writes, and [`Host::assert_at_rest`] proves that one more reconcile writes nothing.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::json;

use super::host::Host;
use super::kinds::{Kind, SERVICE_ACCOUNT};
use super::wait::eventually;

/// How many scrapes in a row must show the same idle host.
const STILL_SCRAPES: usize = 4;

impl Host {
    /// Waits until no key is queued, no worker is active and no counter moves, over several round
    /// trips through etcd. Those slow down with the machine, as the events on their way do.
    /// An object that keeps failing lets the host settle once its backoff is long enough.
    #[track_caller]
    pub fn settle(&self) {
        let mut last = None;
        let mut still = 0;
        eventually("the host to go quiet", || {
            while still < STILL_SCRAPES {
                self.round_trip();
                let now = self.work_done_if_idle();
                let is_still = now.is_some() && now == last;
                last = now;
                if !is_still {
                    still = 0;
                    return false;
                }
                still += 1;
            }
            true
        });
    }

    /// Asks for a reconcile of an object in the test's namespace, and waits until it is over.
    /// The host has then seen every earlier change to objects of that kind.
    #[track_caller]
    pub fn reconcile(&self, kind: Kind, name: &str) {
        self.settle();
        let finished = || self.metrics().sum("controller_runtime_reconcile_total", &[]);
        let before = finished();
        self.world.patch(kind, name, annotation("tholepin.dev/reconcile-at"));
        eventually(&format!("a reconcile of {} {name}", kind.kind), || finished() > before);
        self.settle();
    }

    /// Asserts that writes have ceased: the host goes quiet, and reconciling this object once more
    /// sends none.
    #[track_caller]
    pub fn assert_at_rest(&self, kind: Kind, name: &str) {
        self.settle();
        let audit = self.world.audit_from_now();
        self.reconcile(kind, name);
        audit.assert_no_writes();
    }

    fn work_done_if_idle(&self) -> Option<[f64; 3]> {
        let metrics = self.metrics();
        // A host with patterns keeps asking whether the cluster's kinds have changed.
        let unchanged: f64 = metrics.values("rest_client_requests_total", &[("code", "304")]).iter().sum();
        let requests = metrics.sum("rest_client_requests_total", &[]) - unchanged;
        // A host that runs no controller has none of their series.
        if metrics.values("tholepin_plugin_ready", &[]).iter().all(|ready| *ready == 0.0)
            && metrics.values("workqueue_depth", &[]).is_empty()
        {
            return Some([0.0, 0.0, requests]);
        }
        let busy =
            metrics.sum("workqueue_depth", &[]) + metrics.sum("controller_runtime_active_workers", &[]);
        let [reconciles, adds] =
            ["controller_runtime_reconcile_total", "workqueue_adds_total"].map(|name| metrics.sum(name, &[]));
        (busy == 0.0).then_some([reconciles, adds, requests])
    }

    /// A real write, to an object that no host under test watches.
    fn round_trip(&self) {
        let accounts = self.world.within(super::plane::ACCOUNTS);
        for _ in 0..2 {
            accounts.patch(SERVICE_ACCOUNT, self.world.namespace(), annotation("sentinel"));
        }
    }
}

/// A patch that gives this annotation a value that it never had.
fn annotation(key: &str) -> serde_json::Value {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    json!({"metadata": {"annotations": {key: COUNT.fetch_add(1, Ordering::Relaxed).to_string()}}})
}
