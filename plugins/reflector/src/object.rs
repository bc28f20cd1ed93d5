//! A Secret or a ConfigMap, and what its annotations make it.

use std::collections::BTreeMap;

use serde::Deserialize;
use tholepin_sdk::prelude::*;

use crate::annotations::{AUTO_REFLECTS, REFLECTS};

pub const NAMESPACE: Kind<Namespace> = Kind::from_static("v1", "Namespace");

#[derive(Deserialize)]
pub struct Namespace {
    pub metadata: Metadata,
}

pub type Data = BTreeMap<String, String>;

/// It has no `Debug`, so that a Secret's values cannot reach a message.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reflectable {
    pub kind: String,
    pub metadata: Metadata,
    pub r#type: Option<String>,
    pub data: Data,
    pub binary_data: Data,
    pub immutable: bool,
}

/// Where an object of the same kind is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
}

impl<'a> Address<'a> {
    /// Reads `NAMESPACE/NAME`.
    pub fn parse(text: &'a str) -> Option<Self> {
        let (namespace, name) = text.split_once('/')?;
        let (namespace, name) = (namespace.trim(), name.trim());
        let is_name = |part: &str| {
            part.starts_with(|c: char| c.is_ascii_alphanumeric())
                && part.bytes().all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
        };
        (is_name(namespace) && is_name(name)).then_some(Self { namespace, name })
    }
}

impl std::fmt::Display for Address<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Reflectable {
    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn address(&self) -> Address<'_> {
        Address { namespace: self.namespace(), name: &self.metadata.name }
    }

    pub fn version(&self) -> &str {
        self.metadata.resource_version.as_deref().unwrap_or_default()
    }

    /// The object of this one's kind at `address`.
    pub fn at(&self, address: Address) -> Reference<Self> {
        Kind::new("v1", self.kind.clone()).read_as().named(address.name).in_namespace(address.namespace)
    }

    pub fn reference(&self) -> Reference<Self> {
        self.at(self.address())
    }

    /// An annotation's trimmed value. A missing one is empty.
    pub fn annotation(&self, key: &str) -> &str {
        self.metadata.annotations.get(key).map_or("", |value| value.trim())
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.annotation(key).eq_ignore_ascii_case("true")
    }

    /// Whether it claims to be a mirror, even if it names its source wrongly.
    pub fn is_mirror(&self) -> bool {
        !self.annotation(REFLECTS).is_empty()
    }

    pub fn source(&self) -> Option<Address<'_>> {
        Address::parse(self.annotation(REFLECTS))
    }

    /// An automatic mirror has its source's name, in another namespace. Any other object with the
    /// annotation is a copy that a person made.
    pub fn is_automatic(&self) -> bool {
        self.is_set(AUTO_REFLECTS)
            && self
                .source()
                .is_some_and(|it| it.name == self.metadata.name && it.namespace != self.namespace())
    }

    /// The original takes Helm's records for neither sources nor mirrors.
    pub fn is_helm_release(&self) -> bool {
        self.r#type.as_deref().is_some_and(|name| name.starts_with("helm.sh"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn address_is_a_namespace_and_a_name() {
        assert_eq!(Address::parse("home / tls.v2"), Some(Address { namespace: "home", name: "tls.v2" }));
        for text in ["tls", "/tls", "home/", "a/b/c", "Home/tls", "home/..", "home/a b"] {
            assert_eq!(Address::parse(text), None, "{text}");
        }
    }
}
