//! What a host shows of itself: its log, its metrics and its probes.

mod log;
mod metrics;
mod recordings;
pub mod report;
pub mod server;

pub use log::{LogFormat, log_plugin_line, start_logging};
pub use metrics::{ControllerMetrics, Metrics, PluginMetrics, Verdict};
