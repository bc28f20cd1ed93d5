//! Pulls the module that a `Plugin` names.

use anyhow::{Context, Result};
use bytes::Bytes;
use tholepin_model::spec::{Named, Source, Spec};
use tholepin_runtime::live::Credential;

use super::login;
use super::repository::{Repository, parse};
use super::transport::{Advice, Route};
use crate::host::Host;

/// The module at `reference`, verified, and the same reference pinned to its manifest's digest.
/// The pull secret and the CA certificate of `spec` are read as its ServiceAccount.
pub async fn pull(host: &Host, spec: &Spec, reference: &str) -> Result<(String, Bytes)> {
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
    let module = match tokio::task::block_in_place(|| host.last_good.module(&resolved.layer.digest)) {
        Some(module) => module,
        None => repository.download(&resolved).await?,
    };
    Ok((resolved.pinned, module))
}
