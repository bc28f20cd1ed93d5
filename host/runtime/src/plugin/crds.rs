//! Installs and updates the CRDs that a plugin brings. It changes only those that the same plugin
//! installed, and never drops a version in which objects may be stored.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tholepin_cluster::{Backoff, Mode};
use tholepin_model::crd::Crd;
use tholepin_model::object::Kind;
use tholepin_model::object::{Key, Object};
use tholepin_model::plan::{Operation, Write};
use tholepin_model::spec::CrdPolicy;
use tholepin_model::{fields, names};

use super::crd_conversion;
use super::loaded::LoadedPlugin;

/// About eight seconds in all. A cluster with several API servers takes five.
const ESTABLISHING: Backoff = Backoff { first: Duration::from_millis(20), longest: Duration::from_secs(2) };

/// Which changes to CRDs to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Install what is absent.
    Absent,
    /// Also make the updates without which its caches cannot sync, and refuse one that is unsafe.
    Needed,
    /// Make every update.
    All,
}

/// Brings the cluster's definitions in line with `crds`, as far as the plugin's policy allows.
pub async fn install(plugin: &LoadedPlugin, crds: &[Crd], reach: Reach) -> anyhow::Result<()> {
    // An update may add a version, which must not be served for a moment without its conversion.
    if reach != Reach::Absent && !crds.is_empty() {
        crd_conversion::register(plugin).await?;
    }
    for crd in crds.iter().filter(|_| plugin.spec.crds != CrdPolicy::Skip) {
        let mut attempts = 1..3;
        loop {
            let result = install_one(plugin, crd, reach).await;
            // Another plugin brought it at the same moment, or the server was writing its status.
            let conflict = |error: &anyhow::Error| {
                error.downcast_ref().and_then(tholepin_cluster::Error::code) == Some(409)
            };
            if !result.as_ref().is_err_and(conflict) || attempts.next().is_none() {
                result.with_context(|| format!("cannot install the CRD {}", crd.name()))?;
                break;
            }
        }
    }
    if reach == Reach::All {
        for (crd, current) in unconverted(plugin, crds).await? {
            let context = || format!("cannot withdraw the conversion of the CRD {}", crd.name());
            crd_conversion::release(plugin, &current).await.with_context(context)?;
        }
    }
    Ok(())
}

/// Those of `crds` that call the plugin, although this version has no conversions for them. Each comes with the
/// cluster's copy.
pub(super) async fn unconverted<'a>(
    plugin: &LoadedPlugin,
    crds: &'a [Crd],
) -> anyhow::Result<Vec<(&'a Crd, Arc<Object>)>> {
    let (mut found, is_served) = (Vec::new(), plugin.webhook_target.borrow().is_some());
    for crd in crds.iter().filter(|crd| is_served && !crd.is_converted()) {
        let current = match plugin.cluster.get(&Crd::resource(), &Key::new(None, crd.name())).await {
            Err(error) if error.code() == Some(403) => None,
            other => other.with_context(|| format!("cannot read the CRD {}", crd.name()))?,
        };
        found.extend(current.filter(|it| crd_conversion::is_registered(plugin, it)).map(|it| (crd, it)));
    }
    Ok(found)
}

/// A change to a CRD that the cluster has.
pub struct CrdUpdate {
    /// The CRD as it is.
    pub old: Crd,
    /// The CRD that the plugin brings.
    pub new: Crd,
}

impl CrdUpdate {
    /// Each version that only the new CRD serves, with one that is served now.
    pub(super) fn stand_ins(&self) -> Vec<(Kind, Kind)> {
        let served: Vec<Kind> = self.old.resources().map(|resource| resource.kind).collect();
        let added = self.new.resources().filter(|resource| !served.contains(&resource.kind));
        added.filter_map(|resource| Some((resource.kind, served.last()?.clone()))).collect()
    }
}

