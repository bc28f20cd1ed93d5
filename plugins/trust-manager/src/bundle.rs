//! The `Bundle` resource, and the kinds and names that go with it.

use std::collections::BTreeMap;

use serde::Deserialize;
use tholepin_sdk::prelude::*;

use crate::labels::LabelSelector;
use crate::pkcs12::Profile;

pub const SYNCED: &str = "Synced";
/// On each target, with the Bundle's name.
pub const BUNDLE_LABEL: &str = "trust.cert-manager.io/bundle";
/// On each target, with a hash of what its values are made from.
pub const HASH_ANNOTATION: &str = "trust.cert-manager.io/hash";

pub const CONFIG_MAP: Kind = Kind::from_static("v1", "ConfigMap");
pub const NAMESPACE: Kind = Kind::from_static("v1", "Namespace");
pub const SECRET: Kind = Kind::from_static("v1", "Secret");

resource!(pub Bundle, "trust.cert-manager.io/v1alpha1", spec: Spec);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub sources: Vec<Source>,
    pub target: Target,
}

/// Exactly one field is set in a valid source.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub config_map: Option<ObjectSource>,
    pub secret: Option<ObjectSource>,
    pub in_line: Option<String>,
    #[serde(rename = "useDefaultCAs")]
    pub use_default_cas: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectSource {
    pub name: String,
    pub selector: Option<LabelSelector>,
    pub key: String,
    pub include_all_keys: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Target {
    pub config_map: Option<Template>,
    pub secret: Option<Template>,
    pub additional_formats: Formats,
    /// The default selects every namespace.
    pub namespace_selector: LabelSelector,
}

#[derive(Deserialize)]
pub struct Template {
    pub key: String,
    #[serde(default)]
    pub metadata: TemplateMetadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TemplateMetadata {
    pub annotations: BTreeMap<String, String>,
    pub labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
pub struct Formats {
    pub jks: Option<Jks>,
    pub pkcs12: Option<Pkcs12>,
}

#[derive(Deserialize)]
pub struct Jks {
    pub key: String,
    #[serde(default = "javas_default_password")]
    pub password: String,
}

fn javas_default_password() -> String {
    "changeit".into()
}

#[derive(Deserialize)]
pub struct Pkcs12 {
    pub key: String,
    #[serde(default)]
    pub password: String,
    pub profile: Option<Profile>,
}

/// A ConfigMap, a Secret or a Namespace. From the cache, it has only its metadata.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Stored {
    pub metadata: Metadata,
    pub r#type: String,
    pub data: BTreeMap<String, String>,
    pub binary_data: BTreeMap<String, String>,
}
