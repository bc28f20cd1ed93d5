//! A certificate that something else keeps in a folder, such as cert-manager through a mounted Secret.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustls::ServerConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tholepin_model::document;
use tholepin_runtime::files::read_up_to;

use super::credentials::{Credentials, server_config};

const POLL: Duration = Duration::from_secs(1);
/// How long a new CA is published before its certificate is served.
const BEFORE_USE: Duration = Duration::from_secs(3);
/// How long the CA before it stays, for the replicas whose files change later.
const BEFORE_WITHDRAWAL: Duration = Duration::from_secs(600);

/// The text of `ca.crt`, and the settings for `tls.crt` and `tls.key` with the text of the first.
pub(super) fn read(folder: &Path) -> Result<(String, String, Arc<ServerConfig>)> {
    let text = |name: &str| {
        let read = read_up_to(&folder.join(name), 1 << 20).map_err(anyhow::Error::from);
        read.and_then(|bytes| Ok(document::decode(&bytes)?)).with_context(|| format!("cannot read {name}"))
    };
    let read = || {
        let (ca, certificate) = (text("ca.crt")?, text("tls.crt")?);
        for (name, text) in [("ca.crt", &ca), ("tls.crt", &certificate)] {
            ensure!(
                CertificateDer::from_pem_slice(text.as_bytes()).is_ok(),
                "{name} holds no certificate as PEM"
            );
        }
        let config = server_config(certificate.as_bytes(), text("tls.key")?.as_bytes())?;
        Ok((ca, certificate, config))
    };
    read().with_context(|| {
        format!("cannot use {} (--webhook-cert-dir takes tls.crt, tls.key and ca.crt)", folder.display())
    })
}

/// Follows the files. While they cannot be used, the last good ones stay. It never returns.
pub(super) async fn follow(folder: &Path, credentials: &Credentials) {
    let (mut in_use, mut earlier) = (None::<(String, String)>, None::<(String, Instant)>);
    loop {
        let found = tokio::task::block_in_place(|| read(folder));
        if let Ok((ca, certificate, config)) = &found {
            let replaced = in_use.as_ref().map(|(known, _)| known.clone()).filter(|known| known != ca);
            earlier = replaced.clone().map(|old| (old, Instant::now())).or(earlier);
            earlier.take_if(|(_, since)| since.elapsed() > BEFORE_WITHDRAWAL);
            credentials
                .publish(earlier.as_ref().map_or_else(|| ca.clone(), |(old, _)| format!("{ca}\n{old}")));
            if replaced.is_some() {
                tokio::time::sleep(BEFORE_USE).await;
            }
            if in_use
                .replace((ca.clone(), certificate.clone()))
                .is_none_or(|(_, known)| known != *certificate)
            {
                credentials.tls.send_replace(Some(config.clone()));
                tracing::info!("webhook certificate loaded");
            }
        }
        credentials.note(&found.map(drop));
        tokio::time::sleep(POLL).await;
    }
}
