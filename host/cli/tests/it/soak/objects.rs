//! The example plugins' kinds and keys, and how their objects are read.

pub use crate::controllers::neutron::NETWORK;
use crate::harness::*;

pub const POD_SET: Kind = Kind::known("examples.tholepin.dev/v1alpha1", "PodSet");
/// Parents come before their children.
pub const KINDS: [Kind; 6] = [APP_SERVICE, POD_SET, NETWORK, SECRET, DEPLOYMENT, POD];

pub const ON_NETWORK: &str = "examples.tholepin.dev/network";
pub const PORT_ID: &str = "examples.tholepin.dev/port-id";
pub const SIMULATE: &str = "examples.tholepin.dev/simulate";
pub const MIRROR_TO: &str = "examples.tholepin.dev/mirror-to";
pub const OWNER: &str = "tholepin.dev/owner";
/// The label of a namespace that a mirrored Secret selects by.
pub const TIER: &str = "tier";

/// Marks an object that no plugin may change.
pub const STRANGER: &str = "example.com/stranger";
/// Another controller's finalizer. The annotation of this name is `yes` while it must be there,
/// `leaving` while it is taken off, and absent while it must not be there.
pub const HOLD: &str = "example.com/hold";

/// Empty unless it is a string.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn is(object: &Value, kind: Kind) -> bool {
    object["kind"] == kind.kind
}

pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

pub fn namespace_of(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn finalizers(object: &Value) -> impl Iterator<Item = &str> {
    items(&object["metadata"]["finalizers"]).map(text)
}

pub fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

pub fn is_stranger(object: &Value) -> bool {
    annotation(object, STRANGER).is_some()
}

pub fn has_ended(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Failed" | "Succeeded")
}

/// The uid of the object whose child this is.
pub fn parent_of(object: &Value) -> Option<&str> {
    let referenced = object["metadata"]["ownerReferences"][0]["uid"].as_str();
    referenced.or(label(object, OWNER)).filter(|_| !is_stranger(object))
}

/// The uid of the Network or the pod that a plugin has made this in Neutron for.
pub fn made_for(item: &Value) -> Option<&str> {
    match item["device_owner"].as_str() {
        Some(owner) => item["device_id"].as_str().filter(|_| owner == "tholepin:pod"),
        None => text(&item["description"]).strip_prefix("tholepin:"),
    }
}

pub fn title(object: &Value) -> String {
    format!("{} {}/{}", text(&object["kind"]), namespace_of(object), name_of(object))
}

pub fn pod_spec() -> Value {
    json!({"containers": [{"name": "app", "image": "nginx"}]})
}
