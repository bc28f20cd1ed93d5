//! The steps of a rollout that concern webhooks. Conversions are served first, because the caches need them.

use std::time::Duration;

use anyhow::anyhow;
use tholepin_model::object::Kind;
use tholepin_runtime::live::Wait;
use tholepin_runtime::plugin::{LoadError, LoadedPlugin, PreparedPlugin, crd_conversion};

use crate::host::Host;

const POLL: Duration = Duration::from_millis(500);

/// Refuses a plugin whose webhooks this host cannot serve.
pub async fn check(host: &Host, plugin: &LoadedPlugin) -> Result<(), LoadError> {
    let Some(webhooks) = &host.webhooks else {
        let needs = match &plugin.converter {
            Some(_) => "it converts between the versions of a CRD",
            None if plugin.lacks_server && plugin.controllers.is_empty() => "it has only webhooks",
            None => return Ok(()),
        };
        return Err(LoadError::permanent(anyhow!(
            "{needs}, and this host serves no webhooks: start it with --webhook-addr"
        )));
    };
    // A namespace selector does not hold for a cluster-scoped kind, so the plugin would judge everyone's objects.
    for admitter in
        plugin.admitters.iter().filter(|it| plugin.namespaces.is_some() && !it.config.defines_kind)
    {
        let kind = admitter.config.kind();
        let resource =
            host.runtime.cluster.discover(kind).await.map_err(|error| LoadError::transient(error.into()))?;
        match resource {
            Some(resource) if resource.namespaced || kind.is_core("Namespace") => {}
            Some(_) => {
                let why =
                    format!("it judges {kind}, which is cluster-scoped, and it is confined to namespaces");
                return Err(LoadError::permanent(anyhow!(
                    "{why}: grant it all, or set spec.webhooks.admission to false"
                )));
            }
            None => {
                return Err(LoadError::transient(anyhow!(
                    "the kind {} does not exist: install its CRD",
                    kind.as_entry()
                )));
            }
        }
    }
    match plugin.has_webhooks() {
        true => webhooks.wait_for_certificate().await.map_err(LoadError::transient),
        false => Ok(()),
    }
}

/// As [`PreparedPlugin::synced`]. It calls `announce` if all that is left is caches that need the plugin's own
/// conversions: a Service sends those requests only to a replica that is ready.
pub async fn synced(prepared: &PreparedPlugin, announce: impl FnOnce()) -> Option<Wait> {
    let Some(converter) = &prepared.plugin.converter else { return prepared.synced().await };
    let own: Vec<Kind> = converter.crds.iter().flat_map(|crd| crd.kinds()).collect();
    let needs_only_itself = async {
        loop {
            // Most caches sync at once, and the replica is then ready in the usual way.
            tokio::time::sleep(POLL).await;
            if prepared.views.waits().iter().all(|wait| own.contains(wait.kind())) {
                announce();
                return std::future::pending().await;
            }
        }
    };
    tokio::select! {
        wait = prepared.synced() => wait,
        wait = needs_only_itself => wait,
    }
}

/// For a plugin that was removed: withdraws its conversions, or warns that a CRD still needs them.
pub async fn leave(host: &Host, plugin: &LoadedPlugin) {
    if !host.is_leading() {
        return;
    }
    match crd_conversion::release_unneeded(plugin).await {
        Ok(needed) => {
            needed.iter().for_each(|crd| tracing::warn!(crd, "{}", still_needed(crd, "put the plugin back")))
        }
        Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot withdraw its conversions"),
    }
}

/// What to tell the operator about a CRD that needs a plugin which is going. `undo` is how to keep the plugin.
pub fn still_needed(crd: &str, undo: &str) -> String {
    format!(
        "the CRD {crd} still needs its conversion, without which its objects cannot be read: \
         {undo}, delete the CRD, or leave it one served and stored version"
    )
}
