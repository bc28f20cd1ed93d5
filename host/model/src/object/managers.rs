//! The part of an object's `managedFields` that is cached: Tholepin's own entries in full, and the names of
//! the other managers.

use std::borrow::Cow;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::outline::Outline;
use super::repeated::Repeated;
use crate::names;

#[derive(Deserialize)]
pub(super) struct ManagedFieldsEntry<'a> {
    #[serde(borrow, default)]
    manager: Cow<'a, str>,
    #[serde(borrow, default)]
    operation: Cow<'a, str>,
    #[serde(borrow, default)]
    subresource: Cow<'a, str>,
    #[serde(borrow, rename = "fieldsV1")]
    fields: Option<&'a RawValue>,
}

/// Who wrote an object. Each line is one entry: its flags, subresource, manager and, for an apply
/// of ours, fields, between tabs. One string takes a fraction of the memory of a list of records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Managers {
    lines: Arc<str>,
    keyed_conditions: bool,
}

/// One entry of `managedFields`.
#[derive(Clone, Copy, Debug)]
pub struct Manager<'a> {
    /// The field manager.
    pub name: &'a str,
    /// Empty for the object itself.
    pub subresource: &'a str,
    /// Whether it owns the controller reference.
    pub owns_controller: bool,
    /// Whether it owns the label that tracks a child.
    pub owns_tracking_label: bool,
    /// Whether it owns `status.observedGeneration`.
    pub owns_observed_generation: bool,
    /// Its `fieldsV1`, if this is an apply of ours.
    pub fields: Option<&'a str>,
}

/// [`names::OWNER_LABEL`], as `fieldsV1` spells it.
const TRACKING_LABEL: &str = "\"f:tholepin.dev/owner\"";

/// Conditions have a field of this name too, so finding the name is not enough.
fn owns_observed_generation(fields: &str) -> bool {
    fields.contains("f:observedGeneration") && {
        let fields = Outline::of(fields);
        fields.root().get("f:status").and_then(|status| status.get("f:observedGeneration")).is_some()
    }
}

impl Managers {
    pub(super) fn new(entries: &[ManagedFieldsEntry], controller_uid: Option<&str>) -> Self {
        let reference = controller_uid.map(|uid| format!(r#""k:{{\"uid\":\"{uid}\"}}""#));
        let (mut lines, mut keyed_conditions) = (String::with_capacity(1024), false);
        for entry in entries {
            let fields = entry.fields.map_or("{}", RawValue::get);
            keyed_conditions |=
                fields.contains(r#""f:conditions":{"k:"#) || fields.contains(r#""f:conditions":{".":{},"k:"#);
            let flags = [
                ('c', reference.as_ref().is_some_and(|reference| fields.contains(reference))),
                ('l', fields.contains(TRACKING_LABEL)),
                ('g', owns_observed_generation(fields)),
            ];
            lines.extend(flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag));
            let ours = entry.manager.starts_with(names::MANAGER_PREFIX) && entry.operation == "Apply";
            // The API server allows only printable characters in these, so no tab or line break.
            lines.extend(["\t", &entry.subresource, "\t", &entry.manager, "\t"]);
            lines.extend([if ours { fields } else { "" }, "\n"]);
        }
        thread_local!(static LINES: Repeated = Repeated::default());
        Managers { lines: LINES.with(|last| last.share(&lines)), keyed_conditions }
    }

    /// Every entry.
    pub fn iter(&self) -> impl Iterator<Item = Manager<'_>> {
        self.lines.lines().filter_map(|line| {
            let mut parts = line.splitn(4, '\t');
            let (flags, subresource, name, fields) =
                (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
            let fields = Some(fields).filter(|fields| !fields.is_empty());
            Some(Manager {
                name,
                subresource,
                owns_controller: flags.contains('c'),
                owns_tracking_label: flags.contains('l'),
                owns_observed_generation: flags.contains('g'),
                fields,
            })
        })
    }

    /// The `fieldsV1` of what `manager`, one of ours, applied through `subresource`.
    pub fn applied(&self, manager: &str, subresource: &str) -> Option<&str> {
        self.iter()
            .filter(|entry| entry.name == manager && entry.subresource == subresource)
            .find_map(|e| e.fields)
    }

    /// Whether both have the same entries, apart from those of the subresource `status`.
    pub fn same_but_for_status(&self, other: &Managers) -> bool {
        let is_other = |line: &&str| line.split('\t').nth(1) != Some("status");
        self.lines == other.lines
            || self.lines.lines().filter(is_other).eq(other.lines.lines().filter(is_other))
    }

    /// Whether anyone's entry shows that the server merges conditions by their type.
    pub fn keyed_conditions(&self) -> bool {
        self.keyed_conditions
    }

    /// Entries of `managedFields` that [`Managers::new`] reads as these managers.
    pub(super) fn entries(&self, controller_uid: Option<&str>) -> Vec<Value> {
        let entry = |manager: Manager| {
            let mut fields = manager
                .fields
                .and_then(|fields| serde_json::from_str(fields).ok())
                .unwrap_or_else(|| json!({}));
            if manager.fields.is_none() && manager.owns_controller {
                fields["f:metadata"] =
                    json!({"f:ownerReferences": {format!("k:{}", json!({"uid": controller_uid})): {}}});
            }
            if manager.fields.is_none() && self.keyed_conditions {
                fields["f:status"] = json!({"f:conditions": {"k:{}": {}}});
            }
            if manager.fields.is_none() && manager.owns_tracking_label {
                fields["f:metadata"]["f:labels"] = json!({format!("f:{}", names::OWNER_LABEL): {}});
            }
            if manager.fields.is_none() && manager.owns_observed_generation {
                fields["f:status"]["f:observedGeneration"] = json!({});
            }
            let operation = if manager.fields.is_some() { "Apply" } else { "Update" };
            json!({"manager": manager.name, "operation": operation, "subresource": manager.subresource, "fieldsV1": fields})
        };
        self.iter().map(entry).collect()
    }

    pub(super) fn size(&self) -> usize {
        self.lines.len()
    }
}
