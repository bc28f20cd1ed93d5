//! Patterns, which stand for the kinds that a plugin chooses at run time.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::names;
use crate::object::Kind;

const ANY: &str = "*";

/// Many kinds, at any version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pattern {
    /// `*`, a suffix such as `*.example.com`, or one group.
    pub group: String,
    /// `*` or one kind.
    pub kind: String,
}

impl Default for Pattern {
    fn default() -> Self {
        Pattern { group: ANY.into(), kind: ANY.into() }
    }
}

/// Whether `pattern` covers `text`, which may be a pattern too.
fn covers(pattern: &str, text: &str) -> bool {
    pattern.strip_prefix('*').map_or(pattern == text, |suffix| text.ends_with(suffix))
}

impl Pattern {
    /// Whether it stands for `kind`. Events and Leases change too often to be watched by accident.
    pub fn matches(&self, kind: &Kind) -> bool {
        let is_excluded = matches!(
            (kind.group(), &*kind.kind),
            ("" | "events.k8s.io", "Event") | ("coordination.k8s.io", "Lease")
        );
        !is_excluded
            && covers(&self.group, kind.group())
            && covers(&self.kind, &kind.kind)
            && kind.check().is_ok()
    }

    /// The pattern for the kinds that both stand for, if there can be any.
    pub fn and(&self, other: &Pattern) -> Option<Pattern> {
        let narrower = |a: &String, b: &String| {
            [(a, b), (b, a)]
                .into_iter()
                .find(|(wide, narrow)| covers(wide, narrow))
                .map(|(_, narrow)| narrow.clone())
        };
        Some(Pattern {
            group: narrower(&self.group, &other.group)?,
            kind: narrower(&self.kind, &other.kind)?,
        })
    }

    /// Refuses a pattern that is not well-formed.
    pub fn check(&self) -> Result<(), String> {
        let Pattern { group, kind } = self;
        if !["", ANY].contains(&&**group)
            && !names::is_dns_subdomain(group.strip_prefix("*.").unwrap_or(group))
        {
            return Err(format!(
                "{group:?} is not a pattern for an API group: write \"*\", \"*.example.com\", apps, or \"\" for the core group"
            ));
        }
        if kind != ANY && !names::is_dns_label(&kind.to_ascii_lowercase()) {
            return Err(format!(
                "{kind:?} is not a pattern for a kind: write \"*\", or one kind such as Deployment"
            ));
        }
        Ok(())
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{group: {:?}, kind: {:?}}}", self.group, self.kind)
    }
}

/// What a manifest's entry, a prune or a read of children is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, try_from = "Parts")]
pub enum KindOrPattern {
    /// One kind, at one version.
    Kind(Kind),
    /// Every kind that matches.
    Pattern(Pattern),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Parts {
    api_version: Option<String>,
    group: Option<String>,
    kind: String,
}

impl TryFrom<Parts> for KindOrPattern {
    type Error = String;

    fn try_from(Parts { api_version, group, kind }: Parts) -> Result<Self, String> {
        KindOrPattern::new(api_version.as_deref(), group.as_deref(), &kind)
    }
}

impl KindOrPattern {
    /// A kind has an `api_version`, and a pattern has a `group`.
    pub(crate) fn new(api_version: Option<&str>, group: Option<&str>, kind: &str) -> Result<Self, String> {
        match (api_version, group) {
            (Some(api_version), None) => Ok(KindOrPattern::Kind(Kind::new(api_version, kind))),
            (None, Some(group)) => {
                let pattern = Pattern { group: group.into(), kind: kind.into() };
                pattern.check().map(|()| KindOrPattern::Pattern(pattern))
            }
            (None, None) => Err("missing field `apiVersion`: give that, or `group` for a pattern".into()),
            (Some(_), Some(_)) => {
                Err("give `apiVersion` for a kind or `group` for a pattern, not both".into())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(group: &str, kind: &str) -> Pattern {
        Pattern { group: group.into(), kind: kind.into() }
    }

    #[test]
    fn a_pattern_matches_by_group_and_kind_and_never_events_or_leases() {
        for (group, name, api_version, kind, matches) in [
            ("*", "*", "v1", "Pod", true),
            ("", "*", "v1", "Pod", true),
            ("", "*", "apps/v1", "Deployment", false),
            ("*", "Job", "batch/v1", "CronJob", false),
            ("*.example.com", "*", "a.b.example.com/v1", "Widget", true),
            ("*.example.com", "*", "example.com/v1", "Widget", false),
            ("*.example.com", "*", "badexample.com/v1", "Widget", false),
            ("*", "*", "v1", "Event", false),
            ("*", "Event", "events.k8s.io/v1", "Event", false),
            ("*", "*", "coordination.k8s.io/v1", "Lease", false),
            ("*", "*", "example.com/v1", "Event", true),
            ("*", "*", "../v1", "Pod", false),
        ] {
            assert_eq!(
                pattern(group, name).matches(&Kind::new(api_version, kind)),
                matches,
                "{group} {name} {kind}"
            );
        }
    }

    #[test]
    fn two_patterns_give_the_narrower_of_each_part() {
        let wide = pattern("*.example.com", "*");
        assert_eq!(wide.and(&pattern("*", "Widget")), Some(pattern("*.example.com", "Widget")));
        assert_eq!(wide.and(&pattern("*.a.example.com", "*")), Some(pattern("*.a.example.com", "*")));
        assert_eq!(wide.and(&pattern("apps", "*")), None);
    }

    #[test]
    fn a_star_stands_only_at_the_start_of_a_group_or_for_a_whole_kind() {
        for (group, kind) in [("apps*", "*"), ("*apps", "*"), ("apps/v1", "*"), ("*", "Conf*"), ("*", "")] {
            assert!(pattern(group, kind).check().is_err(), "{group} {kind}");
        }
    }
}
