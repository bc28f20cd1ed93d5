//! The namespaces that a source's annotations let it be mirrored to.

use tholepin_sdk::Metadata;

use crate::annotations::{ALLOWED, ALLOWED_NAMES, ALLOWED_SELECTOR, AUTO, AUTO_NAMES, AUTO_SELECTOR};
use crate::names::{self, NamePattern};
use crate::object::Reflectable;
use crate::selector::LabelSelector;

/// Ordered, so that "either" is the maximum and "both" the minimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Answer {
    No,
    /// It depends on a malformed pattern or selector. Nothing is written on that account, and nothing is
    /// deleted, so a typing mistake neither spreads a Secret nor takes it from every namespace.
    Unknown,
    Yes,
}

/// A switch with its list of names and its selector.
struct Scope<'a> {
    is_on: bool,
    is_unlimited: bool,
    has_malformed: bool,
    patterns: Vec<NamePattern>,
    selector: Option<LabelSelector<'a>>,
}

impl<'a> Scope<'a> {
    fn of(source: &'a Reflectable, [switch, list, selector]: [&str; 3], mistakes: &mut Vec<String>) -> Self {
        let (is_on, value) = (source.is_set(switch), source.annotation(switch));
        if !is_on && !value.is_empty() && !value.eq_ignore_ascii_case("false") {
            mistakes
                .push(format!("{switch} is {value:?}, which counts as false: write \"true\" or \"false\""));
        }
        let (given_list, given_selector) = (source.annotation(list), source.annotation(selector));
        let mut scope = Scope {
            is_on,
            is_unlimited: given_list.is_empty() && given_selector.is_empty(),
            has_malformed: false,
            patterns: Vec::new(),
            selector: None,
        };
        let before = mistakes.len();
        for entry in names::entries(given_list) {
            match NamePattern::new(entry) {
                Ok(pattern) => scope.patterns.push(pattern),
                Err(cause) => mistakes.push(format!(
                    "{list} has {entry:?} ({cause}): write a name, or a regular expression such as team-.*"
                )),
            }
        }
        match LabelSelector::parse(given_selector) {
            Ok(parsed) => scope.selector = Some(parsed),
            Err(_) if given_selector.is_empty() => {}
            Err(cause) => mistakes.push(format!(
                "{selector} is malformed ({cause}): write a selector such as env=prod,tier in (a,b)"
            )),
        }
        scope.has_malformed = mistakes.len() > before;
        scope
    }

    fn covers(&self, namespace: &Metadata) -> Answer {
        if !self.is_on {
            Answer::No
        } else if self.is_unlimited
            || self.patterns.iter().any(|pattern| pattern.matches(&namespace.name))
            || self.selector.as_ref().is_some_and(|selector| selector.matches(&namespace.labels))
        {
            Answer::Yes
        } else if self.has_malformed {
            Answer::Unknown
        } else {
            Answer::No
        }
    }
}

pub struct Permission<'a> {
    allowed: Scope<'a>,
    automatic: Scope<'a>,
    /// Each names an annotation, what is wrong with it and the fix.
    pub mistakes: Vec<String>,
}

impl<'a> Permission<'a> {
    pub fn of(source: &'a Reflectable) -> Self {
        let mut mistakes = Vec::new();
        let mut allowed = Scope::of(source, [ALLOWED, ALLOWED_NAMES, ALLOWED_SELECTOR], &mut mistakes);
        allowed.is_on &= !source.is_helm_release();
        let automatic = Scope::of(source, [AUTO, AUTO_NAMES, AUTO_SELECTOR], &mut mistakes);
        Self { allowed, automatic, mistakes }
    }

    pub fn is_automatic(&self) -> bool {
        self.allowed.is_on && self.automatic.is_on
    }

    /// Whether a person's mirror in this namespace gets the data.
    pub fn allows(&self, namespace: &Metadata) -> Answer {
        self.allowed.covers(namespace)
    }

    /// Whether this namespace gets an automatic mirror.
    pub fn allows_automatic(&self, namespace: &Metadata) -> Answer {
        self.allows(namespace).min(self.automatic.covers(namespace))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a scope's list and selector can be, and what each says of `web`, labelled `env=prod`.
    const LISTS: [(&str, Option<Answer>); 6] = [
        (" ", None),
        (",", Some(Answer::No)),
        ("db, we", Some(Answer::No)),
        ("db, w.*", Some(Answer::Yes)),
        ("db,(", Some(Answer::Unknown)),
        ("(,web", Some(Answer::Yes)),
    ];
    const SELECTORS: [(&str, Option<Answer>); 4] =
        [("", None), ("env=dev", Some(Answer::No)), ("env", Some(Answer::Yes)), ("=", Some(Answer::Unknown))];

    fn scopes() -> impl Iterator<Item = ([&'static str; 3], Answer)> {
        [("True", true), (" true\n", true), ("false", false), ("yes", false)].into_iter().flat_map(
            |(switch, on)| {
                LISTS.into_iter().flat_map(move |(list, by_name)| {
                    SELECTORS.map(|(selector, by_label)| {
                        let either = by_name.max(by_label).unwrap_or(Answer::Yes);
                        ([switch, list, selector], if on { either } else { Answer::No })
                    })
                })
            },
        )
    }

    #[test]
    fn namespace_needs_the_list_or_the_selector_of_both_scopes() {
        let labels = [("env".into(), "prod".into())].into();
        let web = Metadata { name: "web".into(), labels, ..Metadata::default() };
        let keys = [ALLOWED, ALLOWED_NAMES, ALLOWED_SELECTOR, AUTO, AUTO_NAMES, AUTO_SELECTOR];
        for ((first, allowed), (second, automatic)) in scopes().flat_map(|a| scopes().map(move |b| (a, b))) {
            let (mut source, values) = (Reflectable::default(), [first, second].concat());
            source.metadata.annotations =
                keys.iter().zip(&values).map(|(key, value)| (key.to_string(), value.to_string())).collect();

            let permission = Permission::of(&source);

            assert_eq!(permission.allows(&web), allowed, "{values:?}");
            assert_eq!(permission.allows_automatic(&web), allowed.min(automatic), "{values:?}");
            let mistakes = values.iter().filter(|it| ["yes", "="].contains(it) || it.contains('(')).count();
            assert_eq!(permission.mistakes.len(), mistakes, "{values:?}");
        }
    }
}
