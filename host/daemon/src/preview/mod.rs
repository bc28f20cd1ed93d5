//! What a module would do to a live cluster: one reconcile of each object, called in shadow, with
//! each write judged by the API server's dry run. Nothing is stored, and no secret is in the result.

mod change;
mod definitions;
mod object;
mod report;

use anyhow::{Result, bail};
use bytes::Bytes;
pub use change::{line, masked_differences};
use futures::StreamExt;
pub use report::Preview;
use tholepin_model::spec::Spec;

use crate::host::Host;
use crate::live::Source;
use crate::plugin::prepared::Prepared;

/// How many objects are looked at together.
const AT_ONCE: usize = 8;

/// The preview of `module`, run as the plugin `name`.
pub async fn of(host: &Host, name: &str, spec: &Spec, module: Bytes) -> Result<Preview> {
    let prepared = Prepared::new(host, name, spec, module.clone(), None).await;
    let Prepared { version, views, .. } = prepared.map_err(|refusal| refusal.error)?;
    let mut preview = Preview::new(name, &version.digest);
    let awaited = definitions::preview(host, &version, module, &mut preview).await?;
    if spec.suspend {
        preview.notes.push("the plugin is suspended: this is what it would do once resumed".into());
    }

    for view in &views {
        while let Some(wait) = view.wait().filter(|wait| wait.is_brief()) {
            view.wait_changed(Some(&wait)).await;
        }
        if let Some(wait) = view.wait() {
            let is_awaited =
                |source: &&Source| awaited.contains(&source.access.kind) && source.resource().is_err();
            let Some(source) = view.sources.iter().find(is_awaited) else { bail!("{wait}") };
            let (kind, awaited) = (view.setup.kind(), source.access.kind.spelt());
            preview.notes.push(format!("no {kind} was judged: the cluster does not serve {awaited} yet"));
            continue;
        }
        let mut parents = view.parents();
        parents.sort_by(|a, b| a.key().cmp(b.key()));
        let looks = parents.iter().map(|parent| object::preview(&version, view, parent.key()));
        let entries: Vec<_> = futures::stream::iter(looks).buffered(AT_ONCE).collect().await;
        entries.into_iter().flatten().for_each(|entry| preview.add(entry));
    }
    Ok(preview)
}
