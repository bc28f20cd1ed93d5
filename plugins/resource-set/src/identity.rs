//! Which object an entry, a child or a failed write is about.

use tholepin_sdk::{Reference, Value};

pub const NAMESPACE: (&str, &str) = ("", "Namespace");
pub const CRD: (&str, &str) = ("apiextensions.k8s.io", "CustomResourceDefinition");

/// It has no version, because all versions of a kind serve the same objects.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    group: String,
    kind: String,
    name: String,
    pub namespace: Option<String>,
}

impl Identity {
    /// What is missing, or is not a string, counts as empty.
    pub fn of(object: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        Self {
            group: group(object["apiVersion"].as_str().unwrap_or_default()),
            kind: text(&object["kind"]),
            name: text(&object["metadata"]["name"]),
            namespace: Some(text(&object["metadata"]["namespace"])).filter(|name| !name.is_empty()),
        }
    }

    pub fn named_by<T>(reference: &Reference<T>) -> Self {
        Self {
            group: group(reference.kind().api_version()),
            kind: reference.kind().name().into(),
            name: reference.name().into(),
            namespace: reference.namespace().map(Into::into),
        }
    }

    pub fn group_and_kind(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    /// The same object, if its kind is cluster-scoped.
    pub fn without_namespace(&self) -> Self {
        Self { namespace: None, ..self.clone() }
    }
}

fn group(api_version: &str) -> String {
    api_version.split_once('/').map_or("", |(group, _)| group).into()
}
