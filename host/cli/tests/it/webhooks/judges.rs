//! Script plugins that only judge, and the configurations that register them.

use crate::harness::*;

/// The spec of a plugin with these entries under `admission`, and no controller.
pub fn judging(admission: Value, steps: Value) -> Value {
    json!({"config": {"manifest": {"admission": admission}, "admit": steps}, "webhooks": patient()})
}

/// `spec.webhooks` under which no load on the machine lets a request pass unjudged.
pub fn patient() -> Value {
    json!({"failurePolicy": "Fail", "timeoutSeconds": 30})
}

/// A mutating and a validating entry for the same objects.
pub fn both_types(judged: Value) -> Value {
    json!([{"type": "mutating", "for": judged}, {"type": "validating", "for": judged}])
}

/// The step that gives an object the label `judged`, if the first webhook is the one that is called.
pub fn labelling() -> Value {
    json!({"unless": "${controller}", "set": {"metadata": {"labels": {"judged": "yes"}}}})
}

pub fn is_labelled(object: &Value) -> bool {
    object["metadata"]["labels"]["judged"] == "yes"
}

/// Waits until the API server calls a webhook with [`labelling`] about such an object.
#[track_caller]
pub fn wait_until_labelled(api: &Api, object: &Value) {
    api.wait_for_dry_run(object, |reply| is_labelled(&reply.body));
}

/// Waits until the API server takes such an object as it is.
#[track_caller]
pub fn wait_until_unjudged(api: &Api, object: &Value) {
    api.wait_for_dry_run(object, |reply| reply.code == 201 && !is_labelled(&reply.body));
}

/// The name of a plugin's configurations.
pub fn configuration(plugin: &str) -> String {
    format!("tholepin-{plugin}")
}

#[track_caller]
pub fn wait_until_withdrawn(api: &Api, plugin: &str) {
    for kind in [MUTATING, VALIDATING] {
        api.wait_until_gone(kind, &configuration(plugin));
    }
}

#[track_caller]
pub fn assert_unregistered(api: &Api, plugin: &str) {
    for kind in [MUTATING, VALIDATING] {
        assert_eq!(api.get(kind, &configuration(plugin)), Value::Null);
    }
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
