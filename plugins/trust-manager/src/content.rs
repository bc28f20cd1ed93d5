//! What a Bundle's targets of one kind hold. The keystores are made only when a target is written.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;
use sha2::{Digest, Sha256};
use tholepin_sdk::prelude::*;

use crate::bundle::{BUNDLE_LABEL, Bundle, Formats, HASH_ANNOTATION, SECRET, Stored, Template};
use crate::certificate::Certificate;
use crate::subject::hex;
use crate::{jks, pem, pkcs12};

type Map = BTreeMap<String, String>;

/// A Bundle's certificates in each of its formats, for both kinds of target.
pub struct Encoded<'a> {
    certificates: &'a [Certificate],
    formats: &'a Formats,
    pem: String,
    keystores: OnceCell<Map>,
}

impl<'a> Encoded<'a> {
    pub fn new(certificates: &'a [Certificate], formats: &'a Formats) -> Self {
        let pem = pem::encode(certificates.iter().map(|it| it.der.as_slice()));
        Encoded { certificates, formats, pem, keystores: OnceCell::new() }
    }

    fn keystore_keys(&self) -> impl Iterator<Item = &String> {
        let Formats { jks, pkcs12 } = self.formats;
        jks.iter().map(|it| &it.key).chain(pkcs12.iter().map(|it| &it.key))
    }

    /// In base64, by their keys.
    fn keystores(&self) -> &Map {
        self.keystores.get_or_init(|| {
            let jks = self.formats.jks.iter().map(|it| jks::encode(self.certificates, &it.password));
            let pkcs12 = (self.formats.pkcs12.iter())
                .map(|it| pkcs12::encode(self.certificates, &it.password, it.profile.unwrap_or_default()));
            let stores = jks.chain(pkcs12).map(|store| BASE64_STANDARD.encode(store));
            self.keystore_keys().cloned().zip(stores).collect()
        })
    }

    /// The original's hash, so that neither program rewrites a target that the other has written.
    fn hash(&self, template: &Template) -> String {
        let mut hash = Sha256::new().chain_update(&self.pem);
        if let Some(jks) = &self.formats.jks {
            hash.update(&jks.password);
        }
        if let Some(pkcs12) = &self.formats.pkcs12 {
            hash.update(&pkcs12.password);
            hash.update(pkcs12.profile.map_or("", pkcs12::Profile::name));
        }
        for (key, value) in template.metadata.annotations.iter().chain(&template.metadata.labels) {
            hash.update(key);
            hash.update(value);
        }
        hex(&hash.finalize())
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Values {
    #[serde(skip_serializing_if = "Map::is_empty")]
    data: Map,
    #[serde(skip_serializing_if = "Map::is_empty")]
    binary_data: Map,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Wanted<'a> {
    api_version: &'a str,
    kind: &'a str,
    metadata: Metadata,
    #[serde(flatten)]
    values: Option<&'a Values>,
}

pub struct Content<'a> {
    kind: &'a Kind,
    key: &'a str,
    encoded: &'a Encoded<'a>,
    metadata: Metadata,
    blank: Values,
    values: OnceCell<Values>,
}

impl<'a> Content<'a> {
    pub fn new(kind: &'a Kind, bundle: &Bundle, template: &'a Template, encoded: &'a Encoded<'a>) -> Self {
        let mut metadata = marks(bundle);
        metadata.labels.extend(template.metadata.labels.clone());
        metadata.annotations.extend(template.metadata.annotations.clone());
        metadata.annotations.insert(HASH_ANNOTATION.into(), encoded.hash(template));
        let keystores = encoded.keystore_keys().map(|key| (key.clone(), String::new())).collect();
        let blank = place(kind, &template.key, "", keystores);
        Content { kind, key: &template.key, encoded, metadata, blank, values: OnceCell::new() }
    }

    fn values(&self) -> &Values {
        self.values
            .get_or_init(|| place(self.kind, self.key, &self.encoded.pem, self.encoded.keystores().clone()))
    }

    /// The target in this namespace.
    pub fn target(&self, namespace: &str) -> impl Serialize {
        wanted(self.kind, self.metadata.clone(), namespace, Some(self.values()))
    }

    /// The same with empty values, which is all that the host needs to tell whether it is outdated.
    pub fn outline(&self, namespace: &str) -> impl Serialize {
        wanted(self.kind, self.metadata.clone(), namespace, Some(&self.blank))
    }

    /// The bytes of one target's values in a plan.
    pub fn size(&self) -> usize {
        self.values().data.values().chain(self.values().binary_data.values()).map(String::len).sum()
    }

    /// Whether `stored` holds these values and no others.
    pub fn is_all_of(&self, stored: &Stored) -> bool {
        stored.data == self.values().data && stored.binary_data == self.values().binary_data
    }
}

/// A target that the Bundle no longer writes to. Applying it removes the Bundle's keys, and leaves others'.
pub fn withdrawn(kind: &Kind, bundle: &Bundle, namespace: &str) -> impl Serialize {
    wanted(kind, marks(bundle), namespace, None)
}

fn marks(bundle: &Bundle) -> Metadata {
    let name = bundle.metadata.name.clone();
    Metadata { labels: Map::from([(BUNDLE_LABEL.into(), name.clone())]), name, ..Metadata::default() }
}

fn wanted<'a>(kind: &'a Kind, metadata: Metadata, namespace: &str, values: Option<&'a Values>) -> Wanted<'a> {
    let metadata = Metadata { namespace: Some(namespace.into()), ..metadata };
    Wanted { api_version: kind.api_version(), kind: kind.name(), metadata, values }
}

/// Puts each value in the field that this kind has for it.
fn place(kind: &Kind, key: &str, pem: &str, mut keystores: Map) -> Values {
    if *kind == SECRET {
        keystores.insert(key.into(), BASE64_STANDARD.encode(pem));
        return Values { data: keystores, ..Values::default() };
    }
    Values { data: Map::from([(key.into(), pem.into())]), binary_data: keystores }
}
