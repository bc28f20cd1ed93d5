//! Cosign's signatures by a key pair: Sigstore bundles, and the older simple signing. No transparency log is asked.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use sha2::{Digest, Sha256};
use webpki::RawPublicKeyEntity;

/// What `cosign sign` states. Any other statement is an attestation, which approves nothing.
const SIGNED: &str = "https://sigstore.dev/cosign/sign/v1";

fn decoded(base64: &Value) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(base64.as_str()?).ok()
}

/// A signature, with the bytes that it is over. It has been checked to be about the module at hand.
pub struct Signature<'a> {
    message: std::borrow::Cow<'a, [u8]>,
    signature: Vec<u8>,
}

impl<'a> Signature<'a> {
    /// The signatures in a bundle from `cosign sign`, if it is about the manifest with this digest.
    pub(crate) fn in_bundle(bundle: &[u8], digest: &str) -> Option<Vec<Self>> {
        let envelope = serde_json::from_slice::<Value>(bundle).ok()?.get_mut("dsseEnvelope")?.take();
        let (of_type, payload) = (envelope["payloadType"].as_str()?, decoded(&envelope["payload"])?);
        let statement: Value = serde_json::from_slice(&payload).ok()?;
        let is_subject =
            |subject: &Value| subject["digest"]["sha256"].as_str() == digest.strip_prefix("sha256:");
        if statement["predicateType"] != SIGNED || !statement["subject"].as_array()?.iter().any(is_subject) {
            return None;
        }
        let message =
            [format!("DSSEv1 {} {of_type} {} ", of_type.len(), payload.len()).into_bytes(), payload].concat();
        let read = |entry: &Value| {
            Some(Signature { message: message.clone().into(), signature: decoded(&entry["sig"])? })
        };
        Some(envelope["signatures"].as_array()?.iter().take(8).filter_map(read).collect())
    }

    /// The signature of a layer under a `.sig` tag, if it is about the manifest with this digest.
    pub(crate) fn simple(payload: &[u8], signature: &str, digest: &str) -> Option<Self> {
        let stated: Value = serde_json::from_slice(payload).ok()?;
        let signature = BASE64_STANDARD.decode(signature).ok()?;
        let is_about_it = stated["critical"]["image"]["docker-manifest-digest"] == digest;
        is_about_it.then(|| Signature { message: payload.to_vec().into(), signature })
    }

    /// The signature in a bundle from `cosign sign-blob`.
    pub(crate) fn of_file(bundle: &str, module: &'a [u8]) -> Option<Self> {
        let signature =
            decoded(&serde_json::from_str::<Value>(bundle).ok()?["messageSignature"]["signature"])?;
        Some(Signature { message: module.into(), signature })
    }
}

/// Public keys, one of which must have signed a module. With none, any module passes.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    keys: Vec<SubjectPublicKeyInfoDer<'static>>,
    /// The field or the flag that they come from.
    source: &'static str,
}

impl Keys {
    /// None yet, from this field or flag.
    pub fn of(source: &'static str) -> Keys {
        Keys { keys: Vec::new(), source }
    }

    /// Adds the keys in `pem`.
    pub fn add(&mut self, pem: &str) -> Result<()> {
        let keys: Vec<_> = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes())
            .collect::<Result<_, _>>()
            .unwrap_or_default();
        let are_keys = !keys.is_empty() && keys.iter().all(|key| RawPublicKeyEntity::try_from(key).is_ok());
        ensure!(
            are_keys,
            "it holds no public key: give the cosign.pub that `cosign generate-key-pair` writes"
        );
        self.keys.extend(keys);
        Ok(())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    /// A hash of each key.
    pub(crate) fn fingerprints(&self) -> impl Iterator<Item = String> {
        self.keys.iter().map(|key| hex::encode(Sha256::digest(key)))
    }

    /// The fingerprint of a key that has made one of `signatures`. None if there are no keys.
    pub(crate) fn signer(&self, signatures: &[Signature<'_>], how_to_sign: &str) -> Result<Option<String>> {
        let (source, algorithms) =
            (self.source, tholepin_cluster::crypto_provider().signature_verification_algorithms.all);
        for (key, fingerprint) in self.keys.iter().zip(self.fingerprints()) {
            let key = RawPublicKeyEntity::try_from(key).ok().context("a key cannot be read")?;
            let is_valid = |Signature { message, signature }: &Signature<'_>| {
                algorithms
                    .iter()
                    .any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
            };
            if signatures.iter().any(is_valid) {
                return Ok(Some(fingerprint));
            }
        }
        match (self.is_empty(), signatures.is_empty()) {
            (true, _) => Ok(None),
            (_, true) => bail!("the module has no signature, and {source} asks for one: {how_to_sign}"),
            _ => bail!("no signature of the module is by a key in {source}: {how_to_sign}"),
        }
    }
}
