//! Points a CRD's `spec.conversion` at this host. That field has a field manager of its own, so the rest of the
//! CRD may be anyone's, and a new CA changes nothing else.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tholepin_cluster::Mode;
use tholepin_model::crd::Crd;
use tholepin_model::object::{Key, Object};
use tholepin_model::plan::{Operation, PatchType, Write};
use tholepin_model::webhook::conversion_path;
use tholepin_model::{fields, names};

use super::loaded::LoadedPlugin;

/// The field manager of patches, so that they leave no entry under a plugin's name.
const PATCHER: &str = "tholepin";

/// The `spec.conversion` of the CRDs that `plugin` converts. None where no webhooks are served.
pub(super) fn stanza(plugin: &LoadedPlugin) -> Option<Value> {
    let client = plugin.webhook_target.borrow().as_ref()?.client_config(&conversion_path(&plugin.name));
    Some(
        json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}}),
    )
}

/// The plugins that have pointed `crd` at a host, by their field managers.
pub fn converters(crd: &Object) -> Vec<String> {
    let plugin = |manager: &str| {
        names::plugin_of(manager)
            .filter(|plugin| manager == names::conversion_manager(plugin))
            .map(str::to_owned)
    };
    crd.managers().iter().filter_map(|manager| plugin(manager.name)).collect()
}

/// Whether `plugin` is one of those.
pub(super) fn is_registered(plugin: &LoadedPlugin, crd: &Object) -> bool {
    converters(crd).contains(&plugin.name)
}

/// The write that leaves `crd` with no conversion. It is a patch, because the manager that created the CRD may own
/// these fields too.
pub fn withdrawal(crd: &Arc<Object>) -> Write {
    let patch = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
    Write::to(&Arc::new(Crd::resource()), crd, PATCHER, Operation::Patch(PatchType::Merge, patch))
}

/// Applies `conversion` as the plugin `converter`. With none, it gives up that plugin's fields.
async fn apply(
    plugin: &LoadedPlugin,
    crd: &Arc<Object>,
    converter: &str,
    conversion: Option<Value>,
) -> Result<()> {
    let (resource, name) = (Arc::new(Crd::resource()), &crd.key().name);
    let mut body = json!({"apiVersion": resource.kind.api_version, "kind": resource.kind.kind, "metadata": {"name": name}});
    if let Some(conversion) = conversion {
        body["spec"] = json!({"conversion": conversion});
    }
    // The API server writes a new CRD's status several times, which must not make this a conflict.
    let write = Write::to(&resource, crd, &names::conversion_manager(converter), Operation::Apply(body));
    plugin.cluster.write(&Write { pinned: false, ..write }, Some(crd), Mode::Real).await?;
    Ok(())
}

async fn read(plugin: &LoadedPlugin, crd: &Crd) -> Result<Option<Arc<Object>>> {
    Ok(plugin.cluster.get(&Crd::resource(), &Key::new(None, crd.name())).await?)
}

async fn register_one(plugin: &LoadedPlugin, crd: &Crd, wanted: Value) -> Result<()> {
    let Some(current) = read(plugin, crd).await? else { return Ok(()) };
    let (former, others) = (plugin.spec.take_over.former_plugins(&plugin.name), converters(&current));
    let others: Vec<_> = others.into_iter().filter(|other| *other != plugin.name).collect();
    if let Some(other) = others.iter().find(|other| !former.contains(other)) {
        let manager = names::manager(other);
        bail!(
            "the plugin {other} converts it: if this plugin replaces that one, add {manager} to spec.takeOver.fieldManagers"
        );
    }
    if !is_registered(plugin, &current) || !fields::same(&current.value()?["spec"]["conversion"], &wanted) {
        // An apply leaves another manager's URL beside a Service, or the reverse, and both cannot be set.
        let present = &current.value()?["spec"]["conversion"]["webhook"]["clientConfig"];
        if present.is_object()
            && present["url"].is_null() != wanted["webhook"]["clientConfig"]["url"].is_null()
        {
            let replace = json!([{"op": "add", "path": "/spec/conversion", "value": wanted}]);
            let replace = Operation::Patch(PatchType::Json, replace);
            let write = Write::to(&Arc::new(Crd::resource()), &current, PATCHER, replace);
            plugin.cluster.write(&write, Some(&current), Mode::Real).await?;
        }
        apply(plugin, &current, &plugin.name, Some(wanted)).await?;
        tracing::info!(crd = crd.name(), "conversion registered");
    }
    for other in others {
        apply(plugin, &current, &other, None).await?;
    }
    Ok(())
}

/// Makes each CRD that `plugin` converts, and that exists, call this host.
pub async fn register(plugin: &LoadedPlugin) -> Result<()> {
    let Some((converter, wanted)) = plugin.converter.as_ref().zip(stanza(plugin)) else { return Ok(()) };
    for crd in &converter.crds {
        register_one(plugin, crd, wanted.clone())
            .await
            .with_context(|| format!("cannot register the conversion of the CRD {}", crd.name()))?;
    }
    Ok(())
}

/// Stops `crd`, which `plugin` has pointed at a host, from calling it.
pub(super) async fn release(plugin: &LoadedPlugin, crd: &Arc<Object>) -> Result<()> {
    let client = crd.json_at("spec.conversion.webhook.clientConfig").unwrap_or_default();
    if client.contains(&conversion_path(&plugin.name)) {
        plugin.cluster.write(&withdrawal(crd), Some(crd), Mode::Real).await?;
    } else {
        // The CRD has been given another webhook.
        apply(plugin, crd, &plugin.name, None).await?;
    }
    tracing::info!(crd = &*crd.key().name, "conversion withdrawn");
    Ok(())
}

/// For a plugin that is going: withdraws the conversions that no CRD needs, and names the CRDs that need theirs.
pub async fn release_unneeded(plugin: &LoadedPlugin) -> Result<Vec<String>> {
    let mut needed = Vec::new();
    for crd in plugin.converter.iter().flat_map(|converter| &converter.crds) {
        let Some(current) = read(plugin, crd).await?.filter(|current| is_registered(plugin, current)) else {
            continue;
        };
        if Crd::new(current.value()?, None).map_err(anyhow::Error::msg)?.has_several_versions() {
            needed.push(crd.name().to_owned());
        } else {
            release(plugin, &current).await?;
        }
    }
    Ok(needed)
}
