//! Says so in the status of another shard's plugin if that shard has no host, since nobody else is left to.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::Value;
use tholepin_cluster::Error;
use tholepin_model::names;
use tholepin_model::object::{Key, Object};

use super::controller::PluginController;
use super::status::{self, NO_HOST, Phase};
use super::tracked::TrackedPlugin;
use crate::leader;

/// For a host with no Lease, how long a plugin may stay unclaimed. Any other waits for the length of its Lease.
const GRACE: Duration = Duration::from_secs(15);

/// What to tell the owner of a plugin that no host runs.
pub fn no_host(plugin: &Object) -> String {
    let shard = plugin.label(names::SHARD_LABEL).filter(|shard| !shard.is_empty());
    let shard = shard.map_or("the unlabelled plugins".into(), |shard| format!("the shard {shard:?}"));
    let flag = if plugin.key().namespace().is_some() { " with --tenants" } else { "" };
    format!("no host runs {shard}{flag}: start one, or correct the label {}", names::SHARD_LABEL)
}

impl PluginController {
    /// The Lease whose end would leave `plugin` with no host, which is none if it has no claim. The outer none is
    /// for a plugin that has a host, or whose Lease this host cannot see.
    fn doubt_about(&self, plugin: &Object) -> Option<Option<Key>> {
        let election = self.host.election.get();
        let Some(claim) = status::claim(plugin) else {
            // A host that is loading many plugins can be slow to claim one.
            let lease = leader::lease_name(plugin.label(names::SHARD_LABEL).filter(|it| !it.is_empty()));
            let is_led = election.is_some_and(|it| it.seems_held(&Key::new(it.key().namespace(), &lease)));
            return (!is_led || plugin.key().namespace().is_some()).then_some(None);
        };
        let (election, lease) = election.zip(claim.lease)?;
        let key = Key::new(Some(&lease.namespace), &lease.name);
        (key.namespace() == election.key().namespace() && !election.seems_held(&key)).then_some(Some(key))
    }

    async fn check_host(&self, entry: &mut TrackedPlugin) -> Result<(), Error> {
        let Some(lease) = self.doubt_about(&entry.object) else {
            entry.unhosted_since = None;
            return Ok(());
        };
        let election = self.host.election.get();
        let since = *entry.unhosted_since.get_or_insert_with(Instant::now);
        let (ready, why) = (status::ready(&entry.object), no_host(&entry.object));
        let is_said = ready["message"] == why && ready["observedGeneration"] == entry.object.generation();
        if is_said || since.elapsed() < election.map_or(GRACE, |election| election.duration()) {
            return Ok(());
        }
        if let Some((election, lease)) = election.zip(lease)
            && !election.has_ended(&lease).await?
        {
            return Ok(());
        }
        let mut status = status::with_phase(&entry.object, Phase::Stalled, NO_HOST, &why);
        status::set(
            &mut status,
            [("lastError", why.into()), ("digest", Value::Null), ("reference", Value::Null)],
        );
        self.write_status(entry, status).await
    }

    /// Checks each plugin of the other shards.
    pub(super) async fn report_unhosted(&self, known: &mut HashMap<Key, TrackedPlugin>) {
        let mut unhosted = Vec::new();
        for entry in
            known.values_mut().filter(|it| !self.is_labelled(&it.object) && !self.has_claimed(&it.object))
        {
            let result = self.check_host(entry).await;
            entry.note(result);
            if entry.unhosted_since.is_some() && status::ready(&entry.object)["reason"] == NO_HOST {
                unhosted.push((
                    entry.name(),
                    entry.object.label(names::SHARD_LABEL).unwrap_or_default().to_owned(),
                ));
            }
        }
        self.plugins.set_unhosted(self.origin, unhosted);
    }
}
