//! Takes a plugin's webhooks out of the cluster, with or without a host.

use std::sync::Arc;

use anyhow::{Context, Result};
use tholepin_cluster::{Cluster, Mode};
use tholepin_model::crd::Crd;
use tholepin_model::names;
use tholepin_model::object::{Key, Object, Resource};
use tholepin_model::plan::{Operation, Propagation, Write};
use tholepin_runtime::plugin::crd_conversion;

/// A CRD that the plugin has pointed at a host for its conversion.
pub struct Converted {
    /// The CRD.
    pub crd: Arc<Object>,
    /// Whether it serves, or has stored objects in, more than one version.
    pub is_needed: bool,
}

/// Whether the objects of `resource` are webhook configurations.
pub(super) fn configures(resource: &Resource) -> bool {
    resource.kind.group() == "admissionregistration.k8s.io"
        && resource.kind.kind.ends_with("WebhookConfiguration")
}

/// Whether a host has made this webhook configuration for `plugin`.
pub(super) fn is_of(configuration: &Object, plugin: &str) -> bool {
    *configuration.key().name == names::webhook_configuration(plugin)
        && configuration.label(names::PLUGIN_LABEL) == Some(plugin)
}

/// Whether `plugin` has set the conversion of this CRD.
pub(super) fn is_converted_by(crd: &Object, plugin: &str) -> bool {
    crd_conversion::converters(crd).iter().any(|converter| converter == plugin)
}

/// The CRD with this key as it is now, if `plugin` converts it.
pub(super) async fn converted(cluster: &Cluster, key: &Key, plugin: &str) -> Result<Option<Converted>> {
    let crd =
        cluster.get(&Crd::resource(), key).await.with_context(|| format!("cannot read the CRD {key}"))?;
    let Some(crd) = crd.filter(|crd| is_converted_by(crd, plugin)) else { return Ok(None) };
    let is_needed = Crd::new(crd.value()?, None).map_err(anyhow::Error::msg)?.has_several_versions();
    Ok(Some(Converted { crd, is_needed }))
}

/// `resource` at its CRD's storage version, if that is another. Only that can be read while no host converts.
pub(super) async fn as_stored(cluster: &Cluster, resource: &Resource) -> Option<Arc<Resource>> {
    let key = Key::new(None, &format!("{}.{}", resource.plural, resource.kind.group()));
    let crd = Crd::new(cluster.get(&Crd::resource(), &key).await.ok()??.value().ok()?, None).ok()?;
    let storage = crd.versions().find(|version| version["storage"] == true)?;
    crd.resources().find(|other| storage["name"] == other.kind.version() && other != resource).map(Arc::new)
}

pub(super) async fn delete(
    cluster: &Cluster,
    configurations: &[(Arc<Resource>, Arc<Object>)],
    manager: &str,
) -> Result<()> {
    for (resource, configuration) in configurations {
        let write =
            Write::at(resource, configuration.key(), manager, Operation::Delete(Propagation::Background));
        match cluster.write(&write, None, Mode::Real).await {
            Err(error) if error.code() != Some(404) => return Err(error).context(format!("cannot {write}")),
            _ => {}
        }
    }
    Ok(())
}

/// Stops the CRD with this key from calling `plugin`, unless it needs the conversion.
pub(super) async fn withdraw(cluster: &Cluster, key: &Key, plugin: &str) -> Result<()> {
    let Some(Converted { crd, is_needed: false }) = converted(cluster, key, plugin).await? else {
        return Ok(());
    };
    match cluster.write(&crd_conversion::withdrawal(&crd), Some(&crd), Mode::Real).await {
        Ok(_) => Ok(()),
        // A host that runs the plugin withdraws it too.
        Err(_) if converted(cluster, key, plugin).await?.is_none() => Ok(()),
        Err(error) => Err(error).context(format!("cannot withdraw the conversion of the CRD {key}")),
    }
}
