//! Finds a manifest's signatures: among its referrers, under the tag that stands in for those, and under its `.sig` tag.

use anyhow::Result;
use serde_json::Value;

use super::layout::{self, Layer};
use super::repository::{Repository, Resolved};
use crate::signature::Signature;

const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const SIMPLE_SIGNATURE: &str = "dev.cosignproject.cosign/signature";
/// The most referrers, and the most layers of each manifest, that are read.
const MOST: usize = 32;
const MOST_BYTES: usize = 1 << 20;

fn layers(manifest: &Value) -> impl Iterator<Item = Layer> {
    let all = manifest["layers"].as_array().into_iter().flatten().rev();
    let read = all.filter_map(|layer| serde_json::from_value::<Layer>(layer.clone()).ok());
    read.filter(|layer| layer.size <= MOST_BYTES && layout::is_sha256(&layer.digest)).take(MOST)
}

impl Repository {
    /// Those that are about `resolved`, by whichever key.
    pub(super) async fn signatures(&self, resolved: &Resolved) -> Result<Vec<Signature<'static>>> {
        let (digest, mut found) = (resolved.digest(), Vec::new());
        let tag = digest.replace(':', "-");
        let referrers = match self.optional(&format!("referrers/{digest}"), resolved).await? {
            Value::Null => self.optional(&format!("manifests/{tag}"), resolved).await?,
            index => index,
        };
        // In the index under the tag, cosign gives a bundle the type of its empty config.
        let may_be_bundle = |entry: &&Value| {
            entry["artifactType"].as_str().is_none_or(|it| it.starts_with(BUNDLE) || it.contains(".empty."))
        };
        let entries = referrers["manifests"].as_array().into_iter().flatten().rev().filter(may_be_bundle);
        let digests = entries.filter_map(|entry| entry["digest"].as_str()).filter(|it| layout::is_sha256(it));
        for referrer in digests.take(MOST).collect::<Vec<_>>() {
            let manifest = self.optional(&format!("manifests/{referrer}"), resolved).await?;
            let bundle = layers(&manifest).find(|layer| layer.media_type.starts_with(BUNDLE));
            if let Some(layer) = bundle {
                found.extend(
                    Signature::in_bundle(&self.blob(&layer, resolved).await?, digest).into_iter().flatten(),
                );
            }
        }
        let manifest = self.optional(&format!("manifests/{tag}.sig"), resolved).await?;
        for layer in layers(&manifest).collect::<Vec<_>>() {
            if let Some(signature) = layer.annotations.get(SIMPLE_SIGNATURE) {
                found.extend(Signature::simple(&self.blob(&layer, resolved).await?, signature, digest));
            }
        }
        Ok(found)
    }
}
