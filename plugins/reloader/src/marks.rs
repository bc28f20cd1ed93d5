//! The marks in a pod template that make Kubernetes replace the pods: a variable for each source, or one
//! annotation. A change whose mark is there already needs no restart, which makes a restart safe to repeat.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tholepin_sdk::prelude::*;
use tholepin_sdk::serde_json;

use crate::changes::Change;
use crate::source::{SourceName, sha1};
use crate::workload::{Container, Workload};

const ANNOTATION: &str = "reloader.stakater.com/last-reloaded-from";
const PREFIX: &str = "STAKATER_";
/// Reloader's annotation has the hash of this text for a source that was deleted.
const DELETED: &str = "__RELOADER_EMPTY_DELETE_MARKER__";

pub fn variable_name(source: &SourceName) -> String {
    let words = source.name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let words: Vec<&str> = words.chain([source.kind.name()]).collect();
    format!("{PREFIX}{}", words.join("_").to_ascii_uppercase())
}

/// A strategic merge patch of the pod template, unless its variables show all of `changes`.
pub fn variables_patch(changes: &[Change]) -> Option<Value> {
    // The names `a.b` and `a-b` share a variable. The last one always wins, so the two never take turns.
    let wanted: BTreeMap<_, _> = changes
        .iter()
        .map(|change| ((&change.container.name, variable_name(&change.source)), change))
        .collect();
    let mut containers = BTreeMap::<_, Vec<Value>>::new();
    for ((container, name), change) in wanted {
        if change.container.variable(&name) != change.hash.as_deref() {
            containers.entry(container).or_default().push(match &change.hash {
                Some(hash) => json!({"name": name, "value": hash}),
                None => json!({"name": name, "$patch": "delete"}),
            });
        }
    }
    let containers: Vec<Value> =
        containers.iter().map(|(name, env)| json!({"name": name, "env": env})).collect();
    (!containers.is_empty()).then(|| json!({"spec": {"containers": containers}}))
}

/// The value of the annotation, with its fields in Reloader's order.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LastReload {
    r#type: String,
    name: String,
    namespace: String,
    hash: String,
    container_refs: Vec<String>,
    observed_at: i64,
    /// The hashes of the other sources, if one restart serves several. Reloader has no such field.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    also_changed: BTreeMap<String, String>,
}

impl LastReload {
    fn parse(annotation: Option<&str>) -> Self {
        annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }

    fn shows(&self, source: &SourceName, hash: &str) -> bool {
        (self.r#type.eq_ignore_ascii_case(source.kind.name())
            && self.name == source.name
            && self.hash == hash)
            || self.also_changed.get(&source.to_string()).is_some_and(|own| own == hash)
    }
}

pub fn annotation(workload: &Workload) -> Option<&str> {
    workload.spec.template.metadata.annotations.get(ANNOTATION).map(String::as_str)
}

fn annotated_hash(hash: Option<&str>) -> String {
    hash.map_or_else(|| sha1(DELETED), str::to_owned)
}

pub fn annotation_shows(annotation: Option<&str>, changes: &[Change]) -> bool {
    let last = LastReload::parse(annotation);
    changes.iter().all(|change| last.shows(&change.source, &annotated_hash(change.hash.as_deref())))
}

/// The annotation for a restart that serves `first` and `others`.
pub fn new_annotation(first: &Change, others: &[Change], namespace: &str, now: Timestamp) -> Result<String> {
    let hash = |change: &Change| annotated_hash(change.hash.as_deref());
    Ok(serde_json::to_string(&LastReload {
        r#type: first.source.kind.name().to_ascii_uppercase(),
        name: first.source.name.clone(),
        namespace: namespace.to_owned(),
        hash: hash(first),
        container_refs: vec![first.container.name.clone()],
        observed_at: now.as_second(),
        also_changed: others.iter().map(|change| (change.source.to_string(), hash(change))).collect(),
    })?)
}

pub fn annotation_patch(annotation: &str) -> Value {
    json!({"metadata": {"annotations": {ANNOTATION: annotation}}})
}

pub fn differ(old: &Workload, new: &Workload) -> bool {
    fn variables(workload: &Workload) -> impl Iterator<Item = (&str, &str)> {
        workload
            .containers()
            .iter()
            .flat_map(Container::variables)
            .filter(|(name, _)| name.starts_with(PREFIX))
    }
    annotation(old) != annotation(new) || variables(old).ne(variables(new))
}

/// Whether `new` has gained a mark for this hash of the source, or for its deletion.
pub fn gained(old: &Workload, new: &Workload, source: &SourceName, hash: Option<&str>) -> bool {
    let name = variable_name(source);
    let in_variables = |workload: &Workload| {
        let mut values = workload.containers().iter().map(|container| container.variable(&name));
        if hash.is_some() { values.any(|value| value == hash) } else { values.all(|value| value.is_none()) }
    };
    (in_variables(new) && !in_variables(old))
        || (annotation(old) != annotation(new)
            && LastReload::parse(annotation(new)).shows(source, &annotated_hash(hash)))
}
