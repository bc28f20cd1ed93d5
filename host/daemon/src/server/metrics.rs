//! The metrics at `/metrics`: controller-runtime's under its own names, so that its dashboards work, and
//! ours as `tholepin_*`. A plugin's series are removed with the plugin.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::registry::Registry;
use tholepin_cluster::CacheStats;
use tholepin_runtime::metrics::{ControllerMetrics, PluginMetrics, ReconcileResult};

use crate::host::Host;
use crate::plugins::Plugins;
use crate::rollout::status::{Problem, Status};
use crate::webhooks::{WebhookMetrics, Webhooks};
use crate::{leader, log, process};

const RESULTS: [&str; 4] = ["success", "error", "requeue", "requeue_after"];

/// The metrics as OpenMetrics text.
pub fn render(host: &Host, all: &Plugins) -> String {
    let (server, caches) = (host.runtime.cluster.server(), host.runtime.informers.stats());
    let leading = (leader::lease_name(host.shard.as_deref()), host.is_leading());
    let metrics = &host.runtime.metrics;
    let recorder_bytes = host.runtime.recorder.bytes();
    let webhooks = host.webhooks.as_ref().map(Webhooks::metrics).unwrap_or_default();
    let certificate_expiry = host.webhooks.as_ref().and_then(Webhooks::certificate_expiry);
    let host = server.split("://").last().unwrap_or(server).to_owned();
    let (controllers, plugins, requests) = (metrics.controllers(), metrics.plugins(), metrics.requests());
    let mut registry = Registry::default();
    registry.register_collector(Box::new(Scrape {
        host,
        leading,
        recorder_bytes,
        controllers,
        plugins,
        requests,
        caches,
        statuses: all.statuses(),
        unhosted: all.unhosted(),
        webhooks,
        certificate_expiry,
    }));
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    text
}

struct Scrape {
    host: String,
    /// The name of its Lease, and whether it may act.
    leading: (String, bool),
    recorder_bytes: usize,
    controllers: Vec<(String, Arc<ControllerMetrics>)>,
    plugins: Vec<(String, Arc<PluginMetrics>)>,
    requests: BTreeMap<(String, Option<u16>), u64>,
    caches: Vec<CacheStats>,
    statuses: BTreeMap<String, Status>,
    /// The plugins of other shards that have no host, each with its shard.
    unhosted: Vec<(String, String)>,
    webhooks: Vec<(String, Arc<WebhookMetrics>)>,
    certificate_expiry: Option<i64>,
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scrape")
    }
}

