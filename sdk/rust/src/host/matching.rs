//! Decides which of the fake's objects a read is about.

use serde_json::Value;

use crate::kind::Kind;
use crate::pattern::{Kinds, Pattern};
use crate::query::Selector;

pub fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("the SDK wrote this JSON")
}

/// An object as the host takes it from a plan: a null counts as left out.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(name, value)| (name, without_nulls(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

pub fn is_kind<T>(object: &Value, kind: &Kind<T>) -> bool {
    object["apiVersion"] == kind.api_version() && object["kind"] == kind.name()
}

pub fn covers<T>(kinds: &Kinds, kind: &Kind<T>) -> bool {
    match kinds {
        Kinds::One(named) => named == kind,
        Kinds::Matching(pattern) => fits(pattern, kind),
    }
}

pub fn fits<T>(pattern: &Pattern, kind: &Kind<T>) -> bool {
    let group = kind.api_version().split_once('/').map_or("", |(group, _)| group);
    let matches = |wanted: &str, found: &str| {
        wanted.strip_prefix('*').map_or(wanted == found, |suffix| found.ends_with(suffix))
    };
    matches(&pattern.group, group)
        && matches(&pattern.kind, kind.name())
        && !matches!((group, kind.name()), ("" | "events.k8s.io", "Event") | ("coordination.k8s.io", "Lease"))
}

/// Whether every field of `wanted` has the same value in `actual`. A null counts as left out.
pub fn contains(actual: &Value, wanted: &Value) -> bool {
    match (actual, wanted) {
        (_, Value::Null) => true,
        (_, Value::Object(fields)) => fields.iter().all(|(name, value)| contains(&actual[name], value)),
        (Value::Array(found), Value::Array(items)) => {
            found.len() == items.len() && found.iter().zip(items).all(|(found, item)| contains(found, item))
        }
        _ => actual == wanted,
    }
}

/// Values compare as text, as in a Kubernetes field selector, and a missing field is empty.
pub fn has_field(object: &Value, path: &str, wanted: &Value) -> bool {
    let text = |value: &Value| match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    text(path.split('.').fold(object, |value, name| &value[name])) == text(wanted)
}

pub fn selects(selector: &Selector, object: &Value) -> bool {
    let labels = &object["metadata"]["labels"];
    if let Value::String(text) = &selector.0 {
        return terms(text).all(|term| term_holds(term, labels));
    }
    let mut expressions = selector.0["matchExpressions"].as_array().into_iter().flatten();
    contains(labels, &selector.0["matchLabels"])
        && expressions.all(|expression| {
            let found = &labels[expression["key"].as_str().unwrap_or_default()];
            let listed = expression["values"].as_array().is_some_and(|values| values.contains(found));
            match expression["operator"].as_str() {
                Some("In") => listed,
                Some("NotIn") => !listed,
                Some("Exists") => !found.is_null(),
                Some("DoesNotExist") => found.is_null(),
                _ => panic!("the selector {expression} needs the operator In, NotIn, Exists or DoesNotExist"),
            }
        })
}

/// Splits at the commas that are outside brackets.
fn terms(text: &str) -> impl Iterator<Item = &str> {
    let mut inside = false;
    let separates = move |character| {
        inside = character == '(' || (inside && character != ')');
        character == ',' && !inside
    };
    text.split(separates).map(str::trim).filter(|term| !term.is_empty())
}

fn term_holds(term: &str, labels: &Value) -> bool {
    let label = |key: &str| labels[key.trim()].as_str();
    if let Some((head, values)) = term.split_once('(') {
        let listed =
            |key| values.trim_end_matches(')').split(',').any(|value| Some(value.trim()) == label(key));
        match head.split_whitespace().collect::<Vec<_>>()[..] {
            [key, "in"] => listed(key),
            [key, "notin"] => !listed(key),
            _ => panic!("the selector {term:?} should read KEY in (…) or KEY notin (…)"),
        }
    } else if let Some((key, value)) = term.split_once("!=") {
        label(key) != Some(value.trim())
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        label(key) == Some(value.trim())
    } else if let Some(key) = term.strip_prefix('!') {
        label(key).is_none()
    } else {
        label(term).is_some()
    }
}
