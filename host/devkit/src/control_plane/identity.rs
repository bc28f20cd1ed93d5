//! The control plane's CA, and the credentials of those who connect to it.

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose,
};
use serde_json::json;

/// Someone who connects.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub groups: Vec<String>,
}

impl User {
    /// A user with no permissions until RBAC grants some.
    pub fn new(name: &str, groups: &[&str]) -> Self {
        Self { name: name.into(), groups: groups.iter().map(|&group| group.into()).collect() }
    }

    /// A user who may do anything.
    pub fn admin(name: &str) -> Self {
        Self::new(name, &["system:masters"])
    }
}

/// A certificate and its private key, as PEM.
#[derive(Clone)]
pub struct KeyedCertificate {
    pub certificate: String,
    pub key: String,
}

#[derive(Clone)]
pub enum Credentials {
    Token(String),
    Certificate(KeyedCertificate),
}

pub(super) struct Ca {
    issuer: Issuer<'static, KeyPair>,
    pub certificate: String,
}

impl Ca {
    pub fn new() -> Result<Self> {
        let mut params = named("tholepin");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::DigitalSignature];
        let key = KeyPair::generate()?;
        let certificate = params.self_signed(&key)?.pem();
        Ok(Self { issuer: Issuer::new(params, key), certificate })
    }

    /// For a server on loopback.
    pub fn serving(&self) -> Result<KeyedCertificate> {
        let mut params = named("localhost");
        params.subject_alt_names =
            CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?.subject_alt_names;
        self.issue(params, ExtendedKeyUsagePurpose::ServerAuth)
    }

    pub fn client(&self, user: &User) -> Result<KeyedCertificate> {
        // Each group is an organisation. rcgen keeps one value per attribute, and has two ways to spell this one.
        let organisations = [DnType::OrganizationName, DnType::CustomDnType(vec![2, 5, 4, 10])];
        ensure!(
            user.groups.len() <= organisations.len(),
            "{} has more than two groups: use a token",
            user.name
        );
        let mut params = named(&user.name);
        for (attribute, group) in organisations.into_iter().zip(&user.groups) {
            params.distinguished_name.push(attribute, group.as_str());
        }
        self.issue(params, ExtendedKeyUsagePurpose::ClientAuth)
    }

    fn issue(
        &self,
        mut params: CertificateParams,
        purpose: ExtendedKeyUsagePurpose,
    ) -> Result<KeyedCertificate> {
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![purpose];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        Ok(KeyedCertificate {
            certificate: params.signed_by(&key, &self.issuer)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

fn named(common_name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params
}

#[allow(deprecated, reason = "it lacks post-quantum key exchange, which loopback does not need")]
pub(super) fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(super) fn new_token() -> Result<String> {
    let mut bytes = [0; 16];
    let filled = crypto().secure_random.fill(&mut bytes);
    ensure!(filled.is_ok(), "the system gave no random bytes");
    Ok(hex::encode(bytes))
}

pub(super) fn kubeconfig(server: &str, ca: &str, credentials: &Credentials) -> String {
    let user = match credentials {
        Credentials::Token(token) => json!({"token": token}),
        Credentials::Certificate(pair) => json!({
            "client-certificate-data": STANDARD.encode(&pair.certificate),
            "client-key-data": STANDARD.encode(&pair.key),
        }),
    };
    let cluster = json!({"server": server, "certificate-authority-data": STANDARD.encode(ca)});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "tholepin",
        "clusters": [{"name": "tholepin", "cluster": cluster}],
        "users": [{"name": "tholepin", "user": user}],
        "contexts": [{"name": "tholepin", "context": {"cluster": "tholepin", "user": "tholepin", "namespace": "default"}}],
    });
    format!("{config:#}\n")
}
