//! What a controller declares that it may use: kinds with their options, and special RBAC verbs.

use serde::Serialize;

use crate::action::{Options, Subresource};
use crate::kind::Kind;
use crate::pattern::{Kinds, Pattern};
use crate::projection::Projection;
use crate::query::Selector;

/// What the host keeps of a kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Cache {
    /// Whole objects.
    #[default]
    Full,
    /// Only `metadata`, and so that is all that reads give.
    Metadata,
    /// Nothing: every read asks the API server, and a change wakes nothing.
    None,
}

/// A way to change an object that the controller does not own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Verb {
    /// `apply` and `unapply`.
    Apply,
    /// `patch`.
    Patch,
    /// `delete`.
    Delete,
    /// `evict`, for pods.
    Evict,
}

/// An entry of `owns`, `reads` or `writes` with options. A bare [`Kind`] or [`Pattern`] converts to one without.
#[derive(Clone, Debug, Serialize)]
#[must_use]
pub struct Access {
    #[serde(flatten)]
    pub(crate) kinds: Kinds,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    optional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    selector: Option<Selector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache: Option<Cache>,
    #[serde(skip_serializing_if = "Option::is_none")]
    projection: Option<Projection>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    verbs: Vec<Verb>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subresources: Vec<Subresource>,
}

impl Access {
    /// Access to a kind, with the default options.
    pub fn new<T>(kind: Kind<T>) -> Self {
        Self::of(Kinds::One(kind.read_as()))
    }

    /// Access to every kind that matches a pattern, with the default options.
    pub fn matching(pattern: Pattern) -> Self {
        Self::of(Kinds::Matching(pattern))
    }

    fn of(kinds: Kinds) -> Self {
        let (selector, cache, projection, verbs, subresources) = Default::default();
        Self { kinds, optional: false, selector, cache, projection, verbs, subresources }
    }

    /// The kind need not exist. Until it does, reads find nothing and writes fail.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// The plugin sees only objects whose labels match, and its children must match.
    pub fn selector(self, selector: impl Into<Selector>) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }

    /// What the host keeps of the kind.
    pub fn cache(self, cache: Cache) -> Self {
        Self { cache: Some(cache).filter(|&cache| cache != Cache::Full), ..self }
    }

    /// The fields that the plugin reads. It is given no others, and a change to another needs no call.
    pub fn projection(self, projection: impl Into<Projection>) -> Self {
        Self { projection: Some(projection.into()), ..self }
    }

    /// Under `writes`: how it changes these objects. The default is [`Verb::Apply`].
    pub fn verbs(self, verbs: impl IntoIterator<Item = Verb>) -> Self {
        Self { verbs: verbs.into_iter().collect(), ..self }
    }

    /// Under `writes`: the subresources that it writes.
    pub fn subresources(self, subresources: impl IntoIterator<Item = Subresource>) -> Self {
        Self { subresources: subresources.into_iter().collect(), ..self }
    }
}

impl<T> From<Kind<T>> for Access {
    fn from(kind: Kind<T>) -> Self {
        Self::new(kind)
    }
}

impl From<Pattern> for Access {
    fn from(pattern: Pattern) -> Self {
        Self::matching(pattern)
    }
}

/// An RBAC verb that Kubernetes asks for before some writes, for
/// [`Controller::special_verb`](crate::Controller::special_verb).
#[derive(Clone, Debug)]
#[must_use]
pub struct SpecialVerb(pub(crate) Options);

impl SpecialVerb {
    /// To bind `roles` or `clusterroles` whose permissions the plugin does not have.
    pub fn bind(resource: &str) -> Self {
        Self::new("bind", resource)
    }

    /// To write `roles` or `clusterroles` with permissions that the plugin does not have.
    pub fn escalate(resource: &str) -> Self {
        Self::new("escalate", resource)
    }

    /// To approve or deny the CertificateSigningRequests of `signers`.
    pub fn approve(resource: &str) -> Self {
        Self::new("approve", resource)
    }

    fn new(verb: &str, resource: &str) -> Self {
        Self(Options::from_iter([("verb".into(), verb.into()), ("resource".into(), resource.into())]))
    }

    /// Only for these names. Without any, the verb holds for all.
    pub fn names(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        self.0.insert("names".into(), names.into_iter().map(Into::<String>::into).collect());
        self
    }
}
