//! A client for one reference in a registry.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use futures::StreamExt;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use tholepin_model::text;

use super::layout;
use crate::last_good::digest_of;

const CONNECT: Duration = Duration::from_secs(10);
/// For a login and a manifest together, and for a pause within a download.
pub(super) const ANSWER: Duration = Duration::from_secs(30);
pub(super) const TRANSFER: Duration = Duration::from_secs(600);

/// How to reach a registry.
pub struct Route {
    /// Who to be there.
    pub login: RegistryAuth,
    /// Authorities to trust beside the system's, as PEM.
    pub ca: Option<String>,
    /// Talk without TLS.
    pub plain_http: bool,
    /// What its user can do about a failure.
    pub advice: Advice,
}

/// Fixes, in the words of a `Plugin` or of a command.
pub struct Advice {
    /// For a login that is refused.
    pub login: &'static str,
    /// For a certificate that is not trusted.
    pub ca: &'static str,
    /// For a registry that has no TLS.
    pub plain_http: &'static str,
}

/// One reference, and a client for its registry.
pub struct Repository {
    client: Client,
    reference: Reference,
    route: Route,
}

/// Reads a reference such as `registry.example/team/name:1.0`.
pub fn parse(reference: &str) -> Result<Reference> {
    reference.parse().map_err(|error| {
        anyhow!("{error}: write REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST, in lower case and with no scheme")
    })
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| anyhow!("the registry has not finished answering after {} s", limit.as_secs());
    tokio::time::timeout(limit, work).await.map_err(late)?
}

