//! The frame around an author's own types: `apiVersion`, `kind` and `metadata` beside a spec and a status.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::failure::{Failure, Result};
use crate::json::decode;
use crate::kind::{Kind, Reference, Resource};

/// The spec of one kind. [`resource!`](crate::resource) implements it.
pub trait ObjectSpec {
    /// Such as `example.com/v1`.
    const API_VERSION: &'static str;
    /// Such as `Bucket`.
    const KIND: &'static str;
}

/// An object with a spec and a status of the author's types. A missing spec reads as `{}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", try_from = "Stored<Spec, Status>")]
#[serde(bound(deserialize = "Spec: DeserializeOwned, Status: DeserializeOwned"))]
pub struct Object<Spec = Value, Status = Value> {
    /// The group and version.
    pub api_version: String,
    /// The kind.
    pub kind: String,
    /// The name, labels and the like.
    pub metadata: Metadata,
    /// What the object's author wants.
    pub spec: Spec,
    /// What controllers have reported.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    /// Any other top-level fields.
    #[serde(flatten)]
    pub other: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored<Spec, Status> {
    api_version: String,
    kind: String,
    #[serde(default)]
    metadata: Metadata,
    spec: Option<Spec>,
    status: Option<Status>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

impl<Spec: DeserializeOwned, Status> TryFrom<Stored<Spec, Status>> for Object<Spec, Status> {
    type Error = String;

    fn try_from(stored: Stored<Spec, Status>) -> Result<Self, String> {
        let Stored { api_version, kind, metadata, spec, status, other } = stored;
        let spec = match spec {
            Some(spec) => spec,
            None => decode("{}").map_err(|cause| format!("spec: {cause}"))?,
        };
        Ok(Self { api_version, kind, metadata, spec, status, other })
    }
}

impl<Spec: ObjectSpec, Status> Object<Spec, Status> {
    /// An object of this name and spec, for a plan or a test.
    pub fn new(name: impl Into<String>, spec: Spec) -> Self {
        Self {
            api_version: Spec::API_VERSION.into(),
            kind: Spec::KIND.into(),
            metadata: Metadata { name: name.into(), ..Metadata::default() },
            spec,
            status: None,
            other: Map::new(),
        }
    }
}

impl<Spec, Status> Object<Spec, Status> {
    /// The same object in the version of another spec, for a [conversion](crate::Plugin::conversion).
    pub fn map_spec<New: ObjectSpec>(self, convert: impl FnOnce(Spec) -> New) -> Object<New, Status> {
        let Self { metadata, spec, status, other, .. } = self;
        let (api_version, kind) = (New::API_VERSION.into(), New::KIND.into());
        Object { api_version, kind, metadata, spec: convert(spec), status, other }
    }
}

impl<Spec: ObjectSpec + DeserializeOwned, Status: DeserializeOwned> Resource for Object<Spec, Status> {
    fn kind() -> Kind<Self> {
        Kind::from_static(Spec::API_VERSION, Spec::KIND)
    }

    fn reference(&self) -> Reference<Self> {
        // The object's own version, since the operator's config may have moved its group.
        let kind = Kind::new(self.api_version.clone(), self.kind.clone()).read_as();
        kind.named(&self.metadata.name).in_namespace(self.metadata.namespace.as_deref())
    }
}

/// An object's `metadata`. What is empty is left out of a plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    /// Unique among the objects of a kind in a namespace.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// How a generated name starts.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generate_name: Option<String>,
    /// None for a cluster-scoped object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Unique over time, too.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    /// Changes with each write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource_version: Option<String>,
    /// Rises when the spec changes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generation: Option<i64>,
    /// In RFC 3339 form.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creation_timestamp: Option<String>,
    /// In RFC 3339 form, once the object is being deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<String>,
    /// How long the object has to end, once it is being deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_grace_period_seconds: Option<i64>,
    /// What selectors match.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Free-form notes.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// Who must clean up before the object goes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers: Vec<String>,
    /// The objects that this one is deleted with.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owner_references: Vec<OwnerReference>,
}

/// An entry of `metadata.ownerReferences`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    /// The owner's group and version.
    pub api_version: String,
    /// The owner's kind.
    pub kind: String,
    /// The owner's name.
    pub name: String,
    /// The owner's uid.
    pub uid: String,
    /// Whether the owner manages this object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    /// Whether a foreground deletion of the owner waits for this object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

/// A misfit is permanent: only a change of the object can mend it.
pub(crate) fn decode_object<T: DeserializeOwned>(text: &str) -> Result<T> {
    decode(text).map_err(|cause| misfit(text, &cause))
}

fn misfit(text: &str, cause: &str) -> Failure {
    let object = Reference::of_text(text);
    Failure::permanent(format!("{object} does not fit the plugin's types: {cause}")).reason("InvalidObject")
}
