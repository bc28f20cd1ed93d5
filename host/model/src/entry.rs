//! An entry of a manifest's `owns`, `reads` or `writes`.

use serde::{Deserialize, Serialize};

use crate::access::{Access, Cache, Subresource, Verb};
use crate::object::{Kind, Selector};
use crate::pattern::{KindOrPattern, Pattern};
use crate::projection::Projection;

/// Whether a field is at its default, and so need not be serialised.
pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// An entry of `owns`, `reads` or `writes`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Declared {
    #[serde(default, skip_serializing_if = "is_default")]
    api_version: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    group: Option<String>,
    kind: String,
    #[serde(default, skip_serializing_if = "is_default")]
    optional: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    selector: Selector,
    #[serde(default, skip_serializing_if = "is_default")]
    cache: Cache,
    #[serde(default, skip_serializing_if = "is_default")]
    projection: Option<Projection>,
    #[serde(default, skip_serializing_if = "is_default")]
    verbs: Vec<Verb>,
    #[serde(default, skip_serializing_if = "is_default")]
    subresources: Vec<Subresource>,
}

pub(crate) fn pattern(group: &Option<String>, kind: &str) -> Option<Pattern> {
    Some(Pattern { group: group.clone()?, kind: kind.to_owned() })
}

pub(crate) fn check_name(
    api_version: &Option<String>,
    group: &Option<String>,
    kind: &str,
) -> Result<(), String> {
    match KindOrPattern::new(api_version.as_deref(), group.as_deref(), kind)? {
        KindOrPattern::Kind(kind) => kind.check(),
        KindOrPattern::Pattern(_) => Ok(()),
    }
}

pub(crate) fn check_projection(cache: Cache, projection: &Option<Projection>) -> Result<(), String> {
    match (cache, projection) {
        (Cache::Metadata, Some(_)) => {
            Err("an entry with the cache metadata can have no projection: leave one of them out".into())
        }
        _ => Ok(()),
    }
}

impl Declared {
    /// The pattern, if one stands in place of its kind.
    pub(crate) fn pattern(&self) -> Option<Pattern> {
        pattern(&self.group, &self.kind)
    }

    /// Whether it names exactly this kind.
    pub(crate) fn names(&self, kind: &Kind) -> bool {
        self.kind == kind.kind && self.api_version.as_ref() == Some(&kind.api_version)
    }

    /// What it gives under `owns` if `owned`, under `writes` if `written`, and otherwise under `reads`.
    pub(crate) fn access(&self, owned: bool, written: bool) -> Access {
        Access {
            kind: Kind::new(self.api_version.as_deref().unwrap_or_default(), &self.kind),
            reconciled: false,
            owned,
            by_pattern: self.group.is_some(),
            optional: self.optional || self.group.is_some(),
            selector: self.selector.clone(),
            cache: self.cache,
            projection: self.projection.clone(),
            verbs: if written && self.verbs.is_empty() { vec![Verb::Apply] } else { self.verbs.clone() },
            subresources: self.subresources.clone(),
        }
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        check_name(&self.api_version, &self.group, &self.kind)?;
        check_projection(self.cache, &self.projection)?;
        self.selector.check_for_labels()
    }

    /// Refuses what only an entry of `writes` can have.
    pub(crate) fn check_unwritten(&self) -> Result<(), String> {
        if self.verbs.is_empty() && self.subresources.is_empty() {
            return Ok(());
        }
        Err(format!("{} has verbs or subresources, which belong under \"writes\"", self.kind))
    }
}
