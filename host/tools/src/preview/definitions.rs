//! What loading a plugin would do to the cluster's CustomResourceDefinitions.

use std::sync::Arc;

use anyhow::{Context, Result};
use bytes::Bytes;
use tholepin_cluster::{Answer, Mode};
use tholepin_model::crd::Crd;
use tholepin_model::names;
use tholepin_model::object::{Key, Kind};
use tholepin_model::plan::{Operation, Write};
use tholepin_model::secrets::Mask;
use tholepin_model::spec::CrdPolicy;
use tholepin_runtime::apply::Sent;
use tholepin_runtime::evaluate::describe;
use tholepin_runtime::plugin::{LoadedPlugin, crds};
use tholepin_runtime::shared::Runtime;

use super::change::Change;
use super::report::Preview;

/// Adds the changes to `preview`, and gives the kinds that the changed definitions serve.
pub(super) async fn preview(
    runtime: &Runtime,
    plugin: &LoadedPlugin,
    module: Bytes,
    preview: &mut Preview,
) -> Result<Vec<Kind>> {
    let manifest =
        describe(&runtime.sandbox, runtime.sandbox.load(module).await?, &plugin.spec).await?.manifest;
    let crds = manifest.definitions().map_err(anyhow::Error::msg)?;
    let mut kinds = Vec::new();
    for crd in crds.iter().filter(|_| plugin.spec.crds != CrdPolicy::Skip) {
        let name = crd.name();
        match dry_run(plugin, crd).await {
            Ok(None) => {}
            Ok(Some(change)) => {
                preview.notes.push(match change.verb {
                    "create" => format!("the CRD {name} is absent, and would be installed"),
                    _ => format!("the CRD {name} would change; writes were judged by the present one"),
                });
                preview.definitions.push(change);
                kinds.extend(crd.resources().map(|resource| resource.kind));
            }
            Err(error) if error.code() == Some(403) => {
                preview.notes.push(format!("the CRD {name} was not judged: {error}"));
            }
            Err(error) => return Err(error).with_context(|| format!("cannot install the CRD {name}")),
        }
    }
    for crd in crds.iter().filter(|crd| crd.is_converted()) {
        preview.notes.extend(conversion_note(plugin, crd).await);
    }
    Ok(kinds)
}

/// What would become of the `spec.conversion` of a CRD that exists, which only a host that serves webhooks can write.
async fn conversion_note(plugin: &LoadedPlugin, crd: &Crd) -> Option<String> {
    let (name, manager) = (crd.name(), names::conversion_manager(&plugin.name));
    match plugin.cluster.get(&Crd::resource(), &Key::new(None, name)).await {
        Ok(current) => (!current?.managers().iter().any(|known| known.name == manager))
            .then(|| format!("the CRD {name} would call this plugin for its conversions")),
        Err(error) => Some(format!("the conversion of the CRD {name} was not judged: {error}")),
    }
}

async fn dry_run(plugin: &LoadedPlugin, crd: &Crd) -> Result<Option<Change>, tholepin_cluster::Error> {
    let (resource, key) = (Arc::new(Crd::resource()), Key::new(None, crd.name()));
    let (manager, body) = (names::manager(&plugin.name), crds::body_of(crd));
    let before = plugin.cluster.get(&resource, &key).await?;
    let write = match &before {
        None => Write::at(&resource, &key, &manager, Operation::Create { body, generated: false }),
        // A plugin changes only the definitions that it installed.
        Some(current) if current.managers().applied(&manager, "").is_none() => return Ok(None),
        Some(_) if plugin.spec.crds == CrdPolicy::Create => return Ok(None),
        Some(current) => Write::to(&resource, current, &manager, Operation::Apply(body)),
    };
    Ok(match plugin.cluster.write(&write, before.as_deref(), Mode::DryRun).await? {
        Answer::Stored(after) => Change::of(
            &Sent {
                write,
                before,
                after: Some(after),
                is_rewritten: false,
                managed_fields: Default::default(),
            },
            &Mask::default(),
        ),
        Answer::Deleted | Answer::Bound => None,
    })
}
