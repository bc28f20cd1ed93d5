//! A bare client that keeps a connection for each worker.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use tholepin_devkit::control_plane::{ControlPlane, Credentials};
use ureq::{
    Agent,
    http::Request,
    tls::{Certificate, RootCerts, TlsConfig},
};

use crate::sides::WORKERS;

pub struct Client {
    agent: Agent,
    url: String,
    authorization: String,
}

impl Client {
    pub(super) fn new(plane: &ControlPlane, user: &str) -> Result<Self> {
        let Credentials::Token(token) = plane.token(user)? else { bail!("{user} has no token") };
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, which loopback does not need")]
        let crypto = rustls::crypto::ring::default_provider();
        let authority = Certificate::from_pem(plane.ca_certificate().as_bytes())?;
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(vec![authority])))
            .unversioned_rustls_crypto_provider(Arc::new(crypto))
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections_per_host(WORKERS)
            .timeout_recv_response(Some(Duration::from_secs(70)))
            .build();
        Ok(Self { agent: config.new_agent(), url: plane.url(), authorization: format!("Bearer {token}") })
    }

    pub fn get(&self, path: &str) -> Result<String> {
        self.send("GET", path, "application/json", String::new())
    }

    pub fn create(&self, collection: &str, object: &Value) -> Result<()> {
        self.send("POST", collection, "application/json", object.to_string()).map(drop)
    }

    /// A JSON merge patch. Returns the object as it is then.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<String> {
        self.send("PATCH", path, "application/merge-patch+json", patch.to_string())
    }

    /// A forced server-side apply.
    pub fn apply(&self, path: &str, manager: &str, object: &Value) -> Result<()> {
        let path = format!("{path}?fieldManager={manager}&force=true");
        self.send("PATCH", &path, "application/apply-patch+yaml", object.to_string()).map(drop)
    }

    fn send(&self, method: &str, path: &str, content_type: &str, body: String) -> Result<String> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("Authorization", &self.authorization)
            .header("Content-Type", content_type)
            .body(body)?;
        let mut response = self.agent.run(request).with_context(|| format!("{method} {path}"))?;
        let (status, body) =
            (response.status(), response.body_mut().with_config().limit(u64::MAX).read_to_string()?);
        ensure!(status.is_success(), "the API server answered {status} to {method} {path}: {}", body.trim());
        Ok(body)
    }
}
