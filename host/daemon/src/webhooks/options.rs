//! The webhook server's settings, and what follows from them for this host.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::Url;
use serde_json::json;
use tholepin_model::webhook::Address;
use tholepin_model::{fields, names};

/// How a host serves webhooks.
#[derive(Clone, Debug)]
pub struct WebhookOptions {
    /// Where to listen.
    pub address: String,
    /// The Service through which the API server calls, as `NAME[:PORT]`.
    pub service: Option<String>,
    /// The URL at which it calls, in place of a Service.
    pub url: Option<String>,
    /// The Secret that holds the certificates. None for the default.
    pub secret: Option<String>,
    /// How long a certificate of the host's own lasts.
    pub validity: Duration,
    /// The folder of a certificate that something else keeps.
    pub cert_dir: Option<PathBuf>,
}

/// Where a host runs.
pub struct Site {
    /// The namespace of its Lease, its pod or its context.
    pub namespace: String,
    /// The name that its Lease has, or would have.
    pub lease: String,
    /// Whether it may have replicas.
    pub has_election: bool,
    /// Whether it runs tenants, who may forward its ports.
    pub has_tenants: bool,
    /// Its state folder.
    pub state_dir: PathBuf,
}

/// How the API server finds a host.
pub(super) struct Reachable {
    pub address: Address,
    /// The name or IP address that the certificate must be for.
    pub server_name: String,
}

impl WebhookOptions {
    /// A server at `address`, with every other setting at its default.
    pub fn at(address: &str) -> Self {
        let (service, url, secret, cert_dir) = Default::default();
        let validity = Duration::from_secs(365 * 24 * 3600);
        WebhookOptions { address: address.to_owned(), service, url, secret, validity, cert_dir }
    }

    /// Checks the settings of a server that listens at `bound`.
    pub(super) fn reachable(&self, bound: SocketAddr, site: &Site) -> Result<Reachable> {
        ensure!(
            (Duration::from_secs(3)..=Duration::from_secs(100 * 365 * 24 * 3600)).contains(&self.validity),
            "--webhook-cert-validity takes from 3s to 876000h"
        );
        if let Some(secret) = self.secret.as_ref().filter(|name| !names::is_dns_subdomain(name)) {
            bail!("{secret:?} cannot name a Secret (--webhook-secret takes a name in the host's namespace)");
        }
        if let Some(service) = &self.service {
            let (name, port) = service.split_once(':').unwrap_or((service, "443"));
            let port = port.parse().ok().filter(|port| *port > 0 && names::is_dns_label(name)).with_context(
                || format!("{service:?} cannot name a Service (--webhook-service takes NAME or NAME:PORT)"),
            )?;
            let address = Address::Service { namespace: site.namespace.clone(), name: name.to_owned(), port };
            return Ok(Reachable { address, server_name: format!("{name}.{}.svc", site.namespace) });
        }
        ensure!(
            self.url.is_some() || !bound.ip().is_unspecified(),
            "the API server cannot be told to call {bound}: add --webhook-service or --webhook-url"
        );
        let given = self.url.clone().unwrap_or_else(|| format!("https://{bound}"));
        let is_plain = |url: &Url| {
            let extras = [url.password(), url.query(), url.fragment()];
            url.scheme() == "https" && url.username().is_empty() && extras == [None; 3]
        };
        let url = Url::parse(&given).ok().filter(is_plain);
        let url =
            url.context("--webhook-url takes an https:// URL with no credentials, query or fragment")?;
        Ok(Reachable {
            server_name: url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned(),
            address: Address::Url(url.as_str().trim_end_matches('/').to_owned()),
        })
    }
}

impl Site {
    /// The namespaces that no admission webhook is called for.
    pub(super) fn exempt(&self, address: &Address) -> Vec<String> {
        // A context that names no namespace says nothing of where the host runs.
        let runs_there = self.namespace != "default" || matches!(address, Address::Service { .. });
        let own = Some(self.namespace.clone()).filter(|own| runs_there && own != "kube-system");
        ["kube-system".to_owned()].into_iter().chain(own).collect()
    }

    /// What this host and its replicas label their configurations with. A restart does not change it.
    pub(super) fn identity(&self, reachable: &Reachable) -> String {
        let alone = (!self.has_election).then(|| (self.state_dir.to_string_lossy(), &reachable.server_name));
        hex::encode(&fields::digest(&json!([self.namespace, self.lease, alone]))[..8])
    }

    /// The Lease on which replicas list what they serve. No shard's name has a dot.
    pub(super) fn roll_call_name(&self) -> String {
        format!("{}.webhooks", self.lease)
    }

    /// The default name of the Secret that replicas share.
    pub(super) fn secret_name(&self) -> String {
        format!("{}-webhooks", self.lease)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reach(bound: &str, service: Option<&str>, url: Option<&str>) -> Result<(Address, String)> {
        let site = Site {
            has_tenants: false,
            namespace: "ops".into(),
            lease: "t".into(),
            has_election: true,
            state_dir: PathBuf::new(),
        };
        let (service, url) = (service.map(Into::into), url.map(Into::into));
        let reachable =
            WebhookOptions { service, url, ..WebhookOptions::at("") }.reachable(bound.parse()?, &site)?;
        Ok((reachable.address, reachable.server_name))
    }

    #[test]
    fn the_certificate_is_for_the_name_that_the_api_server_calls() {
        let service = Address::Service { namespace: "ops".into(), name: "hooks".into(), port: 443 };
        assert_eq!(reach("[::]:9443", Some("hooks"), None).unwrap(), (service, "hooks.ops.svc".into()));
        let url = |text: &str| Address::Url(text.into());
        assert_eq!(reach("[::1]:9443", None, None).unwrap(), (url("https://[::1]:9443"), "::1".into()));
        let given = reach("[::]:9443", None, Some("https://a.example/base/")).unwrap();
        assert_eq!(given, (url("https://a.example/base"), "a.example".into()));
    }

    #[test]
    fn an_address_that_cannot_be_registered_is_refused() {
        for (service, url, flag) in [
            (None, None, "add --webhook-service"),
            (Some("a.b"), None, "--webhook-service takes"),
            (Some("a:https"), None, "--webhook-service takes"),
            (None, Some("http://a.example"), "--webhook-url takes"),
            (None, Some("https://jo:hunter2@a.example"), "--webhook-url takes"),
        ] {
            let error = reach("0.0.0.0:9443", service, url).unwrap_err().to_string();
            assert!(error.contains(flag) && !error.contains("hunter2"), "{error}");
        }
    }
}
