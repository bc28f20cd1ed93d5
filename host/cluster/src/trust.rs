//! Which TLS servers to trust, for the registries and endpoints that a `Plugin` names. As in Go's
//! clients, a server's own certificate can be given in place of a CA certificate.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// Whether the system's CA certificates are trusted beside the given ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SystemRoots {
    /// They are, if the system has any. Reading them blocks.
    Trusted,
    /// They are not.
    Ignored,
}

/// Why the given certificates cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TrustError {
    /// The text has no certificate, or is not PEM.
    #[error("holds no PEM certificate")]
    NoCertificate,
    /// A certificate is malformed.
    #[error("holds a certificate that cannot be used: {0}")]
    Unusable(String),
}

/// The cryptography of every TLS connection.
#[allow(deprecated, reason = "the provider with post-quantum key exchange needs a C toolchain")]
pub fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The TLS settings of a client that trusts the certificates in `pem`.
pub fn tls_config(pem: Option<&str>, system: SystemRoots) -> Result<ClientConfig, TrustError> {
    let unusable = |error: &dyn std::error::Error| TrustError::Unusable(error.to_string());
    let given: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.unwrap_or("").as_bytes()).collect();
    let given = given.ok().filter(|given| pem.is_none() || !given.is_empty());
    let given = given.ok_or(TrustError::NoCertificate)?;
    let mut roots = RootCertStore::empty();
    for certificate in &given {
        roots.add(certificate.clone()).map_err(|error| unusable(&error))?;
    }
    if system == SystemRoots::Trusted {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    let provider = Arc::new(crypto_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| unusable(&error))?;
    if given.is_empty() {
        return Ok(builder.with_root_certificates(roots).with_no_client_auth());
    }
    let chains = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build();
    let verifier = Verifier { chains: chains.map_err(|error| unusable(&error))?, given };
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// Accepts what rustls accepts, and also a server that presents one of the given certificates itself.
/// rustls refuses the usual self-signed certificate, because `openssl req -x509` marks it as a CA.
#[derive(Debug)]
struct Verifier {
    chains: Arc<WebPkiServerVerifier>,
    given: Vec<CertificateDer<'static>>,
}

/// Whether `error` is only about who issued a certificate. webpki checks the dates before that.
fn is_about_the_issuer(error: &CertificateError) -> bool {
    match error {
        CertificateError::Other(other) => {
            matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
        }
        other => *other == CertificateError::UnknownIssuer,
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(presented, intermediates, name, ocsp_response, now) {
            Err(Error::InvalidCertificate(error))
                if is_about_the_issuer(&error) && self.given.iter().any(|given| given == presented) =>
            {
                verify_server_name(&ParsedCertificate::try_from(presented)?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
