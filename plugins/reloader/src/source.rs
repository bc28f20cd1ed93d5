//! A source is a ConfigMap or a Secret. Reading one turns its data into a hash, and no other module sees
//! the data.

use std::collections::BTreeMap;
use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use tholepin_sdk::prelude::*;

pub type Annotations = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SourceKind {
    ConfigMap,
    Secret,
}

impl SourceKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::ConfigMap => "ConfigMap",
            Self::Secret => "Secret",
        }
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::ConfigMap => "configmaps",
            Self::Secret => "secrets",
        }
    }

    pub fn kind(self) -> Kind {
        Kind::from_static("v1", self.name())
    }
}

/// It displays as `Secret/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceName {
    pub kind: SourceKind,
    pub name: String,
}

impl fmt::Display for SourceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.name(), self.name)
    }
}

pub fn sha1(bytes: impl AsRef<[u8]>) -> String {
    sha1_smol::Sha1::from(bytes).digest().to_string()
}

pub struct Source {
    pub uid: String,
    pub annotations: Annotations,
    /// The SHA-1 of its sorted `key=value` pairs, joined by `;`.
    pub hash: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    metadata: StoredMetadata,
    #[serde(default)]
    data: BTreeMap<String, Option<String>>,
    #[serde(default)]
    binary_data: BTreeMap<String, Option<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct StoredMetadata {
    uid: String,
    annotations: Annotations,
}

impl Stored {
    /// A Secret's values count as bytes, and a ConfigMap's binary values as their base64.
    fn into_source(self, id: &SourceName) -> Result<Source> {
        let mut pairs = Vec::new();
        for (key, value) in self.data.into_iter().chain(self.binary_data) {
            let (mut pair, value) = (format!("{key}=").into_bytes(), value.unwrap_or_default());
            match id.kind {
                SourceKind::ConfigMap => pair.extend(value.into_bytes()),
                // The decoder's own error would quote a byte of the value.
                SourceKind::Secret => BASE64_STANDARD
                    .decode_vec(value, &mut pair)
                    .map_err(|_| Failure::permanent(format!("the key {key} of {id} is not base64")))?,
            }
            pairs.push(pair);
        }
        pairs.sort();
        let StoredMetadata { uid, annotations } = self.metadata;
        Ok(Source { uid, annotations, hash: sha1(pairs.join(&b';')) })
    }
}

/// An object of which only the name is decoded.
#[derive(Deserialize)]
pub struct Named {
    pub metadata: Name,
}

#[derive(Deserialize)]
pub struct Name {
    pub name: String,
}

/// The sources of one namespace. Each is read and hashed once, however many workloads use it.
pub struct Sources<'a, C> {
    snapshot: &'a Snapshot<C>,
    namespace: &'a str,
    selector: Option<String>,
    read: BTreeMap<SourceName, Option<Source>>,
    listed: BTreeMap<SourceKind, Vec<String>>,
}

impl<'a, C> Sources<'a, C> {
    /// A source whose labels do not match `selector` counts as missing.
    pub fn new(snapshot: &'a Snapshot<C>, namespace: &'a str, selector: Option<String>) -> Self {
        Self { snapshot, namespace, selector, read: BTreeMap::new(), listed: BTreeMap::new() }
    }

    pub fn names(&mut self, kind: SourceKind) -> Result<&[String]> {
        if !self.listed.contains_key(&kind) {
            let mut query = Query::new(kind.kind().read_as::<Named>()).in_namespace(self.namespace);
            if let Some(selector) = &self.selector {
                query = query.labels(selector);
            }
            let names = self.snapshot.list(query)?.into_iter().map(|named| named.metadata.name);
            self.listed.insert(kind, names.collect());
        }
        Ok(&self.listed[&kind])
    }

    pub fn get(&mut self, id: &SourceName) -> Result<Option<&Source>> {
        if !self.read.contains_key(id) {
            let is_selected = self.selector.is_none() || self.names(id.kind)?.contains(&id.name);
            let reference = id.kind.kind().read_as::<Stored>().named(&id.name).in_namespace(self.namespace);
            let stored = if is_selected { self.snapshot.get(reference)? } else { None };
            self.read.insert(id.clone(), stored.map(|stored| stored.into_source(id)).transpose()?);
        }
        Ok(self.read[id].as_ref())
    }
}
