//! Pulls the module that a `Plugin` names.

use anyhow::{Context, Result};
use bytes::Bytes;
use tholepin_model::names;
use tholepin_model::spec::{Named, Source, Spec};
use tholepin_runtime::live::Credential;

use super::login;
use super::repository::{ANSWER, Repository, Resolved, parse, within};
use super::transport::{Advice, Route};
use crate::host::Host;
use crate::signature::Keys;

impl Repository {
    /// Refuses a module that lacks a signature by one of each of `keys`. Gives the signer among the last.
    async fn verify(&self, resolved: &Resolved, keys: &[&Keys]) -> Result<Option<String>> {
        if keys.iter().all(|keys| keys.is_empty()) {
            return Ok(None);
        }
        let signatures =
            within(ANSWER, self.signatures(resolved)).await.context("cannot read its signatures")?;
        let how = format!("sign it with `cosign sign --key KEY {}`", resolved.pinned);
        keys.iter().try_fold(None, |_, keys| keys.signer(&signatures, &how))
    }

    /// The reference by digest and the module, which one of `keys` must have signed.
    pub async fn pull(&self, keys: &Keys) -> Result<(String, Bytes)> {
        let resolved = self.resolve().await?;
        self.verify(&resolved, &[keys]).await?;
        let module = self.download(&resolved).await?;
        Ok((resolved.pinned, module))
    }
}

/// The keys under `spec.module.verify`, read as the plugin's ServiceAccount.
pub async fn own_keys(host: &Host, spec: &Spec) -> Result<Keys> {
    let cluster = host.runtime.cluster.acting_as(spec.service_account.as_ref());
    let mut keys = Keys::of("spec.module.verify.keys");
    for (index, source) in spec.module.keys().iter().enumerate() {
        let pem = Credential::new(source.clone(), &cluster).read().await.map_err(anyhow::Error::msg);
        pem.and_then(|pem| keys.add(&pem)).with_context(|| format!("spec.module.verify.keys[{index}]"))?;
    }
    Ok(keys)
}

/// The module at `reference`, verified, and the same reference pinned to its manifest's digest.
/// The pull secret and the CA certificate of `spec` are read as its ServiceAccount.
pub async fn pull(host: &Host, plugin: &str, spec: &Spec, reference: &str) -> Result<(String, Bytes)> {
    let (reference, source) = (parse(reference)?, &spec.module);
    let cluster = host.runtime.cluster.acting_as(spec.service_account.as_ref());
    let read = async |source| Credential::new(source, &cluster).read().await.map_err(anyhow::Error::msg);
    let mut advice = Advice {
        login: "name a Secret with a valid one in spec.module.pullSecret".into(),
        ca: "set spec.module.ca to the registry's CA certificate",
        plain_http: "for a registry without TLS, set spec.module.plainHttp",
    };
    let mut logins = Vec::new();
    if let Some(Named { namespace, name }) = &source.pull_secret {
        let key = |key: &str| Source::SecretKeyRef {
            namespace: namespace.clone(),
            name: name.clone(),
            key: key.into(),
        };
        let config = match read(key(".dockerconfigjson")).await {
            Ok(config) => config,
            Err(error) => read(key(".dockercfg")).await.map_err(|_| error)?,
        };
        let (secret, registry) = (format!("the pull secret {namespace}/{name}"), reference.registry());
        logins = login::from_pull_secret(&config, &reference).with_context(|| secret.clone())?;
        if logins.is_empty() {
            advice.login = format!(
                "{secret} has no login for {registry}/{}; make it with `kubectl create secret docker-registry --docker-server={registry}`",
                reference.repository()
            );
        }
    }
    let ca = match source.ca.clone() {
        Some(ca) => Some(read(ca).await?.to_string()),
        None => None,
    };
    let repository =
        Repository::new(reference, Route { logins, ca, plain_http: source.plain_http, advice }).await?;
    let resolved = repository.resolve().await?;
    let signer = repository.verify(&resolved, &[&own_keys(host, spec).await?, &host.required_keys]).await?;
    // Anyone can write a manifest that names another's module, so a tenant must show that the registry gives it.
    let is_own =
        || host.last_good.record(plugin).is_some_and(|record| record.digest == resolved.layer.digest);
    let stored = || tokio::task::block_in_place(|| host.last_good.module(&resolved.layer.digest));
    let module = match (names::tenant_of(plugin).is_none() || is_own()).then(stored).flatten() {
        Some(module) => module,
        None => repository.download(&resolved).await?,
    };
    signer.inspect(|key| {
        tokio::task::block_in_place(|| host.last_good.note_signature(&resolved.layer.digest, key))
    });
    Ok((resolved.pinned, module))
}