fn client(ca: Option<String>, plain_http: bool) -> Result<Client> {
    // It fails only if a provider is installed already.
    #[allow(deprecated, reason = "the provider with post-quantum key exchange needs a C toolchain")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // The library would panic over this.
    reqwest::Client::builder().build().context("this system trusts no authority: install ca-certificates")?;
    const END: &str = "-----END CERTIFICATE-----";
    let blocks = ca.iter().flat_map(|pem| pem.split_inclusive(END)).filter(|block| block.ends_with(END));
    let authorities: Vec<_> =
        blocks.map(|block| Certificate { encoding: CertificateEncoding::Pem, data: block.into() }).collect();
    ensure!(ca.is_none() || !authorities.is_empty(), "its certificate authority holds no PEM certificate");
    let config = ClientConfig {
        protocol: if plain_http { ClientProtocol::Http } else { ClientProtocol::Https },
        extra_root_certificates: authorities,
        // Not every registry takes an upload in chunks.
        use_monolithic_push: true,
        connect_timeout: Some(CONNECT),
        user_agent: concat!("tholepin/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    };
    Client::try_from(config).context("cannot use its certificate authority")
}

impl Repository {
    /// Nothing is sent yet.
    pub async fn new(reference: Reference, route: Route) -> Result<Self> {
        let (ca, plain_http) = (route.ca.clone(), route.plain_http);
        let client = tokio::task::spawn_blocking(move || client(ca, plain_http)).await??;
        Ok(Repository { client, reference, route })
    }

    fn explain(&self, error: OciDistributionError) -> anyhow::Error {
        use OciDistributionError as E;
        use OciErrorCode::*;
        let (advice, repository) = (&self.route.advice, self.reference.repository());
        let has = |codes: &[OciErrorCode]| matches!(&error, E::RegistryError { envelope, .. } if envelope.errors.iter().any(|e| codes.contains(&e.code)));
        let refused = has(&[Unauthorized, Denied])
            || matches!(
                error,
                E::AuthenticationFailure(_)
                    | E::UnauthorizedError { .. }
                    | E::ServerError { code: 401 | 403, .. }
            );
        let missing = has(&[ManifestUnknown, NameUnknown, NotFound])
            || matches!(error, E::ServerError { code: 404, .. });
        match (error, &self.route.login) {
            (_, RegistryAuth::Anonymous) if refused => {
                anyhow!("the registry wants a login: {}", advice.login)
            }
            _ if refused => {
                anyhow!("the registry refuses this user name and password for {repository}: {}", advice.login)
            }
            _ if missing => match self.reference.digest() {
                Some(digest) => anyhow!(
                    "the registry has no digest {digest} in {repository}: give the one that was pushed"
                ),
                None => {
                    let tag = self.reference.tag().unwrap_or_default();
                    anyhow!("the registry has no tag {tag} in {repository}: push it, or name another")
                }
            },
            (E::DigestError(error), _) => {
                anyhow!("what the registry sent does not match its digest: {error}")
            }
            (E::RegistryTokenDecodeError(_), _) => anyhow!("the registry's token service sent no token"),
            (E::RequestError(error), _) => {
                // A redirect's address may be signed.
                let cause = format!("{:#}", anyhow::Error::from(error.without_url()));
                let fix = match &cause {
                    cause if cause.contains("certificate") => format!(" ({})", advice.ca),
                    cause if cause.contains("corrupt message") => format!(" ({})", advice.plain_http),
                    _ => String::new(),
                };
                anyhow!("cannot reach the registry {}: {cause}{fix}", self.reference.registry())
            }
            (E::ServerError { code, .. }, _) => anyhow!("the registry answered with the status {code}"),
            (E::RegistryError { envelope, .. }, _) => {
                anyhow!("the registry refuses: {}", text::shorten(&envelope.to_string(), 300))
            }
            (other, _) => anyhow!("{}", text::shorten(&other.to_string(), 300)),
        }
    }

    async fn log_in(&self, operation: RegistryOperation) -> Result<()> {
        let token = self.client.auth(&self.reference, &self.route.login, operation).await;
        token.map(drop).map_err(|error| self.explain(error))
    }

    fn pinned(&self, manifest: &[u8]) -> String {
        self.reference.clone_with_digest(digest_of(manifest)).whole()
    }

    /// The reference by digest, and the layer that holds its module.
    pub(super) async fn resolve(&self) -> Result<(String, layout::Layer)> {
        self.log_in(RegistryOperation::Pull).await?;
        let pulled =
            self.client.pull_manifest_raw(&self.reference, &self.route.login, layout::ACCEPTED).await;
        let (manifest, _) = pulled.map_err(|error| self.explain(error))?;
        if let Some(wanted) = self.reference.digest() {
            ensure!(
                digest_of(&manifest) == wanted,
                "what the registry sent does not have the digest {wanted}"
            );
        }
        Ok((self.pinned(&manifest), layout::module_layer(&manifest)?))
    }

    pub(super) async fn download(&self, layer: &layout::Layer) -> Result<Bytes> {
        let damaged =
            || format!("the module that the registry sent does not match its digest {}", layer.digest);
        // By digest alone, so that addresses which the manifest names are never visited.
        let opening = self.client.pull_blob_stream(&self.reference, layer.digest.as_str());
        let mut chunks =
            within(ANSWER, async { opening.await.map_err(|error| self.explain(error)) }).await?.stream;
        let mut module = Vec::with_capacity(layer.size);
        while module.len() < layer.size {
            let Some(Ok(chunk)) = within(ANSWER, async { Ok(chunks.next().await) }).await? else { break };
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

    /// Publishes `module`, and gives its reference by digest. The same module always gets the same one.
    pub async fn push(&self, module: Bytes, file_name: &str) -> Result<String> {
        ensure!(self.reference.digest().is_none(), "a digest is given by the registry: push to a tag");
        let layout::Artifact { config, manifest } = layout::artifact(&module, file_name)?;
        within(ANSWER, self.log_in(RegistryOperation::Push)).await?;
        let upload = async {
            for blob in [module, config] {
                let digest = digest_of(&blob);
                if !self.client.blob_exists(&self.reference, &digest).await.unwrap_or(false) {
                    self.client.push_blob(&self.reference, blob, &digest).await?;
                }
            }
            let media_type = http::HeaderValue::from_static(layout::MANIFEST);
            self.client.push_manifest_raw(&self.reference, manifest.clone(), media_type).await
        };
        within(TRANSFER, async { upload.await.map_err(|error| self.explain(error)) }).await?;
        Ok(self.pinned(&manifest))
    }
}
