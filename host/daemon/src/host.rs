//! What all of a host's plugins share.

use std::sync::Arc;

use tholepin_cluster::{Cluster, Informers};
use tholepin_sandbox::Sandbox;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::plugin::allowed::Allowed;
use crate::plugin::last_good::LastGood;
use crate::recorder::Recorder;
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
    /// Recent reconciles.
    pub recorder: Arc<Recorder>,
    /// The namespaces that it serves. None for all.
    pub namespaces: Option<Vec<String>>,
    /// Each plugin's last good version.
    pub last_good: LastGood,
    /// The shard whose plugins it runs. None for those that name none.
    pub shard: Option<String>,
    /// Whether it may act. It starts as a standby only when there is an election.
    pub leading: watch::Sender<bool>,
    /// What of its own a cluster `Plugin` may use.
    pub allowed: Allowed,
    /// Whether new versions must pass the gate.
    pub gates: bool,
    /// The work that a clean stop waits for.
    pub tasks: TaskTracker,
    /// Cancelled when it is to stop.
    pub stopping: CancellationToken,
}

impl Host {
    /// Whether it may act.
    pub fn is_leading(&self) -> bool {
        *self.leading.borrow()
    }
}
