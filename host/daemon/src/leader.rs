//! Leader election. A standby has its plugins compiled and its caches synced, and writes nothing. A leader
//! that has lost its Lease exits, since it cannot know what happened meanwhile.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use tholepin_cluster::Election;
use tholepin_model::object::Key;

use crate::host::Host;

/// The name of a shard's Lease.
pub fn lease_name(shard: Option<&str>) -> String {
    shard.map_or_else(|| "tholepin".to_owned(), |shard| format!("tholepin-{shard}"))
}

/// Joins the election for the Lease of the host's shard, in `namespace`.
pub fn join(host: &Host, namespace: &str, duration: Duration) -> Arc<Election> {
    // As in client-go, the identity is the pod's name plus a unique suffix. Commands find the leader by
    // that name.
    let machine = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/proc/sys/kernel/hostname"));
    let machine = machine.as_deref().map_or("tholepin", str::trim);
    let identity = format!("{machine}_{}", hex::encode(rand::random::<[u8; 8]>()));
    let key = Key::new(Some(namespace), &lease_name(host.shard.as_deref()));
    Arc::new(Election::new(&host.runtime.cluster, &host.runtime.informers, key, identity, duration))
}

/// Waits to become the leader, then renews the Lease. Returns only when leadership is lost, with the
/// reason.
pub async fn lead(host: &Host, election: &Election) -> anyhow::Error {
    let (lease, identity) = (election.key().to_string(), election.identity());
    tracing::info!(lease, identity, "standing by");
    let mut said = String::new();
    let trouble = |error: String| {
        if said != error {
            tracing::warn!(lease, error, "cannot take the lease");
            said = error;
        }
    };
    if host.runtime.stopping.run_until_cancelled(election.win(trouble)).await.is_none() {
        return std::future::pending().await;
    }
    // The caches may not yet show the last leader's last writes.
    host.runtime.informers.catch_up();
    host.leading.send_replace(true);
    tracing::info!(lease, identity, "leading");
    anyhow!("lost the lease {lease}: {}", election.hold().await)
}
