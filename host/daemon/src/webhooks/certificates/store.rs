//! Where the host's own CA and certificate are kept.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tholepin_cluster::{Cluster, Mode};
use tholepin_model::built_in;
use tholepin_model::object::{Key, Kind, Object, Resource};
use tholepin_model::plan::{Operation, PatchType, Write};

use super::chain::Chain;
use crate::last_good::write_whole;
use crate::webhooks::configuration::MANAGER;

/// The name of the file, and of the Secret's key.
pub(super) const NAME: &str = "webhooks.json";

pub enum Store {
    /// A Secret that replicas share, and its state at the last read.
    Secret(Cluster, Key, Option<Arc<Object>>),
    File(PathBuf),
    /// For a host whose state folder cannot be used.
    Memory(Option<Vec<u8>>),
}

fn secrets() -> Arc<Resource> {
    Arc::new(built_in::guess(&Kind::new("v1", "Secret")))
}

impl Store {
    /// The host runs without its state folder, as it does for the last good versions.
    fn give_up_file(&mut self, error: &anyhow::Error, kept: Option<Vec<u8>>) {
        if let Store::File(path) = self {
            let (path, error) = (path.display(), format!("{error:#}"));
            tracing::warn!(
                error,
                "cannot keep the webhooks' certificates in {path}: each start will make a new CA"
            );
            *self = Store::Memory(kept);
        }
    }

    /// None if nothing is stored.
    pub(super) async fn read(&mut self) -> Result<Option<Chain>> {
        match self {
            Store::Memory(bytes) => bytes.as_deref().map(Chain::parse).transpose(),
            Store::File(path) => match tokio::fs::read(path).await {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                read => {
                    let chain = read.map_err(anyhow::Error::from).and_then(|bytes| Chain::parse(&bytes));
                    Ok(chain.inspect_err(|error| self.give_up_file(error, None)).ok())
                }
            },
            Store::Secret(cluster, key, current) => {
                *current = cluster
                    .get(&secrets(), key)
                    .await
                    .with_context(|| format!("cannot read the Secret {key}"))?;
                let secret = current.as_ref().map(|secret| secret.value()).transpose()?.unwrap_or_default();
                let parse = |text| Chain::parse(&BASE64_STANDARD.decode(text).unwrap_or_default());
                let chain = secret["data"][NAME].as_str().map(parse).transpose();
                chain.with_context(|| {
                    format!("cannot use the Secret {key} (delete it, and the host makes a new CA)")
                })
            }
        }
    }

    /// False if another replica has written since the last read.
    pub(super) async fn write(&mut self, chain: &Chain) -> Result<bool> {
        let bytes = serde_json::to_vec_pretty(chain)?;
        match self {
            Store::Memory(kept) => *kept = Some(bytes),
            Store::File(path) => {
                if let Err(error) = tokio::task::block_in_place(|| write_whole(path, &bytes)) {
                    self.give_up_file(&error.into(), Some(bytes));
                }
            }
            Store::Secret(cluster, key, current) => {
                let data = json!({NAME: BASE64_STANDARD.encode(bytes)});
                let body = json!({"apiVersion": "v1", "kind": "Secret", "metadata": key, "data": data});
                let write = match current {
                    Some(current) => {
                        Write::to(&secrets(), current, MANAGER, Operation::Patch(PatchType::Merge, body))
                    }
                    // An apply has the name in its URL, so RBAC can allow this one Secret.
                    None => Write::at(&secrets(), key, MANAGER, Operation::Create { body, generated: false }),
                };
                let written = cluster.write(&write, current.as_deref(), Mode::Real).await;
                if written.as_ref().is_err_and(|error| error.code() == Some(409)) {
                    return Ok(false);
                }
                written.with_context(|| format!("cannot write the Secret {key}"))?;
            }
        }
        Ok(true)
    }
}
