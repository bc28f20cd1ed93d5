//! Pulls the module that a `Plugin` names.

use anyhow::{Context, Result};
use bytes::Bytes;
use oci_client::secrets::RegistryAuth;
use tholepin_model::spec::{Named, Source, Spec};
use tholepin_runtime::live::Credential;

use super::login;
use super::repository::{ANSWER, Advice, Repository, Route, TRANSFER, parse, within};
use crate::host::Host;

/// The module at `reference`, verified, and the same reference pinned to its manifest's digest.
/// The pull secret and the authority of `spec` are read with the rights of its account.
pub async fn pull(host: &Host, spec: &Spec, reference: &str) -> Result<(String, Bytes)> {
    let (reference, source) = (parse(reference)?, &spec.module);
    let cluster = host.runtime.cluster.acting_as(spec.service_account.as_ref());
    let read = async |source| Credential::new(source, &cluster).read().await.map_err(anyhow::Error::msg);
    let login = match source.pull_secret.clone() {
        Some(Named { namespace, name }) => {
            let secret = format!("the pull secret {namespace}/{name}");
            let config =
                read(Source::SecretKeyRef { namespace, name, key: ".dockerconfigjson".into() }).await?;
            login::from_pull_secret(&config, &reference).context(secret)?
        }
        None => RegistryAuth::Anonymous,
    };
    let ca = match source.ca.clone() {
        Some(ca) => Some(read(ca).await?.to_string()),
        None => None,
    };
    let advice = Advice {
        login: "name a Secret with a valid one in spec.module.pullSecret",
        ca: "for a private authority, set spec.module.ca",
        plain_http: "for a registry without TLS, set spec.module.plainHttp",
    };
    let repository =
        Repository::new(reference, Route { login, ca, plain_http: source.plain_http, advice }).await?;
    let (pinned, layer) = within(ANSWER, repository.resolve()).await?;
    let module = match tokio::task::block_in_place(|| host.last_good.module(&layer.digest)) {
        Some(module) => module,
        None => within(TRANSFER, repository.download(&layer)).await?,
    };
    Ok((pinned, module))
}
