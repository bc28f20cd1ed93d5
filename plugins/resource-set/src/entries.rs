//! Reads `spec.resources`, and finds the entries for which the host would refuse the whole plan.

use std::collections::BTreeMap;

use tholepin_sdk::{Reference, Value};

use crate::identity::Identity;

pub struct Entry<'a> {
    pub object: &'a Value,
    /// It always has a namespace, since the plugin cannot tell which kinds are cluster-scoped.
    pub identity: Identity,
    /// Why it cannot be applied.
    pub fault: Option<String>,
}

pub fn read<'a, T>(resources: &'a [Value], set: &Reference<T>) -> Vec<Entry<'a>> {
    let set = Identity::named_by(set);
    let mut first_places = BTreeMap::new();
    let read_one = |(index, object): (usize, &'a Value)| {
        let mut identity = Identity::of(object);
        identity.namespace = identity.namespace.or_else(|| set.namespace.clone());
        let first = *first_places.entry(identity.clone()).or_insert(index);
        let fault = match check(object, &identity) {
            Err(fault) => Some(fault),
            Ok(()) if first != index => {
                Some(format!("it is listed twice: remove it or spec.resources[{first}]"))
            }
            Ok(()) if identity == set => Some("a ResourceSet cannot list itself".into()),
            Ok(()) => None,
        };
        Entry { object, identity, fault: fault.map(|fault| format!("spec.resources[{index}]: {fault}")) }
    };
    resources.iter().enumerate().map(read_one).collect()
}

fn check(object: &Value, identity: &Identity) -> Result<(), String> {
    let metadata = &object["metadata"];
    check_text("apiVersion", &object["apiVersion"], is_api_version)?;
    check_text("kind", &object["kind"], |kind| is_dns_label(&kind.to_ascii_lowercase()))?;
    check_text("metadata.name", &metadata["name"], is_object_name)?;
    if !metadata["namespace"].is_null() && metadata["namespace"] != "" {
        check_text("metadata.namespace", &metadata["namespace"], is_dns_label)?;
    }
    check_strings("metadata.labels", &metadata["labels"])?;
    check_strings("metadata.annotations", &metadata["annotations"])?;
    for list in ["ownerReferences", "finalizers"] {
        if !metadata[list].is_null() && !metadata[list].is_array() {
            return Err(format!("metadata.{list} must be a list"));
        }
    }
    match identity.group_and_kind() {
        ("", "Secret") => {
            check_strings("data", &object["data"]).and(check_strings("stringData", &object["stringData"]))
        }
        ("" | "events.k8s.io", "Event") | ("coordination.k8s.io", "Lease") => {
            Err("a ResourceSet cannot hold Events or Leases".into())
        }
        _ => Ok(()),
    }
}

fn check_text(field: &str, value: &Value, is_valid: fn(&str) -> bool) -> Result<(), String> {
    match value {
        Value::Null => Err(format!("{field} is missing")),
        Value::String(text) if is_valid(text) => Ok(()),
        Value::String(text) => Err(format!("{field} cannot be {text:?}")),
        _ => Err(format!("{field} must be a string")),
    }
}

/// A null counts as left out. The message never has a value, since that may be a Secret's.
fn check_strings(field: &str, map: &Value) -> Result<(), String> {
    match map {
        Value::Null => Ok(()),
        Value::Object(map) => match map.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
            Some((key, _)) => Err(format!("{field}[{key}] must be a string: put it in quotes")),
            None => Ok(()),
        },
        _ => Err(format!("{field} must map names to strings")),
    }
}

fn is_api_version(text: &str) -> bool {
    match text.split_once('/') {
        Some((group, version)) => {
            group.len() <= 253 && group.split('.').all(is_dns_label) && is_dns_label(version)
        }
        None => is_dns_label(text),
    }
}

fn is_dns_label(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        && text.trim_matches('-') == text
}

/// The rule that all kinds share. The API server checks each kind's own.
fn is_object_name(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.len() <= 512
        && !text.contains(|character: char| matches!(character, '/' | '%') || character.is_control())
}
