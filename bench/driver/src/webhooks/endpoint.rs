//! A client of one webhook, which keeps its TLS connection alive as the API server does.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;
use ureq::{
    Agent,
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};

/// Far more than the longest conversion takes.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Endpoint {
    agent: Agent,
    url: String,
}

impl Endpoint {
    /// From the `clientConfig` of a webhook configuration or a CRD.
    pub(super) fn new(client_config: &Value) -> Result<Self> {
        let field = |name| client_config[name].as_str().with_context(|| format!("the webhook has no {name}"));
        let mut authorities = Vec::new();
        for item in parse_pem(&STANDARD.decode(field("caBundle")?)?) {
            if let PemItem::Certificate(certificate) = item? {
                authorities.push(certificate);
            }
        }
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, which loopback does not need")]
        let crypto = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(authorities)))
            .unversioned_rustls_crypto_provider(Arc::new(crypto))
            .build();
        // With a timeout on the whole request, ureq would start a thread for each to resolve the address.
        let config = Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .timeout_send_body(Some(PATIENCE))
            .timeout_recv_response(Some(PATIENCE))
            .timeout_recv_body(Some(PATIENCE))
            .build();
        Ok(Self { agent: config.new_agent(), url: field("url")?.into() })
    }

    /// Sends a review, and gives the whole answer unparsed.
    pub fn send(&self, review: &str) -> Result<String> {
        let request = self.agent.post(&self.url).content_type("application/json");
        let mut response = request.send(review).with_context(|| format!("POST {}", self.url))?;
        let answer = response.body_mut().with_config().limit(u64::MAX).read_to_string()?;
        ensure!(response.status() == 200, "{} answered {}: {}", self.url, response.status(), answer.trim());
        Ok(answer)
    }
}
