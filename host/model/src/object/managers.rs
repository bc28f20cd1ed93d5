//! The little that is kept of an object's `managedFields`: our own entries whole, and of the
//! others their names.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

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

/// Who wrote an object. Each line is one entry: its flag, subresource, manager and, for an apply
/// of ours, fields, between tabs. One string takes a fraction of the memory of a list of records.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Managers {
    lines: Box<str>,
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
    /// Its `fieldsV1`, if this is an apply of ours.
    pub fields: Option<&'a str>,
}

impl Managers {
    pub(super) fn new(entries: &[ManagedFieldsEntry], controller_uid: Option<&str>) -> Self {
        let reference = controller_uid.map(|uid| format!(r#""k:{{\"uid\":\"{uid}\"}}""#));
        let (mut lines, mut keyed_conditions) = (String::new(), false);
        for entry in entries {
            let fields = entry.fields.map_or("{}", RawValue::get);
            keyed_conditions |=
                fields.contains(r#""f:conditions":{"k:"#) || fields.contains(r#""f:conditions":{".":{},"k:"#);
            let flag =
                if reference.as_ref().is_some_and(|reference| fields.contains(reference)) { "c" } else { "" };
            let ours = entry.manager.starts_with(names::MANAGER_PREFIX) && entry.operation == "Apply";
            // The API server allows only printable characters in these, so no tab or line break.
            lines.extend([flag, "\t", &entry.subresource, "\t", &entry.manager, "\t"]);
            lines.extend([if ours { fields } else { "" }, "\n"]);
        }
        Managers { lines: lines.as_str().into(), keyed_conditions }
    }

    /// Every entry.
    pub fn iter(&self) -> impl Iterator<Item = Manager<'_>> {
        self.lines.lines().filter_map(|line| {
            let mut parts = line.splitn(4, '\t');
            let (flag, subresource, name, fields) =
                (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
            let fields = Some(fields).filter(|fields| !fields.is_empty());
            Some(Manager { name, subresource, owns_controller: flag == "c", fields })
        })
    }

    /// The `fieldsV1` of what `manager`, one of ours, applied through `subresource`.
    pub fn applied(&self, manager: &str, subresource: &str) -> Option<&str> {
        self.iter()
            .filter(|entry| entry.name == manager && entry.subresource == subresource)
            .find_map(|e| e.fields)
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
            let operation = if manager.fields.is_some() { "Apply" } else { "Update" };
            json!({"manager": manager.name, "operation": operation, "subresource": manager.subresource, "fieldsV1": fields})
        };
        self.iter().map(entry).collect()
    }

    pub(super) fn size(&self) -> usize {
        self.lines.len()
    }
}
