//! Decides which parent owns a child, and sets, transfers and removes its owner reference or tracking
//! label.

use serde_json::{Value, json};

use super::fields;
use crate::inputs::ControllerConfig;
use crate::manifest::Subresource;
use crate::object::Manager;
use crate::object::{Key, Object};
use crate::{names, parent_annotation, singleton};

/// Whether Kubernetes allows an object at `child` to have an owner reference to `parent`.
pub fn reference_reaches(parent: &Object, child: &Key) -> bool {
    match &parent.key().namespace {
        None => !singleton::is(parent),
        own => *own == child.namespace,
    }
}

/// Whether `object` is this plugin's child of `parent`. Naming the parent is not enough: a copy
/// does that too, and so does another plugin's child.
pub fn is_child(config: &ControllerConfig, parent: &Object, object: &Object) -> bool {
    if !reference_reaches(parent, object.key()) {
        // A child that is restored or replaced while its parent lives on has all its fields from that writer.
        return object.label(names::OWNER_LABEL) == Some(parent.uid())
            && (owns_tracking_label(config, object) || parent_annotation::fits(config, parent, object));
    }
    let mut owners = object.managers().iter().filter(|entry| entry.owns_controller).peekable();
    object.controller_uid() == Some(parent.uid())
        && (owners.peek().is_none() || owners.any(|entry| is_ours(config, entry.name)))
}

fn is_ours(config: &ControllerConfig, manager: &str) -> bool {
    manager.strip_suffix(names::REPAIR_SUFFIX).unwrap_or(manager) == config.manager
        || is_predecessor(config, manager)
}

/// Whether the plugin, and not someone who made a copy, gave `object` its tracking label.
pub(crate) fn owns_tracking_label(config: &ControllerConfig, object: &Object) -> bool {
    object.managers().iter().any(|entry| entry.owns_tracking_label && is_ours(config, entry.name))
}

/// Whether `object` is this plugin's child of any parent.
pub(crate) fn is_any_child(config: &ControllerConfig, object: &Object) -> bool {
    let mut entries = object.managers().iter();
    entries.any(|entry| (entry.owns_controller || entry.owns_tracking_label) && entry.name == config.manager)
}

/// The other plugin whose child of the same `parent` this object is.
pub(crate) fn other_plugin(parent: &Object, object: &Object) -> Option<String> {
    let mut owners =
        object.managers().iter().filter(|entry| entry.owns_controller || entry.owns_tracking_label);
    let plugin = owners.find_map(|entry| names::plugin_of(entry.name));
    plugin.filter(|_| object.owner_uids().any(|uid| uid == parent.uid())).map(str::to_owned)
}

fn is_predecessor(config: &ControllerConfig, manager: &str) -> bool {
    manager != config.manager && config.take_over.field_managers.iter().any(|name| name == manager)
}

/// The entries of `object` that are really those of `manager`, one of the plugin's: what a repair
/// wrote for it, and what it wrote under a former name of the plugin.
fn inherited<'a>(
    config: &'a ControllerConfig,
    object: &'a Object,
    manager: &'a str,
    subresource: Option<Subresource>,
) -> impl Iterator<Item = Manager<'a>> {
    let suffix = manager.strip_prefix(&config.manager);
    object.managers().iter().filter(move |entry| {
        let is_former = |former: &String| {
            entry.name.strip_prefix(&names::manager(former)).is_some_and(|rest| Some(rest) == suffix)
        };
        entry.subresource == Subresource::name(subresource)
            && (entry.name.strip_prefix(manager) == Some(names::REPAIR_SUFFIX)
                || config.former_plugins.iter().any(is_former))
    })
}

/// The `fieldsV1` of what `manager` has applied to `object`, also under a former name of the plugin.
pub(crate) fn applied_fields(
    config: &ControllerConfig,
    object: &Object,
    manager: &str,
    subresource: Option<Subresource>,
) -> Value {
    let mut all = fields::owned(object, manager, Subresource::name(subresource));
    for entry in inherited(config, object, manager, subresource) {
        fields::unite(&mut all, &fields::owned(object, entry.name, entry.subresource));
    }
    all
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
    /// The plugin's own fields are given up, and none are taken.
    is_reset: bool,
}

impl FieldTakeOver {
    /// Leaves the plugin with no fields, so that its next apply removes none.
    pub fn reset(subresource: Option<Subresource>) -> Self {
        FieldTakeOver { predecessors: Vec::new(), subresource, is_reset: true }
    }

    /// For what the predecessors wrote through `subresource`.
    pub fn new(config: &ControllerConfig, subresource: Option<Subresource>) -> Self {
        FieldTakeOver { predecessors: config.take_over.field_managers.clone(), subresource, is_reset: false }
    }

    /// The take-over that must precede an apply of `manager` to `object`, if that manager inherits fields
    /// there.
    pub fn before_apply(
        config: &ControllerConfig,
        object: &Object,
        manager: &str,
        subresource: Option<Subresource>,
    ) -> Option<Self> {
        let predecessors: Vec<String> =
            inherited(config, object, manager, subresource).map(|entry| entry.name.to_owned()).collect();
        (!predecessors.is_empty()).then_some(FieldTakeOver { predecessors, subresource, is_reset: false })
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
        if self.is_reset {
            ours["fieldsV1"] = json!({});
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
        return json!({"metadata": {"labels": {names::OWNER_LABEL: null}, "annotations": {names::PARENT_ANNOTATION: null}}});
    }
    let owners = child.json_at("metadata.ownerReferences").and_then(|json| serde_json::from_str(json).ok());
    let mut owners: Vec<Value> = owners.unwrap_or_default();
    owners.retain(|owner| owner["uid"] != parent.uid());
    json!({"metadata": {"ownerReferences": Some(owners).filter(|owners| !owners.is_empty())}})
}
