//! Keeps the server's certificate fresh. Every replica reads the stored chain, and any may take its next step.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tholepin_cluster::{Backoff, Cluster};
use tholepin_model::object::Key;

use super::chain::{Chain, Needs};
use super::credentials::{Credentials, server_config};
use super::folder;
use super::store::{self, Store};
use crate::webhooks::options::{Site, WebhookOptions};

const RETRY: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };

/// Where the certificate comes from.
pub enum Source {
    /// The host makes it.
    Own(Store),
    /// Something else keeps it in this folder.
    Folder(PathBuf),
}

impl Source {
    /// It fails if the folder that the operator gave cannot be used.
    pub fn choose(options: &WebhookOptions, site: &Site, cluster: &Cluster) -> Result<Source> {
        if let Some(path) = &options.cert_dir {
            return folder::read(path).map(|_| Source::Folder(path.clone()));
        }
        Ok(Source::Own(
            match options.secret.clone().or_else(|| site.has_election.then(|| site.secret_name())) {
                Some(name) => Store::Secret(cluster.unfenced(), Key::new(Some(&site.namespace), &name), None),
                None => Store::File(site.state_dir.join(store::NAME)),
            },
        ))
    }
}

/// Reads the chain, and stores the steps that are due. `in_use` is what this replica serves now.
async fn advance(
    store: &mut Store,
    in_use: Option<&Chain>,
    needs: Needs<'_>,
    is_published: &impl Fn(&str) -> bool,
) -> Result<Chain> {
    loop {
        let stored = store.read().await?;
        let next = match (stored.clone(), in_use) {
            (Some(chain), _) => {
                let is_published = is_published(&chain.bundle());
                chain.advanced(needs, is_published)?
            }
            // Someone has deleted it. The API server still trusts only the old CA, so that is replaced in steps.
            (None, Some(chain)) => chain.clone().rotating(needs)?,
            (None, None) => Chain::new(needs)?,
        };
        if stored.as_ref() == Some(&next) || store.write(&next).await? {
            return Ok(next);
        }
    }
}

/// Fills `credentials`, and never returns. A certificate of the host's own is for `name`, and lasts for `validity`.
/// `is_published` says whether every registration has a bundle.
pub async fn keep(
    source: Source,
    (name, validity): (String, Duration),
    credentials: Arc<Credentials>,
    is_published: impl Fn(&str) -> bool,
) {
    let mut store = match source {
        Source::Own(store) => store,
        Source::Folder(path) => return folder::follow(&path, &credentials).await,
    };
    let (mut in_use, mut failures) = (None::<Chain>, 0);
    loop {
        let needs = Needs { name: &name, validity, now: Timestamp::now() };
        let result = advance(&mut store, in_use.as_ref(), needs, &is_published).await.and_then(|chain| {
            credentials.publish(chain.bundle());
            let serving = &chain.serving;
            if in_use.as_ref().is_none_or(|known| known.serving != *serving) {
                let config = server_config(serving.certificate.as_bytes(), serving.key.as_bytes())?;
                credentials.tls.send_replace(Some(config));
                *credentials.expiry.lock() = Some(serving.expires.as_second());
                tracing::info!(expires = format!("{:.0}", serving.expires), "webhook certificate loaded");
            }
            in_use = Some(chain);
            Ok(())
        });
        credentials.note(&result);
        failures = if result.is_ok() { 0 } else { failures + 1 };
        tokio::time::sleep(if failures == 0 {
            needs.poll()
        } else {
            RETRY.delay(failures).min(needs.poll())
        })
        .await;
    }
}
