//! How the API server reaches a host's webhooks.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// Where the API server sends its calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// To a Service.
    Service {
        /// Its namespace.
        namespace: String,
        /// Its name.
        name: String,
        /// Its port.
        port: u16,
    },
    /// Below this URL, which does not end in a slash.
    Url(String),
}

/// A host's webhook server, as it is registered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    /// Where it is.
    pub address: Address,
    /// The CA certificates to trust, as PEM.
    pub ca_bundle: String,
    /// The namespaces that no admission webhook is called for, so that a dead host can be repaired.
    pub exempt: Vec<String>,
}

impl Target {
    /// The `clientConfig` of the webhook at `path`.
    pub fn client_config(&self, path: &str) -> Value {
        let bundle = BASE64_STANDARD.encode(&self.ca_bundle);
        match &self.address {
            Address::Service { namespace, name, port } => {
                json!({"caBundle": bundle, "service": {"namespace": namespace, "name": name, "port": port, "path": path}})
            }
            Address::Url(base) => json!({"caBundle": bundle, "url": format!("{base}{path}")}),
        }
    }
}
