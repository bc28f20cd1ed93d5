//! What a plugin's webhooks would make of the objects that exist.

use anyhow::{Result, bail};
use serde::Serialize;
use tholepin_model::object::Kind;
use tholepin_runtime::plugin::PreparedPlugin;
use tholepin_runtime::shared::Runtime;
use tholepin_runtime::webhook::trial::{self, ENOUGH, Trial};

/// The result of the trial that the gate makes too.
#[derive(Serialize)]
pub(super) struct WebhookPreview {
    /// An object that is both judged and converted counts twice.
    pub tried: usize,
    pub refused: Vec<Harm>,
    pub lossy: Vec<Harm>,
}

#[derive(Serialize)]
pub(super) struct Harm {
    pub object: String,
    pub message: String,
}

/// None for a plugin without webhooks. `awaited` are the kinds that only its changed definitions would serve.
pub(super) async fn preview(
    runtime: &Runtime,
    prepared: &PreparedPlugin,
    awaited: &[Kind],
    notes: &mut Vec<String>,
) -> Result<Option<WebhookPreview>> {
    if prepared.plugin.admitters.is_empty() && prepared.plugin.converter.is_none() {
        return Ok(None);
    }
    let updates = prepared.crd_updates().await.map_err(|refusal| refusal.error)?;
    let prepared = prepared.before(runtime, &updates).await.map_err(|refusal| refusal.error)?;
    for view in &prepared.views.admission {
        while let Some(wait) = view.wait().filter(|wait| wait.is_brief()) {
            view.wait_changed(Some(&wait)).await;
        }
        let Some(wait) = view.wait() else { continue };
        if !wait.is_missing() || !awaited.contains(wait.kind()) {
            bail!("{wait}");
        }
        // A webhook whose own kind is absent has no object to judge. One that cannot read would refuse them all.
        if wait.kind() != view.config.kind() {
            notes.push(format!(
                "no webhook was tried: the cluster does not serve {} yet",
                wait.kind().as_entry()
            ));
            return Ok(None);
        }
    }
    let Trial { tried, refused, lossy } = trial::run(runtime, None, &prepared).await?;
    if refused.len().max(lossy.len()) >= ENOUGH {
        notes.push(format!(
            "the trial of the webhooks stops at {ENOUGH} objects that fail it, so there may be more"
        ));
    }
    Ok(Some(WebhookPreview {
        tried,
        refused: refused
            .into_iter()
            .map(|(object, refusal)| Harm { object, message: refusal.message })
            .collect(),
        lossy: lossy.into_iter().map(|(object, message)| Harm { object, message }).collect(),
    }))
}
