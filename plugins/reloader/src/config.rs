//! The plugin's config, which has Reloader's flags under their names in camel case.

use serde::Deserialize;
use tholepin_sdk::prelude::*;

use crate::source::SourceKind;

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReloadStrategy {
    #[default]
    EnvVars,
    Annotations,
}

/// The value of a flag that takes several: a list, or one text with commas.
#[derive(Default, Deserialize)]
#[serde(try_from = "Value")]
pub struct List(Vec<String>);

impl TryFrom<Value> for List {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let entries = if let Value::Array(entries) = value { entries } else { vec![value] };
        let texts: Option<Vec<&str>> = entries.iter().map(Value::as_str).collect();
        let texts = texts.ok_or("expected a list of strings, or one string with commas")?;
        let parts = texts.iter().flat_map(|text| text.split(',')).map(str::trim);
        Ok(Self(parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()))
    }
}

impl List {
    pub fn contains(&self, entry: &str) -> bool {
        self.0.iter().any(|own| own.eq_ignore_ascii_case(entry))
    }

    fn check(&self, field: &str, allowed: [&str; 2]) -> Result<()> {
        match self.0.iter().find(|entry| !allowed.contains(&entry.to_ascii_lowercase().as_str())) {
            Some(entry) => Err(Failure::permanent(format!(
                "{field} has {entry:?}: it takes only {}",
                allowed.join(" and ")
            ))),
            None => Ok(()),
        }
    }
}

/// A label selector, in which a term may also be `key:value`, or have the value `*` for any.
#[derive(Default, Deserialize)]
pub struct LabelSelector(List);

impl LabelSelector {
    /// The selector as `kubectl -l` takes it, unless it is empty.
    pub fn text(&self) -> Option<String> {
        let terms = self.0.0.iter().map(|term| {
            let term = term.replacen(':', "=", 1);
            term.strip_suffix("=*").unwrap_or(&term).to_owned()
        });
        Some(terms.collect::<Vec<_>>().join(",")).filter(|text| !text.is_empty())
    }
}

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    pub reload_strategy: ReloadStrategy,
    pub auto_reload_all: bool,
    pub reload_on_create: bool,
    pub reload_on_delete: bool,
    resources_to_ignore: List,
    ignored_workload_types: List,
    pub namespaces_to_ignore: List,
    pub namespace_selector: LabelSelector,
    pub resource_label_selector: LabelSelector,
    pub auto_annotation: String,
    pub configmap_auto_annotation: String,
    pub secret_auto_annotation: String,
    pub configmap_annotation: String,
    pub secret_annotation: String,
    pub auto_search_annotation: String,
    pub search_match_annotation: String,
    pub ignore_annotation: String,
    pub pause_deployment_annotation: String,
    pub pause_deployment_time_annotation: String,
    /// The name of the object that holds a namespace's state.
    pub state_name: String,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            reload_strategy: ReloadStrategy::default(),
            auto_reload_all: false,
            reload_on_create: false,
            reload_on_delete: false,
            resources_to_ignore: List::default(),
            ignored_workload_types: List::default(),
            namespaces_to_ignore: List::default(),
            namespace_selector: LabelSelector::default(),
            resource_label_selector: LabelSelector::default(),
            auto_annotation: "reloader.stakater.com/auto".into(),
            configmap_auto_annotation: "configmap.reloader.stakater.com/auto".into(),
            secret_auto_annotation: "secret.reloader.stakater.com/auto".into(),
            configmap_annotation: "configmap.reloader.stakater.com/reload".into(),
            secret_annotation: "secret.reloader.stakater.com/reload".into(),
            auto_search_annotation: "reloader.stakater.com/search".into(),
            search_match_annotation: "reloader.stakater.com/match".into(),
            ignore_annotation: "reloader.stakater.com/ignore".into(),
            pause_deployment_annotation: "deployment.reloader.stakater.com/pause-period".into(),
            pause_deployment_time_annotation: "deployment.reloader.stakater.com/paused-at".into(),
            state_name: "tholepin-reloader".into(),
        }
    }
}

impl Config {
    pub fn check(&self) -> Result<()> {
        self.resources_to_ignore.check("resourcesToIgnore", ["configmaps", "secrets"])?;
        self.ignored_workload_types.check("ignoredWorkloadTypes", ["jobs", "cronjobs"])?;
        if self.source_kinds().next().is_none() {
            return Err(Failure::permanent(
                "resourcesToIgnore has both configmaps and secrets, which leaves nothing to watch: \
                 remove one, or suspend the plugin",
            ));
        }
        let name = &self.state_name;
        let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        if !(1..=63).contains(&name.len()) || !name.bytes().all(is_allowed) || name.trim_matches('-') != name
        {
            return Err(Failure::permanent(format!(
                "stateName is {name:?}: use up to 63 lower-case letters, digits and inner dashes"
            )));
        }
        Ok(())
    }

    pub fn source_kinds(&self) -> impl Iterator<Item = SourceKind> {
        [SourceKind::ConfigMap, SourceKind::Secret]
            .into_iter()
            .filter(|kind| !self.resources_to_ignore.contains(kind.plural()))
    }

    /// A hash of a short password gives the password away, so only a Secret may hold hashes of Secrets.
    pub fn state_kind(&self) -> SourceKind {
        self.source_kinds().last().unwrap_or(SourceKind::Secret)
    }
}
