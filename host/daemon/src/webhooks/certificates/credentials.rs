//! Hands a certificate to the server, and a CA bundle to the registrations.

use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tholepin_model::webhook::{Address, Target};
use tokio::sync::watch;

/// The certificates that are in use.
pub struct Credentials {
    /// For new connections. None until there is a certificate.
    pub tls: watch::Sender<Option<Arc<ServerConfig>>>,
    /// Why the certificates could not be read or renewed at the last try.
    pub trouble: watch::Sender<Option<String>>,
    /// When the host's own certificate expires, in seconds since 1970.
    pub expiry: Mutex<Option<i64>>,
    address: Address,
    exempt: Vec<String>,
    target: watch::Sender<Option<Target>>,
}

/// The server's settings for a certificate and its key, both as PEM. An error quotes neither.
pub(super) fn server_config(certificate: &[u8], key: &[u8]) -> Result<Arc<ServerConfig>> {
    let chain: Vec<_> = CertificateDer::pem_slice_iter(certificate).map_while(Result::ok).collect();
    let key = PrivateKeyDer::from_pem_slice(key).ok().context("the key is not PEM")?;
    let builder = ServerConfig::builder_with_provider(tholepin_cluster::crypto_provider().into());
    let config =
        builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key);
    Ok(Arc::new(config.context("the certificate does not fit the key")?))
}

impl Credentials {
    /// None yet, for a server at `address`. Each bundle goes to `target`.
    pub fn new(address: Address, exempt: Vec<String>, target: watch::Sender<Option<Target>>) -> Self {
        let (tls, trouble, expiry) = Default::default();
        Credentials { tls, trouble, expiry, address, exempt, target }
    }

    pub(super) fn publish(&self, ca_bundle: String) {
        let target = Target { address: self.address.clone(), ca_bundle, exempt: self.exempt.clone() };
        self.target.send_if_modified(|known| known.replace(target.clone()) != Some(target));
    }

    /// Notes how a try has ended, and logs a cause of failure once.
    pub(super) fn note(&self, result: &Result<()>) {
        let error = result.as_ref().err().map(|error| format!("{error:#}"));
        if self.trouble.send_replace(error.clone()) != error && error.is_some() {
            tracing::warn!(error, "cannot keep the webhooks' certificate");
        }
    }
}
