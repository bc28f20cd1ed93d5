//! A small blocking client for the local API server.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use ureq::{
    Agent,
    http::Request,
    tls::{Certificate, RootCerts, TlsConfig},
};

/// This many threads can share a client, and each keep its connection.
const IDLE_CONNECTIONS: usize = 8;
/// A little more than the API server allows a request, so that its own answer arrives.
const TIMEOUT: Duration = Duration::from_secs(70);

#[derive(Clone)]
pub struct Api {
    agent: Agent,
    url: String,
    authorization: String,
}

impl Api {
    pub(super) fn new(url: String, ca: &str, token: &str) -> Result<Self> {
        let tls = TlsConfig::builder()
            .root_certs(RootCerts::Specific(Arc::new(vec![Certificate::from_pem(ca.as_bytes())?])))
            .unversioned_rustls_crypto_provider(Arc::new(super::identity::crypto()))
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .proxy(None)
            .http_status_as_error(false)
            .max_idle_connections_per_host(IDLE_CONNECTIONS)
            .timeout_global(Some(TIMEOUT))
            .build();
        Ok(Self { agent: config.new_agent(), url, authorization: format!("Bearer {token}") })
    }

    /// The object or list at `path`, or `None` if there is none.
    pub fn get(&self, path: &str) -> Result<Option<Value>> {
        match self.send("GET", path, "application/json", String::new())? {
            (404, _) => Ok(None),
            answer => parse(path, answer).map(Some),
        }
    }

    /// A forced server-side apply, as the field manager `kubectl`.
    pub fn apply(&self, path: &str, object: &Value) -> Result<Value> {
        let path = format!("{path}?fieldManager=kubectl&force=true");
        parse(&path, self.send("PATCH", &path, "application/apply-patch+yaml", object.to_string())?)
    }

    /// A JSON merge patch.
    pub fn patch(&self, path: &str, patch: &Value) -> Result<Value> {
        parse(path, self.send("PATCH", path, "application/merge-patch+json", patch.to_string())?)
    }

    pub fn delete(&self, path: &str) -> Result<Value> {
        parse(path, self.send("DELETE", path, "application/json", String::new())?)
    }

    /// Any request. Returns the status and the body.
    pub fn send(&self, method: &str, path: &str, content_type: &str, body: String) -> Result<(u16, String)> {
        let request = Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.url))
            .header("Authorization", &self.authorization)
            .header("Content-Type", content_type)
            .body(body)?;
        let mut response = self.agent.run(request).with_context(|| format!("{method} {path}"))?;
        let body = response.body_mut().with_config().limit(u64::MAX).read_to_string()?;
        Ok((response.status().as_u16(), body))
    }
}

fn parse(path: &str, (status, body): (u16, String)) -> Result<Value> {
    ensure!((200..300).contains(&status), "the API server answered {status} for {path}: {}", body.trim());
    serde_json::from_str(&body).with_context(|| format!("the answer for {path} is not JSON"))
}
