//! What a controller may do with one kind, and how much of that kind the host caches for it.

use serde::{Deserialize, Serialize};

use crate::object::{Kind, Managers, Object, Selector};
use crate::projection::Projection;

/// How much of each object the host caches. A greater value caches more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cache {
    /// Nothing: every read asks the API server.
    None,
    /// Only `metadata`.
    Metadata,
    /// Whole objects.
    #[default]
    Full,
}

/// A way to change an object that is not one's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verb {
    /// `apply` and `unapply`.
    Apply,
    /// `patch`.
    Patch,
    /// `delete`.
    Delete,
    /// `evict`.
    Evict,
    /// A POST, in direct mode.
    Create,
    /// A PUT, in direct mode.
    Update,
    /// The delete of a collection, in direct mode.
    Deletecollection,
}

impl Verb {
    /// Whether it removes objects.
    pub fn deletes(self) -> bool {
        matches!(self, Verb::Delete | Verb::Evict | Verb::Deletecollection)
    }

    /// The verb as a manifest spells it.
    pub fn name(self) -> &'static str {
        match self {
            Verb::Apply => "apply",
            Verb::Patch => "patch",
            Verb::Delete => "delete",
            Verb::Evict => "evict",
            Verb::Create => "create",
            Verb::Update => "update",
            Verb::Deletecollection => "deletecollection",
        }
    }
}

/// A part of an object that is written on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Subresource {
    /// `/status`.
    Status,
    /// `/scale`.
    Scale,
    /// `/approval`, of a CertificateSigningRequest.
    Approval,
    /// `/binding`, of a Pod.
    Binding,
    /// `/resize`, of a Pod.
    Resize,
    /// `/ephemeralcontainers`, of a Pod.
    Ephemeralcontainers,
}

impl Subresource {
    /// The name in URLs and in `managedFields`, where the object itself has the empty one.
    pub fn name(subresource: Option<Subresource>) -> &'static str {
        match subresource {
            None => "",
            Some(Subresource::Status) => "status",
            Some(Subresource::Scale) => "scale",
            Some(Subresource::Approval) => "approval",
            Some(Subresource::Binding) => "binding",
            Some(Subresource::Resize) => "resize",
            Some(Subresource::Ephemeralcontainers) => "ephemeralcontainers",
        }
    }

    /// The one kind that has it, unless many have.
    pub fn only_of(self) -> Option<Kind> {
        match self {
            Subresource::Status | Subresource::Scale => None,
            Subresource::Approval => Some(Kind::new("certificates.k8s.io/v1", "CertificateSigningRequest")),
            _ => Some(Kind::new("v1", "Pod")),
        }
    }
}

/// All that one controller declares about one kind.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    /// The kind.
    pub kind: Kind,
    /// It is the controller's own kind.
    pub reconciled: bool,
    /// It is under `owns`.
    pub owned: bool,
    /// Only a pattern declares it, so it is watched only while it is used.
    pub by_pattern: bool,
    /// The kind need not exist.
    pub optional: bool,
    /// The objects that the controller sees.
    pub selector: Selector,
    /// How much of them the host keeps.
    pub cache: Cache,
    /// The fields that the plugin is given. None for all.
    pub projection: Option<Projection>,
    /// Its verbs under `writes`.
    pub verbs: Vec<Verb>,
    /// Its subresources under `writes`.
    pub subresources: Vec<Subresource>,
}

impl Access {
    pub(crate) fn widen(&mut self, other: Access) {
        self.owned |= other.owned;
        self.optional &= other.optional;
        self.selector = self.selector.shared_with(&other.selector);
        self.cache = self.cache.max(other.cache);
        self.projection = self.projection.as_ref().zip(other.projection).map(|(own, more)| own.and(&more));
        self.verbs.extend(other.verbs);
        self.subresources.extend(other.subresources);
    }

    /// The object as the plugin is given it. Another plugin may have widened the shared watch, which must not
    /// change what this plugin sees.
    pub(crate) fn json(&self, object: &Object, is_live: bool) -> String {
        match &self.projection {
            Some(projection) => projection.json(object),
            None if self.cache == Cache::Metadata && !is_live => object.metadata_json(),
            None => object.json().to_owned(),
        }
    }

    /// Whether the change from `old` to `new` can alter neither the plugin's plan nor the writes that the plan
    /// needs. A write to the reconciled object's own status is for the caller to rule out.
    pub fn is_unaffected(&self, old: &Object, new: &Object) -> bool {
        let Some(projection) = &self.projection else { return false };
        let is_written = self.reconciled || self.owned || !self.verbs.is_empty();
        // Whether a write is needed depends on all that the plan may set, whatever the plugin reads of it.
        let needs_the_same_writes = || {
            self.subresources.is_empty()
                && Managers::same_but_for_status(old.managers(), new.managers())
                && old.differs_only_in_status(new)
        };
        projection.shows_alike(old, new) && (!is_written || needs_the_same_writes())
    }
}
