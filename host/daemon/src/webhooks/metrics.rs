//! One webhook's metrics, which outlive a reload.

use std::collections::BTreeMap;
use std::time::Instant;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use tholepin_runtime::metrics::SECONDS;

/// The metrics of the webhook at one path.
pub struct WebhookMetrics {
    /// Requests, by the status code of their answer.
    pub requests: Mutex<BTreeMap<u16, u64>>,
    /// How long they took.
    pub seconds: Histogram,
    /// Requests under way.
    pub in_flight: Gauge,
    /// Calls that crashed.
    pub panics: Counter,
    /// Requests that were denied.
    pub denials: Counter,
}

impl Default for WebhookMetrics {
    fn default() -> Self {
        let (in_flight, panics, denials) = Default::default();
        // As in controller-runtime, these two series exist from the start, so that a rate can be taken.
        let requests = Mutex::new(BTreeMap::from([(200, 0), (500, 0)]));
        WebhookMetrics { requests, seconds: Histogram::new(SECONDS), in_flight, panics, denials }
    }
}

/// A request under way. It is also counted if the client gives up, which drops it.
pub(super) struct InFlight<'a> {
    metrics: &'a WebhookMetrics,
    began: Instant,
    pub code: u16,
}

impl WebhookMetrics {
    pub(super) fn begin(&self, began: Instant) -> InFlight<'_> {
        self.in_flight.inc();
        InFlight { metrics: self, began, code: 500 }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.metrics.in_flight.dec();
        self.metrics.seconds.observe(self.began.elapsed().as_secs_f64());
        *self.metrics.requests.lock().entry(self.code).or_default() += 1;
    }
}