/// The updates that [`install`] would make with [`Reach::All`]. It changes nothing.
pub(super) async fn updates(plugin: &LoadedPlugin, crds: &[Crd]) -> anyhow::Result<Vec<CrdUpdate>> {
    let mut updates = Vec::new();
    for crd in crds.iter().filter(|_| plugin.spec.crds == CrdPolicy::Update) {
        let context = || format!("cannot install the CRD {}", crd.name());
        let current = match plugin.cluster.get(&Crd::resource(), &Key::new(None, crd.name())).await {
            Err(error) if error.code() == Some(403) => None,
            other => other.with_context(context)?,
        };
        if let Some(current) = current
            && needs_update(plugin, &current, crd).with_context(context)?
        {
            let old = Crd::new(current.value()?, None).map_err(anyhow::Error::msg)?;
            updates.push(CrdUpdate { old, new: crd.clone() });
        }
    }
    Ok(updates)
}

/// The CRD as it is applied: a file that was exported from a cluster has the server's own fields too.
pub fn body_of(crd: &Crd) -> Value {
    let mut body = crd.value().clone();
    let exported = json!({"creationTimestamp": null, "generation": null, "managedFields": null, "resourceVersion": null, "uid": null});
    json_patch::merge(&mut body, &json!({"status": null, "metadata": exported}));
    body
}

async fn is_served(plugin: &LoadedPlugin, crd: &Crd) -> anyhow::Result<bool> {
    for resource in crd.resources().collect::<Vec<_>>() {
        if plugin.cluster.discover(&resource.kind).await?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn install_one(plugin: &LoadedPlugin, crd: &Crd, reach: Reach) -> anyhow::Result<()> {
    let (resource, key, manager) =
        (Arc::new(Crd::resource()), Key::new(None, crd.name()), names::manager(&plugin.name));
    let mut body = body_of(crd);

    let current = match plugin.cluster.get(&resource, &key).await {
        // Someone with more RBAC permissions installed the CRD, so updating it is left to them.
        Err(error) if error.code() == Some(403) && is_served(plugin, crd).await? => return Ok(()),
        other => other?,
    };
    let write = match &current {
        None => {
            if let Some(conversion) = crd_conversion::stanza(plugin).filter(|_| crd.is_converted()) {
                body["spec"]["conversion"] = conversion;
            }
            Write::at(&resource, &key, &manager, Operation::Create { body, generated: false })
        }
        Some(_) if reach == Reach::Absent || plugin.spec.crds == CrdPolicy::Create => return Ok(()),
        Some(current) if !needs_update(plugin, current, crd)? => return Ok(()),
        Some(_) if reach == Reach::Needed && is_served(plugin, crd).await? => return Ok(()),
        Some(current) => Write::to(&resource, current, &manager, Operation::Apply(body)),
    };
    plugin.cluster.write(&write, current.as_deref(), Mode::Real).await?;
    tracing::info!("{write}");
    if current.is_none() && crd.is_converted() {
        crd_conversion::register(plugin).await?;
    }
    wait_until_served(plugin, crd).await;
    Ok(())
}

/// Waits briefly for the API server to serve a new kind, so that the plugin does not report it as missing.
async fn wait_until_served(plugin: &LoadedPlugin, crd: &Crd) {
    for attempt in 1..=10 {
        if !is_served(plugin, crd).await.is_ok_and(|served| !served) {
            return;
        }
        tokio::time::sleep(ESTABLISHING.delay(attempt)).await;
    }
}

fn needs_update(plugin: &LoadedPlugin, current: &Object, crd: &Crd) -> anyhow::Result<bool> {
    let former = plugin.spec.take_over.former_plugins(&plugin.name);
    let is_ours = |name: &String| current.managers().applied(&names::manager(name), "").is_some();
    if !former.iter().chain([&plugin.name]).any(is_ours) || current.is_deleting() {
        return Ok(false);
    }
    let live = current.value()?;
    for stored in live["status"]["storedVersions"].as_array().into_iter().flatten() {
        ensure!(
            crd.versions().any(|version| version["name"] == *stored),
            "it would drop the stored version {stored}: keep that version, or migrate its objects and take it out of status.storedVersions"
        );
    }
    Ok(!fields::is_applied(&body_of(crd), current, &names::manager(&plugin.name), ""))
}
