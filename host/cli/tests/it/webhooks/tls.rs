//! A client of a host's webhook server that trusts what the API server is told to trust.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::blocking::Client;
use reqwest::tls::{Certificate, TlsInfo};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::judges::configuration;
use crate::harness::*;

/// The PEM in a `clientConfig`.
pub fn bundle_in(client_config: &Value) -> String {
    let encoded = client_config["caBundle"].as_str().unwrap_or_else(|| panic!("no CA in {client_config}"));
    String::from_utf8(BASE64_STANDARD.decode(encoded).unwrap()).unwrap()
}

/// The CAs in a plugin's mutating configuration.
#[track_caller]
pub fn published(api: &Api, plugin: &str) -> String {
    bundle_in(&api.wait_for(MUTATING, &configuration(plugin))["webhooks"][0]["clientConfig"])
}

pub fn client(bundle: &str) -> Client {
    let trusted = Certificate::from_pem_bundle(bundle.as_bytes()).unwrap();
    Client::builder().tls_certs_only(trusted).tls_info(true).no_proxy().timeout(patience()).build().unwrap()
}

/// The certificate that a new connection to `address` gets, if `bundle` vouches for it.
pub fn served(address: &str, bundle: &str) -> Result<Vec<u8>, String> {
    let reply = client(bundle).get(format!("https://{address}/")).send();
    let reply = reply.map_err(|error| format!("{error:?}"))?;
    Ok(reply.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate).unwrap().to_vec())
}

/// The status of the answer to a POST that announces a body of this length, and sends none of it.
pub fn status_before_the_body(address: &str, bundle: &str, path: &str, length: usize) -> u16 {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(bundle.as_bytes()).flatten());
    let config = ClientConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone());
    let config = config
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_root_certificates(roots)
        .with_no_client_auth();
    let session = ClientConnection::new(config.into(), "127.0.0.1".try_into().unwrap()).unwrap();
    let mut stream = StreamOwned::new(session, TcpStream::connect(address).unwrap());
    stream.sock.set_read_timeout(Some(patience())).unwrap();
    let headers = format!("host: {address}\r\ncontent-type: application/json\r\ncontent-length: {length}");
    stream.write_all(format!("POST {path} HTTP/1.1\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).unwrap();
    line.split(' ').nth(1).and_then(|code| code.parse().ok()).unwrap_or_else(|| panic!("no status: {line}"))
}
