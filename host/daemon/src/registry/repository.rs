//! Resolves, downloads and publishes the module at one reference.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use oci_spec::distribution::Reference;
use reqwest::{Method, header};

use super::layout::{self, Layer};
use super::login::Login;
use super::transport::{Authorization, Route, Transport, Unavailable};
use crate::record::digest_of;

/// For a login and the manifests together, and for a pause within a download.
pub(super) const ANSWER: Duration = Duration::from_secs(30);
const TRANSFER: Duration = Duration::from_secs(600);
/// How many of an index's manifests are searched for a module.
const MAX_MANIFESTS: usize = 8;

/// One reference, and a client for its registry.
pub struct Repository(Transport);

/// A module that a registry has.
pub(super) struct Resolved {
    /// The reference by digest. For an index, that is the index's digest.
    pub pinned: String,
    pub layer: Layer,
    authorization: Authorization,
}

impl Resolved {
    /// The digest of its manifest or index, which is what is signed.
    pub fn digest(&self) -> &str {
        self.pinned.rsplit('@').next().unwrap_or_default()
    }
}

/// Reads a reference such as `registry.example/team/name:1.0`.
pub fn parse(reference: &str) -> Result<Reference> {
    reference.parse().map_err(|error| {
        anyhow!("{error}: write REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST, in lower case and with no scheme")
    })
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late =
        |_| Unavailable(format!("the registry has not finished answering after {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

impl Repository {
    /// Nothing is sent yet.
    pub async fn new(reference: Reference, route: Route) -> Result<Self> {
        tokio::task::spawn_blocking(move || Transport::new(reference, route)).await?.map(Repository)
    }

    fn tag(&self) -> &str {
        self.0.reference.tag().unwrap_or("latest")
    }

    fn pinned(&self, manifest: &[u8]) -> String {
        self.0.reference.clone_with_digest(digest_of(manifest)).whole()
    }

    /// The manifest with this digest, or with none the one that the tag names.
    async fn manifest(&self, digest: Option<&str>, authorization: &Authorization) -> Result<Bytes> {
        let (tag, repository) = (self.tag(), self.0.reference.repository());
        let request =
            self.0.request(Method::GET, &format!("manifests/{}", digest.unwrap_or(tag)), authorization)?;
        let response = self.0.send(request.header(header::ACCEPT, layout::ACCEPTED.join(", "))).await?;
        match (response.status().as_u16(), digest) {
            (404, Some(digest)) => {
                bail!("the registry has no digest {digest} in {repository}: give the one that was pushed")
            }
            (404, None) => bail!("the registry has no tag {tag} in {repository}: push it, or name another"),
            _ => {}
        }
        let response = self.0.accepted(response).await?;
        let announced = response.headers().get("docker-content-digest").and_then(|value| value.to_str().ok());
        let announced = announced.filter(|digest| digest.starts_with("sha256:")).map(str::to_owned);
        let manifest = self.0.document(response).await?;
        if let Some(wanted) = digest.or(announced.as_deref()) {
            ensure!(
                digest_of(&manifest) == wanted,
                "what the registry sent does not match its digest {wanted}"
            );
        }
        Ok(manifest)
    }

    /// The layer that holds the module of `manifest`, or of the best entry if that is an index.
    async fn module_layer(&self, manifest: &[u8], authorization: &Authorization) -> Result<Layer> {
        let Some(mut candidates) = layout::index_entries(manifest) else {
            return layout::module_layer(manifest);
        };
        let mut refusal = None;
        for _ in 0..MAX_MANIFESTS {
            let Some(digest) = candidates.pop() else { break };
            let manifest = self.manifest(Some(&digest), authorization).await?;
            match layout::index_entries(&manifest) {
                Some(nested) => candidates.extend(nested),
                None => match layout::module_layer(&manifest) {
                    Ok(layer) => return Ok(layer),
                    Err(error) => refusal = refusal.or(Some(error)),
                },
            }
        }
        Err(refusal
            .unwrap_or_else(|| anyhow!("its index lists no Wasm module: publish one with `tholepin push`")))
    }

    async fn resolve_as(&self, login: Option<&Login>) -> Result<Resolved> {
        let authorization = self.0.authorize(login, "pull").await?;
        let manifest = self.manifest(self.0.reference.digest(), &authorization).await?;
        let layer = self.module_layer(&manifest, &authorization).await?;
        Ok(Resolved { pinned: self.pinned(&manifest), layer, authorization })
    }

    /// Finds the module. As the kubelet does, it tries each login until one works.
    pub(super) async fn resolve(&self) -> Result<Resolved> {
        let logins = &self.0.route.logins;
        let attempts = async {
            let first = self.resolve_as(logins.first()).await;
            if first.is_ok() {
                return first;
            }
            for login in logins.iter().skip(1) {
                if let Ok(resolved) = self.resolve_as(Some(login)).await {
                    return Ok(resolved);
                }
            }
            first
        };
        within(ANSWER, attempts).await
    }

    pub(super) async fn download(&self, resolved: &Resolved) -> Result<Bytes> {
        within(TRANSFER, self.blob(&resolved.layer, resolved)).await
    }

    /// The manifest or the index at this path of the repository. Null if there is none.
    pub(super) async fn optional(&self, path: &str, resolved: &Resolved) -> Result<serde_json::Value> {
        let request = self.0.request(Method::GET, path, &resolved.authorization)?;
        let response = self.0.send(request.header(header::ACCEPT, layout::ACCEPTED.join(", "))).await?;
        // Registries without the referrers API give each of these.
        if matches!(response.status().as_u16(), 400 | 404..=406) {
            return Ok(serde_json::Value::Null);
        }
        Ok(serde_json::from_slice(&self.0.document(self.0.accepted(response).await?).await?)
            .unwrap_or_default())
    }

    pub(super) async fn blob(
        &self,
        layer: &Layer,
        Resolved { authorization, .. }: &Resolved,
    ) -> Result<Bytes> {
        let damaged =
            || format!("the module that the registry sent does not match its digest {}", layer.digest);
        // By digest alone, so that addresses which the manifest names are never visited.
        let request = self.0.request(Method::GET, &format!("blobs/{}", layer.digest), authorization)?;
        let mut response =
            within(ANSWER, async { self.0.accepted(self.0.send(request).await?).await }).await?;
        let mut module = Vec::with_capacity(layer.size);
        while module.len() < layer.size {
            let Ok(Some(chunk)) = within(ANSWER, async { Ok(response.chunk().await) }).await? else { break };
            ensure!(module.len() + chunk.len() <= layer.size, damaged());
            module.extend_from_slice(&chunk);
        }
        ensure!(
            module.len() == layer.size,
            "the download broke off at {} of {} bytes",
            module.len(),
            layer.size
        );
        ensure!(digest_of(&module) == layer.digest, damaged());
        Ok(module.into())
    }

    /// Uploads `blob` in one request, since not every registry takes chunks.
    async fn upload(&self, blob: Bytes, authorization: &Authorization) -> Result<()> {
        let (registry, digest) = (&self.0, digest_of(&blob));
        let known = registry.request(Method::HEAD, &format!("blobs/{digest}"), authorization)?;
        if registry.send(known).await.is_ok_and(|response| response.status().is_success()) {
            return Ok(());
        }
        let start = registry
            .request(Method::POST, "blobs/uploads/", authorization)?
            .header(header::CONTENT_LENGTH, 0);
        let started = registry.accepted(registry.send(start).await?).await?;
        let location = started.headers().get(header::LOCATION).and_then(|value| value.to_str().ok());
        let target = location.and_then(|location| started.url().join(location).ok());
        let mut target = target.context("the registry named no address for the upload")?;
        target.query_pairs_mut().append_pair("digest", &digest);
        let put = registry.request(Method::PUT, target.as_str(), authorization)?;
        let put = put.header(header::CONTENT_TYPE, "application/octet-stream").body(blob);
        registry.accepted(registry.send(put).await?).await.map(drop)
    }

    /// Publishes `module`, and gives its reference by digest. The same module always gets the same one.
    pub async fn push(&self, module: Bytes, file_name: &str) -> Result<String> {
        ensure!(self.0.reference.digest().is_none(), "a digest is given by the registry: push to a tag");
        let layout::Artifact { config, manifest } = layout::artifact(&module, file_name)?;
        let authorization =
            within(ANSWER, self.0.authorize(self.0.route.logins.first(), "pull,push")).await?;
        let publish = async {
            self.upload(module, &authorization).await?;
            self.upload(config, &authorization).await?;
            let put = self.0.request(Method::PUT, &format!("manifests/{}", self.tag()), &authorization)?;
            let put = put.header(header::CONTENT_TYPE, layout::MANIFEST).body(manifest.clone());
            self.0.accepted(self.0.send(put).await?).await
        };
        within(TRANSFER, publish).await?;
        Ok(self.pinned(&manifest))
    }
}