type Labels = Vec<(&'static str, String)>;

fn family<M: EncodeMetric>(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    series: impl Iterator<Item = (Labels, M)>,
) -> fmt::Result {
    let mut series = series.peekable();
    let Some(kind) = series.peek().map(|(_, metric)| metric.metric_type()) else { return Ok(()) };
    let mut family = encoder.encode_descriptor(name, help, None, kind)?;
    series.try_for_each(|(labels, metric)| metric.encode(family.encode_family(&labels)?))
}

fn gauge(value: impl TryInto<i64>) -> ConstGauge {
    ConstGauge::new(value.try_into().unwrap_or(i64::MAX))
}

impl Scrape {
    fn each_controller<M>(
        &self,
        pick: impl Fn(&ControllerMetrics) -> M,
    ) -> impl Iterator<Item = (Labels, M)> {
        self.controllers
            .iter()
            .map(move |(name, metrics)| (vec![("controller", name.clone())], pick(metrics)))
    }

    fn each_queue<M>(&self, pick: impl Fn(&ControllerMetrics) -> M) -> impl Iterator<Item = (Labels, M)> {
        self.each_controller(pick)
            .map(|(labels, metric)| ([vec![("name", labels[0].1.clone())], labels].concat(), metric))
    }

    fn each_plugin<M>(&self, pick: impl Fn(&PluginMetrics) -> M) -> impl Iterator<Item = (Labels, M)> {
        self.plugins.iter().map(move |(name, metrics)| (vec![("plugin", name.clone())], pick(metrics)))
    }

    fn each_status<M>(&self, pick: impl Fn(&Status) -> M) -> impl Iterator<Item = (Labels, M)> {
        self.statuses.iter().map(move |(name, status)| (vec![("plugin", name.clone())], pick(status)))
    }

    fn each_cache(&self, pick: impl Fn(&CacheStats) -> usize) -> impl Iterator<Item = (Labels, ConstGauge)> {
        self.caches.iter().map(move |cache| {
            let (kind, namespace) = (cache.kind.clone(), cache.namespace.clone().unwrap_or_default());
            (
                vec![("api_version", kind.api_version), ("kind", kind.kind), ("scope", namespace)],
                gauge(pick(cache)),
            )
        })
    }

    #[rustfmt::skip]
    fn encode_controller_runtime(&self, e: &mut DescriptorEncoder) -> fmt::Result {
        let results = self.each_controller(|c| c.results.clone()).flat_map(|(labels, counters)| {
            RESULTS.into_iter().zip(counters).map(move |(result, counter)| ([labels.clone(), vec![("result", result.into())]].concat(), counter))
        });
        let requests = self.requests.iter().map(|((method, status), count)| {
            let code = status.map_or_else(|| "<error>".to_owned(), |status| status.to_string());
            (vec![("code", code), ("host", self.host.clone()), ("method", method.clone())], ConstCounter::new(*count))
        });
        family(e, "controller_runtime_reconcile", "Reconciles, by result.", results)?;
        family(e, "controller_runtime_reconcile_errors", "Reconciles that failed.", self.each_controller(|c| c.results[ReconcileResult::Error as usize].clone()))?;
        family(e, "controller_runtime_terminal_reconcile_errors", "Permanent failures.", self.each_controller(|c| c.terminal_errors.clone()))?;
        family(e, "controller_runtime_reconcile_time_seconds", "Time of a reconcile, with its writes.", self.each_controller(|c| c.reconcile_seconds.clone()))?;
        family(e, "controller_runtime_active_workers", "Reconciles under way.", self.each_controller(|c| c.active.clone()))?;
        family(e, "controller_runtime_max_concurrent_reconciles", "The most reconciles at once.", self.each_controller(|c| c.workers.clone()))?;
        family(e, "workqueue_depth", "Objects in the workqueue.", self.each_queue(|c| gauge(c.queue.stats().depth)))?;
        family(e, "workqueue_adds", "Adds to the workqueue.", self.each_queue(|c| ConstCounter::new(c.queue.stats().adds)))?;
        family(e, "workqueue_retries", "Failures and retries.", self.each_queue(|c| c.retries.clone()))?;
        family(e, "workqueue_queue_duration_seconds", "Time that an object waited in the workqueue.", self.each_queue(|c| c.queue_seconds.clone()))?;
        family(e, "workqueue_work_duration_seconds", "Time that a worker spent on an object.", self.each_queue(|c| c.work_seconds.clone()))?;
        let seconds = |time: Duration| ConstGauge::new(time.as_secs_f64());
        family(e, "workqueue_unfinished_work_seconds", "Time spent so far on the reconciles under way.", self.each_queue(|c| seconds(c.queue.busy_for().iter().sum())))?;
        family(e, "workqueue_longest_running_processor_seconds", "Time spent so far on the longest of them.", self.each_queue(|c| seconds(c.queue.busy_for().into_iter().max().unwrap_or_default())))?;
        family(e, "leader_election_master_status", "1 if this host leads.", [(vec![("name", self.leading.0.clone())], gauge(self.leading.1))].into_iter())?;
        family(e, "rest_client_requests", "Requests to the API server.", requests)
    }

    fn each_webhook<M>(&self, pick: impl Fn(&WebhookMetrics) -> M) -> impl Iterator<Item = (Labels, M)> {
        self.webhooks.iter().map(move |(path, metrics)| (vec![("webhook", path.clone())], pick(metrics)))
    }

    #[rustfmt::skip]
    fn encode_webhooks(&self, e: &mut DescriptorEncoder) -> fmt::Result {
        let requests = self.each_webhook(|w| w.requests.lock().clone()).flat_map(|(labels, counts)| {
            counts.into_iter().map(move |(code, count)| ([vec![("code", code.to_string())], labels.clone()].concat(), ConstCounter::new(count)))
        });
        family(e, "controller_runtime_webhook_requests", "Requests to a webhook, by HTTP status.", requests)?;
        family(e, "controller_runtime_webhook_latency_seconds", "Time to answer a request.", self.each_webhook(|w| w.seconds.clone()))?;
        family(e, "controller_runtime_webhook_requests_in_flight", "Requests under way.", self.each_webhook(|w| w.in_flight.clone()))?;
        family(e, "controller_runtime_webhook_panics", "Requests on which the plugin crashed.", self.each_webhook(|w| w.panics.clone()))?;
        family(e, "tholepin_webhook_denials", "Requests that were denied.", self.each_webhook(|w| w.denials.clone()))?;
        let Some(expiry) = self.certificate_expiry else { return Ok(()) };
        gauge(expiry).encode(e.encode_descriptor("tholepin_webhook_certificate_expiry_seconds", "When the host's own certificate expires.", None, MetricType::Gauge)?)
    }

    #[rustfmt::skip]
    fn encode_ours(&self, e: &mut DescriptorEncoder) -> fmt::Result {
        let failing = |status: &Status| gauge(status.failing(0).0);
        family(e, "tholepin_plugin_ready", "1 if the plugin runs as it is specified.", self.each_status(|s| gauge(s.running.is_some() && s.problem.is_none() && s.obstacle().is_none())))?;
        family(e, "tholepin_plugin_held", "1 if the gate holds a new version.", self.each_status(|s| gauge(matches!(s.problem, Some(Problem::Held(_))))))?;
        family(e, "tholepin_plugin_canary", "1 if a new version has only a share of the objects.", self.each_status(|s| gauge(matches!(s.problem, Some(Problem::Canary { .. })))))?;
        let unhosted = self.unhosted.iter().map(|(plugin, shard)| (vec![("plugin", plugin.clone()), ("shard", shard.clone())], gauge(1)));
        family(e, "tholepin_plugin_unhosted", "1 for a plugin of another shard that no host runs.", unhosted)?;
        let build = vec![("version", env!("CARGO_PKG_VERSION").to_owned()), ("arch", std::env::consts::ARCH.to_owned())];
        family(e, "tholepin_build_info", "The host's version, in its labels.", [(build, gauge(1))].into_iter())?;
        family(e, "tholepin_failing_objects", "Objects whose last reconcile failed.", self.each_status(failing))?;
        family(e, "tholepin_tombstone_bytes", "Memory of the tombstones that wait.", self.each_controller(|c| c.tombstone_bytes.clone()))?;
        family(e, "tholepin_tombstones_dropped", "Tombstones for which there was no room.", self.each_controller(|c| c.tombstones_dropped.clone()))?;
        family(e, "tholepin_calls", "Calls of the plugin.", self.each_plugin(|p| p.calls.clone()))?;
        family(e, "tholepin_guest_seconds", "Time spent in the plugin.", self.each_plugin(|p| p.guest_seconds.clone()))?;
        family(e, "tholepin_guest_peak_memory_bytes", "The most memory of any call.", self.each_plugin(|p| p.peak_memory.clone()))?;
        family(e, "tholepin_traps", "Calls that crashed or ran into a limit.", self.each_plugin(|p| p.traps.clone()))?;
        family(e, "tholepin_writes_sent", "Writes sent to the API server.", self.each_plugin(|p| p.writes_sent.clone()))?;
        family(e, "tholepin_calls_saved", "Changes that led to no call because of a projection.", self.each_plugin(|p| p.calls_saved.clone()))?;
        family(e, "tholepin_writes_saved", "Writes left out because they would change nothing.", self.each_plugin(|p| p.writes_saved.clone()))?;
        family(e, "tholepin_reloads", "Versions that took over from another.", self.each_plugin(|p| p.reloads.clone()))?;
        ConstGauge::encode(&gauge(self.recorder_bytes), e.encode_descriptor("tholepin_recorder_bytes", "Memory of the flight recorder.", None, MetricType::Gauge)?)?;
        ConstCounter::new(log::queue::dropped_lines() as u64).encode(e.encode_descriptor("tholepin_log_lines_dropped", "Log lines that standard error did not take.", None, MetricType::Counter)?)?;
        family(e, "tholepin_cache_objects", "Objects in a shared cache.", self.each_cache(|cache| cache.objects))?;
        family(e, "tholepin_cache_bytes", "Memory of the objects in a shared cache.", self.each_cache(|cache| cache.bytes))
    }
}

fn encode_process(encoder: &mut DescriptorEncoder) -> fmt::Result {
    let counter =
        encoder.encode_descriptor("process_cpu_seconds", "Processor time.", None, MetricType::Counter)?;
    ConstCounter::new(process::cpu_time().as_secs_f64()).encode(counter)?;
    for (name, help, value) in [
        ("process_resident_memory_bytes", "Resident memory.", process::resident_bytes()),
        ("process_open_fds", "Open files.", process::open_files()),
        ("process_max_fds", "The limit on open files.", process::most_files()),
    ] {
        if let Some(value) = value {
            gauge(value).encode(encoder.encode_descriptor(name, help, None, MetricType::Gauge)?)?;
        }
    }
    Ok(())
}

impl Collector for Scrape {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        self.encode_controller_runtime(&mut encoder)?;
        encode_process(&mut encoder)?;
        self.encode_ours(&mut encoder)?;
        self.encode_webhooks(&mut encoder)?;
        super::own_metrics::encode(&self.plugins, &mut encoder)
    }
}
