//! Previews each object of each of a plugin's controllers, and then its webhooks.

use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::StreamExt;
use tholepin_model::spec::Spec;
use tholepin_runtime::live::Source;
use tholepin_runtime::plugin::PreparedPlugin;
use tholepin_runtime::shared::Runtime;

use super::report::Preview;
use super::{definitions, object, webhooks};

/// How many objects are looked at together.
const AT_ONCE: usize = 8;

/// The preview of `module`, run as the plugin `name`.
pub async fn of(runtime: &Runtime, name: &str, spec: &Spec, module: Bytes) -> Result<Preview> {
    let prepared = PreparedPlugin::new(runtime, name, spec, module.clone(), None).await;
    let prepared = prepared.map_err(|refusal| refusal.error)?;
    let PreparedPlugin { plugin, views, .. } = &prepared;
    let mut preview = Preview::new(name, &plugin.digest);
    let awaited = definitions::preview(runtime, plugin, module, &mut preview).await?;
    if spec.suspend {
        preview.notes.push("the plugin is suspended: this is what it would do once resumed".into());
    }

    while let Some(wait) = views.wait().filter(|wait| wait.is_brief()) {
        views.wait_changed(Some(&wait)).await;
    }
    if let Some(wait) = views.wait().filter(|_| !views.knows_kinds()) {
        bail!("{wait}");
    }
    for view in &views.all() {
        while let Some(wait) = view.wait().filter(|wait| wait.is_brief()) {
            view.wait_changed(Some(&wait)).await;
        }
        if view.left_out().is_some() {
            continue;
        }
        if let Some(wait) = view.wait() {
            let is_awaited =
                |source: &&Arc<Source>| awaited.contains(&source.access.kind) && source.resource().is_err();
            let Some(source) = view.sources.iter().find(is_awaited) else { bail!("{wait}") };
            let (kind, awaited) = (view.config.kind(), source.access.kind.as_entry());
            preview.notes.push(format!("no {kind} was judged: the cluster does not serve {awaited} yet"));
            continue;
        }
        let mut parents = view.parents()?;
        parents.sort_by(|a, b| a.key().cmp(b.key()));
        let looks = parents.iter().map(|parent| object::preview(plugin, view, parent.key()));
        let entries: Vec<_> = futures::stream::iter(looks).buffered(AT_ONCE).collect().await;
        entries.into_iter().flatten().for_each(|entry| preview.add(entry));
    }
    preview.webhooks = webhooks::preview(runtime, &prepared, &awaited, &mut preview.notes).await?;
    preview.notes.extend(views.warnings());
    Ok(preview)
}
