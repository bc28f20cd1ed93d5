//! How kinds and objects are named.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::names;

/// A kind at one API version.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Kind {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
}

impl Kind {
    /// The kind `kind` of `api_version`.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Kind { api_version: api_version.to_owned(), kind: kind.to_owned() }
    }

    /// The API group, which is empty for the core kinds.
    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The version without its group, such as `v1`.
    pub fn version(&self) -> &str {
        self.api_version.split_once('/').map_or(&self.api_version, |(_, version)| version)
    }

    /// Whether both name the same objects, at whatever version.
    pub fn same_objects(&self, other: &Kind) -> bool {
        self.kind == other.kind && self.group() == other.group()
    }

    /// Whether this is the core kind of that name.
    pub fn is_core(&self, kind: &str) -> bool {
        self.api_version == "v1" && self.kind == kind
    }

    /// Such as `Deployment.apps`, which tells it from a kind of the same name in another group.
    pub fn with_group(&self) -> String {
        format!("{}.{}", self.kind, self.group()).trim_end_matches('.').to_owned()
    }

    /// The kind as a manifest spells it.
    pub fn as_entry(&self) -> String {
        format!("{{apiVersion: {}, kind: {}}}", self.api_version, self.kind)
    }

    /// Refuses what no API server could serve, since both parts end up in URLs.
    pub fn check(&self) -> Result<(), String> {
        let well_formed = match self.api_version.split_once('/') {
            Some((group, version)) => names::is_dns_subdomain(group) && names::is_dns_label(version),
            None => names::is_dns_label(&self.api_version),
        };
        if !well_formed {
            return Err(format!(
                "{:?} is not an apiVersion: write one such as v1 or apps/v1",
                self.api_version
            ));
        }
        if !names::is_dns_label(&self.kind.to_ascii_lowercase()) {
            return Err(format!("{:?} is not a kind: write one such as Deployment", self.kind));
        }
        Ok(())
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kind)
    }
}

/// What discovery says about a kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Resource {
    /// The kind.
    pub kind: Kind,
    /// Its name in URLs and roles.
    pub plural: String,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
    /// Whether it has a status subresource.
    pub has_status: bool,
}

/// Names one object of a known kind. Keys sort by namespace, then name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key {
    /// None for a cluster-scoped object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<Arc<str>>,
    /// The name.
    pub name: Arc<str>,
}

impl Key {
    /// The key of `name` in `namespace`, where an empty namespace is none.
    pub fn new(namespace: Option<&str>, name: &str) -> Self {
        Key {
            namespace: namespace.filter(|namespace| !namespace.is_empty()).map(Arc::from),
            name: name.into(),
        }
    }

    /// The namespace, if there is one.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// An object as a plugin names it: the namespace may be left to the host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Reference {
    /// Such as `apps/v1`.
    pub api_version: String,
    /// Such as `Deployment`.
    pub kind: String,
    /// Default: the reconciled object's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// The name.
    pub name: String,
}

impl Reference {
    /// The kind that it refers to.
    pub fn to_kind(&self) -> Kind {
        Kind::new(&self.api_version, &self.kind)
    }
}
