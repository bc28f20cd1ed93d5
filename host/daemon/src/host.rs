//! What all of a host's plugins share.

use std::sync::Arc;

use tholepin_cluster::{Cluster, Informers};
use tholepin_sandbox::Sandbox;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::plugin::last_good::LastGood;
use crate::telemetry::Metrics;

/// One running host.
pub struct Host {
    /// The API server, with the host's own rights.
    pub cluster: Cluster,
    /// The shared caches.
    pub informers: Informers,
    /// Where guests run.
    pub sandbox: Sandbox,
    /// The figures for `/metrics`.
    pub metrics: Arc<Metrics>,
    /// The namespaces that it serves. None for all.
    pub namespaces: Option<Vec<String>>,
    /// Each plugin's last good version.
    pub last_good: LastGood,
    /// The work that a clean stop waits for.
    pub tasks: TaskTracker,
    /// Cancelled when it is to stop.
    pub stopping: CancellationToken,
}
