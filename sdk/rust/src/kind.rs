//! Kinds and references. Each carries the Rust type that its objects are read as.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::{Header, encode};

/// A Rust type for one Kubernetes kind: every object type of `k8s-openapi`, and those that
/// [`resource!`](crate::resource) or `tholepin codegen` makes.
pub trait Resource: DeserializeOwned {
    /// This type's kind.
    fn kind() -> Kind<Self>;

    /// A reference to this object.
    fn reference(&self) -> Reference<Self>;

    /// A reference to the object of this name, by default in the reconciled object's namespace.
    fn named(name: impl Into<String>) -> Reference<Self> {
        Self::kind().named(name)
    }
}

#[cfg(feature = "k8s")]
impl<T> Resource for T
where
    T: k8s_openapi::Metadata<Ty = k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta>,
    T: DeserializeOwned,
{
    fn kind() -> Kind<Self> {
        Kind::from_static(T::API_VERSION, T::KIND)
    }

    fn reference(&self) -> Reference<Self> {
        let metadata = self.metadata();
        Self::named(metadata.name.clone().unwrap_or_default()).in_namespace(metadata.namespace.as_deref())
    }
}

/// An API version and a kind, whose objects are read as `T`.
///
/// `Deployment::kind()` gives typed objects, and `Kind::new("apps/v1", "Deployment")` plain JSON.
/// A kind can be part of the operator's config, as `{apiVersion: …, kind: …}`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", bound = "")]
pub struct Kind<T = Value> {
    api_version: Cow<'static, str>,
    kind: Cow<'static, str>,
    #[serde(skip)]
    read_as: PhantomData<fn() -> T>,
}

impl Kind {
    /// A kind whose objects are plain JSON.
    pub fn new(api_version: impl Into<Cow<'static, str>>, kind: impl Into<Cow<'static, str>>) -> Self {
        Self { api_version: api_version.into(), kind: kind.into(), read_as: PhantomData }
    }
}

impl<T> Kind<T> {
    /// A kind for a constant: `const POD: Kind = Kind::from_static("v1", "Pod");`.
    pub const fn from_static(api_version: &'static str, kind: &'static str) -> Self {
        Self { api_version: Cow::Borrowed(api_version), kind: Cow::Borrowed(kind), read_as: PhantomData }
    }

    /// Such as `apps/v1`.
    pub fn api_version(&self) -> &str {
        &self.api_version
    }

    /// Such as `Deployment`.
    pub fn name(&self) -> &str {
        &self.kind
    }

    /// The same kind and version under another API group. `None` keeps the group.
    #[must_use]
    pub fn in_group<'a>(mut self, group: impl Into<Option<&'a str>>) -> Self {
        if let Some(group) = group.into() {
            let version = self.api_version.rsplit('/').next().unwrap_or_default();
            let slash = if group.is_empty() { "" } else { "/" };
            self.api_version = format!("{group}{slash}{version}").into();
        }
        self
    }

    /// The same kind, read as another type: plain JSON, or a struct with only the fields that matter.
    pub fn read_as<U>(self) -> Kind<U> {
        Kind { api_version: self.api_version, kind: self.kind, read_as: PhantomData }
    }

    /// A reference to the object of this name, by default in the reconciled object's namespace.
    pub fn named(self, name: impl Into<String>) -> Reference<T> {
        Reference { kind: self, name: name.into(), namespace: None }
    }
}

// Derived impls would ask the same of `T`.
impl<T> Clone for Kind<T> {
    fn clone(&self) -> Self {
        Self { api_version: self.api_version.clone(), kind: self.kind.clone(), read_as: PhantomData }
    }
}

impl<T, U> PartialEq<Kind<U>> for Kind<T> {
    fn eq(&self, other: &Kind<U>) -> bool {
        self.api_version == other.api_version && self.kind == other.kind
    }
}

impl<T> Eq for Kind<T> {}

impl<T> fmt::Debug for Kind<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{apiVersion: {}, kind: {}}}", self.api_version, self.kind)
    }
}

/// One object, by kind, name and namespace.
pub struct Reference<T = Value> {
    kind: Kind<T>,
    name: String,
    namespace: Option<String>,
}

impl Reference {
    /// A reference to an object in plain JSON. A typed one has [`Resource::reference`].
    pub fn of(object: &Value) -> Self {
        Self::of_text(&encode(object))
    }

    pub(crate) fn of_text(object: &str) -> Self {
        let Header { api_version, kind, metadata } = Header::of(object);
        Kind::new(api_version, kind)
            .named(metadata.name.unwrap_or_default())
            .in_namespace(metadata.namespace.as_deref())
    }
}

impl<T> Reference<T> {
    /// The object in this namespace. `None` means the reconciled object's.
    #[must_use]
    pub fn in_namespace<'a>(self, namespace: impl Into<Option<&'a str>>) -> Self {
        Self { namespace: namespace.into().filter(|name| !name.is_empty()).map(str::to_owned), ..self }
    }

    /// The object's kind.
    pub fn kind(&self) -> &Kind<T> {
        &self.kind
    }

    /// The object's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The object's namespace, if the reference names one.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }
}

impl<T> Serialize for Reference<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let fields =
            [("apiVersion", self.kind.api_version()), ("kind", self.kind.name()), ("name", self.name())];
        serializer.collect_map(fields.into_iter().chain(self.namespace().map(|name| ("namespace", name))))
    }
}

impl<T> Clone for Reference<T> {
    fn clone(&self) -> Self {
        Self { kind: self.kind.clone(), name: self.name.clone(), namespace: self.namespace.clone() }
    }
}

impl<T> fmt::Display for Reference<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind.name(), self.name),
            None => write!(f, "{} {}", self.kind.name(), self.name),
        }
    }
}

impl<T> fmt::Debug for Reference<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
