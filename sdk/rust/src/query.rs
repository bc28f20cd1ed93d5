//! Which objects to list, and the label selectors that lists and manifests share.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use crate::kind::Kind;

/// A label selector: text as `kubectl -l` takes it, a map of labels, or a `LabelSelector`, typed or as JSON.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Selector(pub(crate) Value);

impl From<&str> for Selector {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Selector {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<&String> for Selector {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&BTreeMap<String, String>> for Selector {
    fn from(labels: &BTreeMap<String, String>) -> Self {
        Self(json!({"matchLabels": labels}))
    }
}

impl From<Value> for Selector {
    fn from(selector: Value) -> Self {
        Self(selector)
    }
}

#[cfg(feature = "k8s")]
impl From<&k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector> for Selector {
    fn from(selector: &k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector) -> Self {
        Self(json!(selector))
    }
}

/// What [`Snapshot::list`](crate::Snapshot::list) returns. A bare [`Kind`] asks for all in the
/// reconciled object's namespace, or in every namespace if it has none.
#[derive(Clone, Debug)]
#[must_use]
pub struct Query<T = Value> {
    pub(crate) kind: Kind<T>,
    pub(crate) filter: Filter,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Filter {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub all_namespaces: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<Selector>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<String, Value>,
}

impl<T> Query<T> {
    /// All objects of a kind, until narrowed.
    pub fn new(kind: Kind<T>) -> Self {
        Self { kind, filter: Filter::default() }
    }

    /// Looks in this namespace.
    pub fn in_namespace(mut self, namespace: impl Into<String>) -> Self {
        self.filter.namespace = Some(namespace.into());
        self.filter.all_namespaces = false;
        self
    }

    /// Looks in every namespace that the plugin is granted.
    pub fn all_namespaces(mut self) -> Self {
        self.filter.namespace = None;
        self.filter.all_namespaces = true;
        self
    }

    /// Only objects whose labels match.
    pub fn labels(mut self, selector: impl Into<Selector>) -> Self {
        self.filter.labels = Some(selector.into());
        self
    }

    /// Only objects that have this value at a dotted path, such as `spec.nodeName`.
    pub fn field(mut self, path: impl Into<String>, value: impl Into<Value>) -> Self {
        self.filter.fields.insert(path.into(), value.into());
        self
    }
}

impl<T> From<Kind<T>> for Query<T> {
    fn from(kind: Kind<T>) -> Self {
        Self::new(kind)
    }
}
