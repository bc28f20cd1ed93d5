//! Whose child an object is, and how that is marked, handed over and given up.

use serde_json::{Value, json};

use super::fields;
use crate::inputs::ControllerConfig;
use crate::manifest::Subresource;
use crate::names;
use crate::object::{Key, Object};

/// Whether an owner reference from an object at `child` can reach `parent`.
pub fn reference_reaches(parent: &Object, child: &Key) -> bool {
    parent.key().namespace.is_none() || parent.key().namespace == child.namespace
}

/// Whether `object` is this plugin's child of `parent`. Naming the parent is not enough: a copy
/// does that too, and so does another plugin's child.
pub fn is_child(config: &ControllerConfig, parent: &Object, object: &Object) -> bool {
    if !reference_reaches(parent, object.key()) {
        return object.label(names::OWNER_LABEL) == Some(parent.uid()) && owns_tracking_label(config, object);
    }
    let mut owners = object.managers().iter().filter(|entry| entry.owns_controller).peekable();
    object.controller_uid() == Some(parent.uid())
        && (owners.peek().is_none()
            || owners.any(|entry| entry.name == config.manager || is_predecessor(config, entry.name)))
}

fn owns_tracking_label(config: &ControllerConfig, object: &Object) -> bool {
    let fields = object.managers().applied(&config.manager, "");
    fields.is_some_and(|fields| fields.contains(&format!("\"f:{}\"", names::OWNER_LABEL)))
}

/// Whether `object` is this plugin's child of any parent.
pub(crate) fn is_any_child(config: &ControllerConfig, object: &Object) -> bool {
    owns_tracking_label(config, object)
        || object.managers().iter().any(|entry| entry.owns_controller && entry.name == config.manager)
}

fn is_predecessor(config: &ControllerConfig, manager: &str) -> bool {
    manager != config.manager && config.take_over.field_managers.iter().any(|name| name == manager)
}

/// Whether a predecessor still holds fields of `object` that it wrote through `subresource`.
pub fn awaits_take_over(
    config: &ControllerConfig,
    object: &Object,
    subresource: Option<Subresource>,
) -> bool {
    let subresource = Subresource::name(subresource);
    !config.take_over.field_managers.is_empty()
        && object
            .managers()
            .iter()
            .any(|entry| entry.subresource == subresource && is_predecessor(config, entry.name))
}

/// Makes the fields of a plugin's predecessors part of its own apply. From then on, a field that
/// the plugin leaves out is removed, as if it had set it itself.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldTakeOver {
    predecessors: Vec<String>,
    subresource: Option<Subresource>,
}

impl FieldTakeOver {
    /// For what the predecessors wrote through `subresource`.
    pub fn new(config: &ControllerConfig, subresource: Option<Subresource>) -> Self {
        FieldTakeOver { predecessors: config.take_over.field_managers.clone(), subresource }
    }

    /// The whole `managedFields` that the object `live` has afterwards.
    pub fn managed_fields(&self, manager: &str, live: &Value) -> Value {
        let subresource = Subresource::name(self.subresource);
        let mut ours = json!({
            "manager": manager, "operation": "Apply", "apiVersion": live["apiVersion"],
            "fieldsType": "FieldsV1", "fieldsV1": {},
        });
        if !subresource.is_empty() {
            ours["subresource"] = subresource.into();
        }
        let mut entries = Vec::new();
        for entry in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
            let joins = self.predecessors.iter().any(|name| entry["manager"] == **name)
                || (entry["manager"] == manager && entry["operation"] == "Apply");
            if joins && entry["subresource"].as_str().unwrap_or_default() == subresource {
                fields::unite(&mut ours["fieldsV1"], &entry["fieldsV1"]);
            } else {
                entries.push(entry.clone());
            }
        }
        entries.push(ours);
        entries.into()
    }
}

/// Makes `body`, which is applied at `key`, name `parent` as its owner.
pub(crate) fn mark(body: &mut Value, parent: &Object, key: &Key) {
    if !reference_reaches(parent, key) {
        body["metadata"]["labels"][names::OWNER_LABEL] = parent.uid().into();
        return;
    }
    let kind = parent.kind();
    let mut owners = body["metadata"]["ownerReferences"].as_array().cloned().unwrap_or_default();
    owners.retain(|owner| owner["uid"] != parent.uid());
    owners.push(json!({
        "apiVersion": kind.api_version, "kind": kind.kind, "name": parent.key().name, "uid": parent.uid(),
        "controller": true, "blockOwnerDeletion": true,
    }));
    body["metadata"]["ownerReferences"] = owners.into();
}

/// The merge patch after which `child` no longer names `parent`.
pub fn unmarking(parent: &Object, child: &Object) -> Value {
    if !reference_reaches(parent, child.key()) {
        return json!({"metadata": {"labels": {names::OWNER_LABEL: null}}});
    }
    let owners = child.json_at("metadata.ownerReferences").and_then(|json| serde_json::from_str(json).ok());
    let mut owners: Vec<Value> = owners.unwrap_or_default();
    owners.retain(|owner| owner["uid"] != parent.uid());
    json!({"metadata": {"ownerReferences": Some(owners).filter(|owners| !owners.is_empty())}})
}
