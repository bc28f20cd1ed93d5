//! One version of a plugin: its module's digest and its spec.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sha2::{Digest, Sha256};
use tholepin_model::fields;
use tholepin_model::spec::Spec;

/// The format of the files in the state folder.
pub const FORMAT: u32 = 1;

/// One plugin's last good version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Always [`FORMAT`], unless a newer host has written it.
    pub format: u32,
    /// The file that defined the plugin.
    pub origin: String,
    /// Its module's digest.
    pub digest: String,
    /// Its spec.
    pub spec: Spec,
    /// Where its module is, if that is a registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<Pin>,
}

/// What a reference in a registry was resolved to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    /// The same reference, by its manifest's digest.
    pub reference: String,
    /// A hash of the spec and the `reconcile-at` annotation at the time.
    pub resolved_for: String,
}

impl Record {
    /// A record in the current format.
    pub fn new(origin: &str, digest: &str, spec: &Spec) -> Self {
        Record {
            format: FORMAT,
            origin: origin.to_owned(),
            digest: digest.to_owned(),
            spec: spec.clone(),
            pin: None,
        }
    }

    /// Tells it from versions that could act differently. A change of limits, say, makes no new version.
    pub fn version(&self) -> String {
        version_of(&self.digest, &self.spec)
    }
}

/// The digest of a module.
pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// As [`Record::version`].
pub fn version_of(digest: &str, spec: &Spec) -> String {
    let endpoints: Vec<_> =
        spec.endpoints.values().map(|endpoint| (&endpoint.url, &endpoint.allow)).collect();
    let behaviour =
        json!([digest, spec.config_json(), spec.namespaces, spec.kinds, spec.take_over, endpoints]);
    hex::encode(&fields::digest(&behaviour)[..16])
}
