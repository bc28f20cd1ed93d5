//! One module under one spec, ready to be called, with the limits that all of its calls share.

use std::fmt;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::bail;
use governor::clock::{Clock, DefaultClock};
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use tholepin_cluster::Cluster;
use tholepin_model::crd::Crd;
use tholepin_model::failure::{self, Failure};
use tholepin_model::inputs::Setup;
use tholepin_model::spec::{LogLevel, Spec};
use tholepin_sandbox::{Guest, LogLine, Module};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::evaluate::{Described, Evaluation, describe};
use crate::host::Host;
use crate::live::{Endpoints, View};
use crate::recorder::Recorder;
use crate::telemetry::{PluginMetrics, log_plugin_line};

/// Events of one plugin: so many a second, and so many at once.
const EVENT_RATE: (u32, u32) = (50, 500);
/// Log lines about one plugin's failures, likewise.
const FAILURE_LOG_RATE: (u32, u32) = (5, 200);

fn limiter((per_second, burst): (u32, u32)) -> DefaultDirectRateLimiter {
    let at_least_one = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
    RateLimiter::direct(
        Quota::per_second(at_least_one(per_second.min(1_000_000))).allow_burst(at_least_one(burst)),
    )
}

/// One version of a plugin.
pub struct Version {
    /// The plugin's name.
    pub name: String,
    /// What the operator wrote.
    pub spec: Spec,
    /// The module's digest.
    pub digest: String,
    /// Runs its calls.
    pub guest: Guest,
    /// Its controllers.
    pub setups: Vec<Arc<Setup>>,
    /// The API server, with the plugin's rights.
    pub cluster: Cluster,
    /// Its HTTP endpoints.
    pub endpoints: Arc<Endpoints>,
    /// One permit for each reconcile at once.
    pub workers: Arc<Semaphore>,
    /// Its figures, which go on across versions.
    pub metrics: Arc<PluginMetrics>,
    /// Where its reconciles are recorded.
    pub recorder: Arc<Recorder>,
    /// Cancelled when another version has taken over, or the host stops.
    pub retired: CancellationToken,
    writes: DefaultDirectRateLimiter,
    events: DefaultDirectRateLimiter,
    failure_lines: DefaultDirectRateLimiter,
    failures_unlogged: AtomicU64,
}

impl Version {
    /// Describes `module` under `spec`, and checks that the two fit. Also gives the definitions that it brings.
    pub async fn new(
        host: &Host,
        name: &str,
        spec: &Spec,
        module: Arc<Module>,
    ) -> anyhow::Result<(Arc<Version>, Vec<Crd>)> {
        let mut granted = spec.clone();
        if let Some(served) = &host.namespaces {
            if let Some(outside) = spec.namespaces.iter().flatten().find(|name| !served.contains(name)) {
                bail!(
                    "spec.namespaces has {outside}, which this host does not serve: add it with --namespace"
                );
            }
            granted.namespaces.get_or_insert_with(|| served.clone());
        }
        let digest = module.digest().to_owned();
        let Described { guest, manifest, log } = describe(&host.sandbox, module, spec).await?;
        let cluster = host.cluster.acting_as(spec.service_account.as_ref());
        let writes_per_second = spec.limits.writes_per_second;
        let version = Version {
            name: name.to_owned(),
            spec: spec.clone(),
            digest,
            guest,
            setups: Setup::all(name, &manifest, &granted),
            endpoints: Arc::new(Endpoints::new(&manifest, spec, &cluster)?),
            cluster,
            workers: Arc::new(Semaphore::new(spec.limits.workers as usize)),
            metrics: host.metrics.plugin(name),
            recorder: host.recorder.clone(),
            retired: host.stopping.child_token(),
            writes: limiter((writes_per_second, writes_per_second)),
            events: limiter(EVENT_RATE),
            failure_lines: limiter(FAILURE_LOG_RATE),
            failures_unlogged: AtomicU64::new(0),
        };
        version.log_lines(&log);
        Ok((Arc::new(version), manifest.definitions().map_err(anyhow::Error::msg)?))
    }

    /// Joins the caches that its controllers read.
    pub async fn open_views(&self, host: &Host) -> Vec<Arc<View>> {
        let open = |setup: &Arc<Setup>| {
            View::open(setup.clone(), &host.informers, &host.cluster, self.spec.service_account.as_ref())
        };
        futures::future::join_all(self.setups.iter().map(open)).await
    }

    /// Returns when the next write is within the plugin's rate.
    pub async fn pace(&self) {
        while let Err(wait) = self.writes.check() {
            tokio::time::sleep(wait.wait_time_from(DefaultClock::default().now())).await;
        }
    }

    /// Whether one more event is within the plugin's rate.
    pub fn may_record_event(&self) -> bool {
        self.events.check().is_ok()
    }

    /// Logs a line about the plugin, if its level asks for it.
    pub fn log(&self, level: LogLevel, line: fmt::Arguments<'_>) {
        if level >= self.spec.log_level {
            log_plugin_line(level, line);
        }
    }

    fn log_lines(&self, lines: &[LogLine]) {
        lines.iter().for_each(|line| self.log(line.level, format_args!("{}", line.text)));
    }

    /// Takes note of what a call used and said.
    pub fn note_call(&self, evaluation: &Evaluation) {
        let trapped = |failure: &Failure| {
            [failure::PLUGIN_CRASHED, failure::LIMIT_EXCEEDED].contains(&failure.reason.as_str())
        };
        self.metrics.note_call(
            evaluation.guest_time,
            evaluation.peak_memory,
            evaluation.result.as_ref().is_err_and(trapped),
        );
        // Retries repeat their lines, so those share the rate of the failures' own.
        if evaluation.result.is_ok() || (!evaluation.log.is_empty() && self.failure_lines.check().is_ok()) {
            self.log_lines(&evaluation.log);
        }
    }

    /// Logs a failure, unless there are so many that they would drown the log.
    pub fn note_failure(&self, failure: &Failure, attempts: u32) {
        if self.failure_lines.check().is_err() {
            self.failures_unlogged.fetch_add(1, Ordering::Relaxed);
            return;
        }
        let unlogged = Some(self.failures_unlogged.swap(0, Ordering::Relaxed)).filter(|count| *count > 0);
        tracing::error!(
            reason = failure.reason,
            error = failure.message,
            attempts,
            unlogged,
            "reconcile failed"
        );
    }
}
