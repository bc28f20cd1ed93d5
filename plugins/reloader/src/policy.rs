//! Reads a workload's annotations, to tell which sources it watches and which changes restart it.

use std::collections::{BTreeMap, BTreeSet};

use regex_lite::{Regex, RegexBuilder};
use tholepin_sdk::prelude::*;

use crate::config::Config;
use crate::source::{Source, SourceKind, SourceName, Sources};
use crate::workload::{Container, Workload};

/// The most memory that one compiled pattern may take, so that one workload's annotation cannot use up
/// the call that serves its whole namespace.
const PATTERN_BYTES: usize = 64 << 10;

/// Why a workload watches a source.
#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    /// Its `reload` annotation names the source, or has a pattern for it.
    Named,
    /// It uses the source, and has an `auto` annotation.
    Auto,
    /// It uses the source, and has the `search` annotation.
    Search,
}

pub struct Watch<'a> {
    pub reason: Reason,
    /// The container that gets the source's mark.
    pub container: &'a Container,
}

impl Watch<'_> {
    /// Whether the source's own annotations let it restart the workload.
    pub fn is_allowed_by(&self, source: &Source, config: &Config) -> bool {
        let has = |key: &str| source.annotations.get(key).is_some_and(|value| value == "true");
        !has(&config.ignore_annotation)
            && (self.reason != Reason::Search || has(&config.search_match_annotation))
    }
}

/// What a workload asks for, for one kind of source.
struct Rules<'a> {
    kind: SourceKind,
    /// The key and the value of the `reload` annotation.
    named: (&'a str, &'a str),
    excluded: &'a str,
    /// Why it watches the sources that it uses, if it does.
    used: Option<Reason>,
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

/// Whether an entry can match only itself. A dot is part of a pattern, as in Reloader.
fn is_plain(entry: &str) -> bool {
    entry.len() <= 253 && entry.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn compile(entry: &str) -> Result<Regex, regex_lite::Error> {
    RegexBuilder::new(&format!("^{entry}$")).size_limit(PATTERN_BYTES).build()
}

/// Whether a value is one of Go's spellings of true.
fn is_true(value: &str) -> bool {
    ["true", "True", "TRUE", "t", "T", "1"].contains(&value)
}

impl<'a> Rules<'a> {
    fn of(workload: &'a Workload, kind: SourceKind, config: &'a Config) -> Self {
        let (named, typed_auto) = match kind {
            SourceKind::ConfigMap => (&config.configmap_annotation, &config.configmap_auto_annotation),
            SourceKind::Secret => (&config.secret_annotation, &config.secret_auto_annotation),
        };
        let keys = [named, &config.auto_annotation, typed_auto, &config.auto_search_annotation];
        // The pod template's annotations count only if the workload itself says nothing about this kind.
        let own = &workload.metadata.annotations;
        let has_own = keys.iter().any(|key| own.contains_key(*key));
        let annotations = if has_own { own } else { &workload.spec.template.metadata.annotations };
        let [names, auto, typed_auto, search] =
            keys.map(|key| annotations.get(key).map_or("", String::as_str));

        let by_default = config.auto_reload_all && auto.is_empty() && typed_auto.is_empty();
        let used = if by_default || is_true(auto) || is_true(typed_auto) {
            Some(Reason::Auto)
        } else {
            (search == "true").then_some(Reason::Search)
        };
        let excluded =
            workload.annotation(&format!("{}.exclude.reloader.stakater.com/reload", kind.plural()));
        Self { kind, named: (named, names), excluded: excluded.unwrap_or_default(), used }
    }
}

pub struct Policy<'a> {
    workload: &'a Workload,
    config: &'a Config,
    rules: Vec<Rules<'a>>,
}

impl<'a> Policy<'a> {
    pub fn of(workload: &'a Workload, config: &'a Config) -> Self {
        let rules = config.source_kinds().map(|kind| Rules::of(workload, kind, config));
        let rules = rules.filter(|rules| rules.used.is_some() || !rules.named.1.is_empty());
        Self { workload, config, rules: rules.collect() }
    }

    pub fn watches_nothing(&self) -> bool {
        self.rules.is_empty()
    }

    /// A text that changes with each setting that could make a source seem to appear or to vanish.
    pub fn scope(&self) -> String {
        let rules = self.rules.iter().map(|rules| (rules.kind.name(), rules.named.1, rules.excluded));
        json!([rules.collect::<Vec<_>>(), self.config.resource_label_selector.text()]).to_string()
    }

    /// A message for each pattern that is skipped.
    pub fn mistakes(&self) -> Vec<String> {
        let lists = self.rules.iter().map(|rules| rules.named);
        let entries = lists.flat_map(|(key, list)| entries(list).map(move |entry| (key, entry)));
        entries
            .filter(|(_, entry)| !is_plain(entry))
            .filter_map(|(key, entry)| {
                let cause = compile(entry).err()?;
                Some(format!(
                    "the annotation {key} has the pattern \"{entry:.64}\", which is skipped ({cause}): \
                     write names or regular expressions, with commas between them"
                ))
            })
            .collect()
    }

    /// The sources that the workload watches, whether they exist or not. Patterns are tried on the sources
    /// that exist, on those that it uses, and on those in `known`, which may have been deleted.
    pub fn watches(
        &self,
        sources: &mut Sources<Config>,
        known: &[SourceName],
    ) -> Result<BTreeMap<SourceName, Watch<'a>>> {
        let (uses, mut watches) = (self.workload.uses(), BTreeMap::new());
        let Some(first) = self.workload.containers().first() else { return Ok(watches) };
        for &Rules { kind, named: (_, list), excluded, used } in &self.rules {
            let mut named = BTreeSet::new();
            for entry in entries(list) {
                if is_plain(entry) {
                    named.insert(entry.to_owned());
                } else if let Ok(pattern) = compile(entry) {
                    let known =
                        known.iter().chain(uses.keys()).filter(|id| id.kind == kind).map(|id| &id.name);
                    let names = sources.names(kind)?.iter().chain(known);
                    named.extend(names.filter(|name| pattern.is_match(name)).cloned());
                }
            }
            let named = named.into_iter().map(|name| (SourceName { kind, name }, Reason::Named));
            let used = uses.keys().filter(|id| id.kind == kind).filter_map(|id| Some((id.clone(), used?)));
            for (id, reason) in used.chain(named) {
                let is_state = kind == self.config.state_kind() && id.name == self.config.state_name;
                if !is_state && entries(excluded).all(|name| name != id.name) {
                    let container = uses.get(&id).copied().unwrap_or(first);
                    watches.insert(id, Watch { reason, container });
                }
            }
        }
        Ok(watches)
    }
}
