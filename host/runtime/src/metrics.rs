//! The metrics of controllers, plugins and API requests. A plugin's series are removed with the plugin.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use tholepin_model::metric::Metric;

use crate::own_metrics::{self, OwnMetrics};
use crate::queue::Queue;

/// The buckets of every histogram of durations.
pub const SECONDS: [f64; 14] =
    [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];

/// How a reconcile ended, in controller-runtime's terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReconcileResult {
    /// Nothing is left to do.
    Success,
    /// It failed.
    Error,
    /// It asked for a retry, or met a conflict.
    Requeue,
    /// It asked to be requeued after a delay.
    RequeueAfter,
}

/// One controller's metrics.
pub struct ControllerMetrics {
    /// Its workqueue.
    pub queue: Arc<Queue>,
    /// Reconciles, by [`ReconcileResult`].
    pub results: [Counter; 4],
    /// How long reconciles took.
    pub reconcile_seconds: Histogram,
    /// How long keys waited in the workqueue.
    pub queue_seconds: Histogram,
    /// How long workers spent processing keys.
    pub work_seconds: Histogram,
    /// Permanent failures.
    pub terminal_errors: Counter,
    /// Failures and retries.
    pub retries: Counter,
    /// Reconciles under way.
    pub active: Gauge,
    /// The most reconciles that may run at once.
    pub workers: Gauge,
    /// Memory of the tombstones that wait.
    pub tombstone_bytes: Gauge,
    /// Tombstones for which there was no room.
    pub tombstones_dropped: Counter,
}

impl ControllerMetrics {
    /// Counts one reconcile.
    pub fn note(&self, verdict: ReconcileResult, took: Duration) {
        self.results[verdict as usize].inc();
        self.reconcile_seconds.observe(took.as_secs_f64());
    }
}

/// One plugin's metrics.
#[derive(Default)]
pub struct PluginMetrics {
    /// Calls of the guest.
    pub calls: Counter,
    /// Changes that led to no call, because a projection hides them from the plugin.
    pub calls_saved: Counter,
    /// Time spent in calls.
    pub guest_seconds: Counter<f64, AtomicU64>,
    /// The most memory of any call.
    pub peak_memory: Gauge,
    /// Calls that crashed or ran into a limit.
    pub traps: Counter,
    /// Writes that were sent.
    pub writes_sent: Counter,
    /// Writes that were left out because they would change nothing.
    pub writes_saved: Counter,
    /// Versions that took over from another.
    pub reloads: Counter,
    /// Those that its manifest declares.
    pub own: OwnMetrics,
}

impl PluginMetrics {
    /// Counts one call.
    pub fn note_call(&self, guest_time: Duration, peak_memory: u64, trapped: bool) {
        self.calls.inc();
        self.guest_seconds.inc_by(guest_time.as_secs_f64());
        self.peak_memory.inner().fetch_max(peak_memory as i64, Ordering::Relaxed);
        self.traps.inc_by(trapped.into());
    }
}

/// All of a host's metrics.
#[derive(Default)]
pub struct Metrics {
    controllers: Mutex<BTreeMap<String, Weak<ControllerMetrics>>>,
    plugins: Mutex<BTreeMap<String, Weak<PluginMetrics>>>,
    /// By method and status.
    requests: Mutex<BTreeMap<(String, Option<u16>), u64>>,
}

fn alive<T>(all: &Mutex<BTreeMap<String, Weak<T>>>) -> Vec<(String, Arc<T>)> {
    let mut all = all.lock();
    all.retain(|_, metrics| metrics.strong_count() > 0);
    all.iter().filter_map(|(name, metrics)| Some((name.clone(), metrics.upgrade()?))).collect()
}

impl Metrics {
    /// Registers new metrics for the controller of this name.
    pub fn controller(&self, name: String, queue: Arc<Queue>) -> Arc<ControllerMetrics> {
        let metrics = Arc::new(ControllerMetrics {
            queue,
            results: Default::default(),
            reconcile_seconds: Histogram::new(SECONDS),
            queue_seconds: Histogram::new(SECONDS),
            work_seconds: Histogram::new(SECONDS),
            terminal_errors: Counter::default(),
            retries: Counter::default(),
            active: Gauge::default(),
            workers: Gauge::default(),
            tombstone_bytes: Gauge::default(),
            tombstones_dropped: Counter::default(),
        });
        self.controllers.lock().insert(name, Arc::downgrade(&metrics));
        metrics
    }

    /// The metrics of the plugin of this name, which its versions share.
    pub fn plugin(&self, name: &str) -> Arc<PluginMetrics> {
        let mut all = self.plugins.lock();
        let slot = all.entry(name.to_owned()).or_default();
        let metrics = slot.upgrade().unwrap_or_default();
        *slot = Arc::downgrade(&metrics);
        metrics
    }

    /// Refuses a metric of `plugin` that could not be in one scrape with another plugin's.
    pub fn check_own(&self, plugin: &str, metrics: &[Metric]) -> anyhow::Result<()> {
        let is_rival =
            |other: &String| other != plugin && own_metrics::prefix(other) == own_metrics::prefix(plugin);
        for (other, taken) in
            self.plugins().iter().filter(|(other, _)| !metrics.is_empty() && is_rival(other))
        {
            for taken in taken.own.declared() {
                if let Some(metric) = metrics.iter().find(|metric| metric.clashes_with(&taken)) {
                    anyhow::bail!(
                        "its metric {} clashes with the metric {} of the plugin {other}: rename one, or give both one type",
                        metric.name,
                        taken.name
                    );
                }
            }
        }
        Ok(())
    }

    /// Each controller that runs, by name.
    pub fn controllers(&self) -> Vec<(String, Arc<ControllerMetrics>)> {
        alive(&self.controllers)
    }

    /// Each plugin that is loaded, by name.
    pub fn plugins(&self) -> Vec<(String, Arc<PluginMetrics>)> {
        alive(&self.plugins)
    }

    /// Requests to the API server, by method and status.
    pub fn requests(&self) -> BTreeMap<(String, Option<u16>), u64> {
        self.requests.lock().clone()
    }

    /// Counts one request to the API server.
    pub fn note_request(&self, method: &str, status: Option<u16>) {
        *self.requests.lock().entry((method.to_owned(), status)).or_default() += 1;
    }
}
