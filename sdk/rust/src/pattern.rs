//! Patterns, which stand for many kinds.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::kind::Kind;

/// Every kind whose group and name match, except Events and Leases. The operator can narrow it.
///
/// A pattern can be part of the operator's config, as `{group: …, kind: …}`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pattern {
    pub(crate) group: Cow<'static, str>,
    pub(crate) kind: Cow<'static, str>,
}

impl Pattern {
    /// Every kind of every group.
    pub const ANY: Self = Self::from_static("*", "*");

    /// `group` is `*`, a suffix such as `*.example.com`, or one group (`""` is the core group).
    /// `kind` is `*` or one kind.
    pub fn new(group: impl Into<Cow<'static, str>>, kind: impl Into<Cow<'static, str>>) -> Self {
        Self { group: group.into(), kind: kind.into() }
    }

    /// A pattern for a constant: `const BATCH: Pattern = Pattern::from_static("batch", "*");`.
    pub const fn from_static(group: &'static str, kind: &'static str) -> Self {
        Self { group: Cow::Borrowed(group), kind: Cow::Borrowed(kind) }
    }
}

/// What an entry of the manifest names.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub(crate) enum Kinds {
    One(Kind),
    Matching(Pattern),
}
