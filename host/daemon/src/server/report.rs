//! What `/status` says: each plugin, its queue and its failing objects. A failure's text may quote
//! a tenant's data, so it and the object's name are left out for anyone who has not been admitted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::host::Host;
use crate::rollout::status::Status;

/// How many failing objects of each kind are named.
const NAMED: usize = 20;

/// One host.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// The host's own version.
    pub version: String,
    /// False for a standby.
    pub leading: bool,
    /// Its shard, if it has one.
    pub shard: Option<String>,
    /// Whether messages and failing objects are included.
    pub detailed: bool,
    /// By name.
    pub plugins: Vec<PluginReport>,
}

/// One plugin.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginReport {
    /// Its name.
    pub name: String,
    /// One word, as in the reason of a `Plugin`'s Ready condition.
    pub state: String,
    /// What keeps it from running as specified.
    pub message: Option<String>,
    /// What the operator should know, although it runs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The module that runs.
    pub digest: Option<String>,
    /// Its reference by digest, if it came from a registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// Its last versions, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<VersionReport>,
    /// The kinds that it reconciles.
    pub kinds: Vec<String>,
    /// Objects that are due.
    pub queued: usize,
    /// Objects that are being reconciled.
    pub active: usize,
    /// Objects whose last reconcile failed.
    pub failing: usize,
    /// The first of those.
    pub failures: Vec<FailureReport>,
}

/// One version of a plugin.
#[derive(Debug, Serialize, Deserialize)]
pub struct VersionReport {
    /// When it took over.
    pub since: String,
    /// Its module's reference or digest.
    pub module: String,
}

/// One failing object.
#[derive(Debug, Serialize, Deserialize)]
pub struct FailureReport {
    /// Its kind and key.
    pub object: String,
    /// One word.
    pub reason: String,
    /// What failed.
    pub message: String,
    /// Failures in a row.
    pub attempts: u32,
}

impl Report {
    /// How `host` and these plugins are doing.
    pub fn new(host: &Host, statuses: BTreeMap<String, Status>, detailed: bool) -> Report {
        let leading = host.is_leading();
        let plugin = |(name, status): (String, Status)| {
            let obstacle = status.obstacle();
            let state = match &status.problem {
                Some(problem) => problem.reason(),
                None if !status.settled => "Loading",
                None if status.suspended => "Suspended",
                None if !leading => "Standby",
                None => obstacle.as_ref().map_or("Running", |(reason, _)| reason),
            };
            let states = status.controller_states.all();
            let stats = || states.iter().map(|state| state.queue.stats());
            let (failing, first) = status.failing(if detailed { NAMED } else { 0 });
            let failures = first.into_iter().map(|(object, failure)| FailureReport {
                object,
                reason: failure.reason,
                message: failure.message,
                attempts: failure.attempts,
            });
            let versions = status.history.versions.iter().filter(|_| detailed);
            let history = versions
                .map(|it| VersionReport { since: it.since.to_string(), module: it.module().to_owned() });
            PluginReport {
                reference: status.reference().filter(|_| detailed).map(str::to_owned),
                history: history.collect(),
                name,
                state: state.to_owned(),
                message: status
                    .problem
                    .as_ref()
                    .map(ToString::to_string)
                    .or(obstacle.map(|(_, message)| message))
                    .filter(|_| detailed),
                digest: status.digest().map(str::to_owned),
                warnings: if detailed { status.warnings() } else { Vec::new() },
                kinds: status.kinds().iter().map(ToString::to_string).collect(),
                queued: stats().map(|stats| stats.depth).sum(),
                active: stats().map(|stats| stats.busy).sum(),
                failing,
                failures: failures.collect(),
            }
        };
        Report {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            leading,
            shard: host.shard.clone(),
            detailed,
            plugins: statuses.into_iter().map(plugin).collect(),
        }
    }
}
