//! One running host: the runtime, and what the daemon needs to decide what runs on it.

use std::sync::{Arc, OnceLock};

use tholepin_cluster::Election;
use tholepin_runtime::shared::Runtime;
use tokio::sync::watch;

use crate::allowed::Allowed;
use crate::last_good::LastGood;
use crate::signature::Keys;
use crate::webhooks::Webhooks;

/// One running host.
pub struct Host {
    /// What its plugins run on.
    pub runtime: Runtime,
    /// Each plugin's last good version.
    pub last_good: LastGood,
    /// The shard whose plugins it runs. None for those that name none.
    pub shard: Option<String>,
    /// Whether it may act. It starts as a standby only when there is an election.
    pub leading: watch::Sender<bool>,
    /// Which of the host's own resources a cluster `Plugin` may use.
    pub allowed: Allowed,
    /// Its part in the election, once it has joined one.
    pub election: OnceLock<Arc<Election>>,
    /// One of these must have signed each module, unless there are none.
    pub required_keys: Keys,
    /// Whether new versions must pass the gate.
    pub gates: bool,
    /// Its webhook server, if it has one.
    pub webhooks: Option<Webhooks>,
}

impl Host {
    /// Whether it may act.
    pub fn is_leading(&self) -> bool {
        *self.leading.borrow()
    }
}
