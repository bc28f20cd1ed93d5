//! Where one plugin's log lines, metrics and recordings go.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use governor::DefaultDirectRateLimiter;
use tholepin_model::failure::{self, Failure};
use tholepin_model::object::Object;
use tholepin_model::spec::LogLevel;
use tholepin_sandbox::{LogLine, Outcome};

use crate::conflicts::Conflicts;
use crate::evaluate::Evaluation;
use crate::metrics::PluginMetrics;
use crate::recorder::Recorder;
use crate::shared::Runtime;
use crate::throttle::limiter;

/// Log lines about one plugin's failures: so many a second, and so many at once.
const FAILURE_LOG_RATE: (u32, u32) = (5, 200);

/// The tracing target of lines that the plugin's own `logLevel` has already filtered.
pub const PLUGIN_TARGET: &str = "plugin";

/// Logs a line of or about the plugin whose span is current.
fn log_plugin_line(level: LogLevel, line: fmt::Arguments<'_>) {
    match level {
        LogLevel::Debug => tracing::debug!(target: PLUGIN_TARGET, "{line}"),
        LogLevel::Info => tracing::info!(target: PLUGIN_TARGET, "{line}"),
        LogLevel::Warn => tracing::warn!(target: PLUGIN_TARGET, "{line}"),
        LogLevel::Error => tracing::error!(target: PLUGIN_TARGET, "{line}"),
    }
}

/// One plugin's log, metrics and recorder.
pub struct Telemetry {
    /// Its metrics, which outlive a reload.
    pub metrics: Arc<PluginMetrics>,
    /// Where its reconciles are recorded.
    pub recorder: Arc<Recorder>,
    /// Where its conflicts with other plugins are recorded.
    pub conflicts: Arc<Conflicts>,
    log_level: LogLevel,
    failure_lines: DefaultDirectRateLimiter,
    failures_unlogged: AtomicU64,
}

impl Telemetry {
    pub(super) fn new(runtime: &Runtime, plugin: &str, log_level: LogLevel) -> Self {
        Telemetry {
            metrics: runtime.metrics.plugin(plugin),
            recorder: runtime.recorder.clone(),
            conflicts: runtime.conflicts.clone(),
            log_level,
            failure_lines: limiter(FAILURE_LOG_RATE),
            failures_unlogged: AtomicU64::new(0),
        }
    }

    /// Logs a line about the plugin, if its level asks for it.
    pub fn log(&self, level: LogLevel, line: fmt::Arguments<'_>) {
        if level >= self.log_level {
            log_plugin_line(level, line);
        }
    }

    pub(super) fn log_lines(&self, lines: &[LogLine]) {
        lines.iter().for_each(|line| self.log(line.level, format_args!("{}", line.text)));
    }

    /// Takes note of what a reconcile's call used and said.
    pub fn note_call(&self, Evaluation { result, log, guest_time, peak_memory }: &Evaluation) {
        self.note(result.as_ref().err(), log, *guest_time, *peak_memory);
    }

    /// The same for a webhook's call.
    pub fn note_outcome<T>(&self, Outcome { result, log, guest_time, peak_memory }: &Outcome<T>) {
        self.note(result.as_ref().err(), log, *guest_time, *peak_memory);
    }

    fn note(&self, failure: Option<&Failure>, log: &[LogLine], guest_time: Duration, peak_memory: u64) {
        let trapped = |failure: &Failure| {
            [failure::PLUGIN_CRASHED, failure::LIMIT_EXCEEDED].contains(&failure.reason.as_str())
        };
        self.metrics.note_call(guest_time, peak_memory, failure.is_some_and(trapped));
        // Every retry logs the same lines again, so a failed call's lines share the rate limit for
        // failures.
        if failure.is_none() || (!log.is_empty() && self.failure_lines.check().is_ok()) {
            self.log_lines(log);
        }
    }

    /// Whether one more failure may be logged. If so, it gives the number of those that were not, if any.
    fn may_log_failure(&self) -> Option<Option<u64>> {
        if self.failure_lines.check().is_err() {
            self.failures_unlogged.fetch_add(1, Ordering::Relaxed);
            return None;
        }
        Some(Some(self.failures_unlogged.swap(0, Ordering::Relaxed)).filter(|count| *count > 0))
    }

    /// Logs the failure of the webhook at this path, within the same rate limit as other failures.
    pub fn note_webhook_failure(&self, webhook: &str, failure: &Failure) {
        let Some(unlogged) = self.may_log_failure() else { return };
        tracing::error!(
            webhook,
            reason = failure.reason,
            error = failure.message,
            unlogged,
            "webhook failed"
        );
    }

    /// Logs the failure of a call of `route`, within the same rate limit. `dropped` is the object whose change is
    /// not routed again.
    pub fn note_route_failure(&self, dropped: Option<&Object>, failure: &Failure) {
        let Some(unlogged) = self.may_log_failure() else { return };
        let dropped = dropped.map(|object| format!("{} {}", object.kind(), object.key()));
        tracing::error!(
            dropped,
            reason = failure.reason,
            error = failure.message,
            unlogged,
            "event handler failed"
        );
    }

    /// Logs a failure, unless there are so many that they would drown the log.
    pub fn note_failure(&self, failure: &Failure, attempts: u32) {
        let Some(unlogged) = self.may_log_failure() else { return };
        tracing::error!(
            reason = failure.reason,
            error = failure.message,
            attempts,
            unlogged,
            "reconcile failed"
        );
    }
}
