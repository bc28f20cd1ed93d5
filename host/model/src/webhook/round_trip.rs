//! Finds what an object loses on its way to another version and back.

use serde_json::Value;

use crate::difference::{self, Difference};

/// Drops the fields of `object` that `schema` lacks, as the API server does after a conversion.
pub fn prune(object: &mut Value, schema: &Value) {
    if schema.is_object() {
        prune_within(object, schema, true);
    }
}

fn prune_within(value: &mut Value, schema: &Value, is_root: bool) {
    let keeps_unknown = schema["x-kubernetes-preserve-unknown-fields"] == true;
    let is_resource = is_root || schema["x-kubernetes-embedded-resource"] == true;
    match value {
        Value::Array(items) if !keeps_unknown => {
            items.iter_mut().for_each(|item| prune_within(item, &schema["items"], false));
        }
        Value::Object(members) => members.retain(|name, member| {
            match schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]) {
                _ if is_resource && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) => {}
                Value::Null => return keeps_unknown,
                inner => prune_within(member, inner, false),
            }
            true
        }),
        _ => {}
    }
}

/// The paths at which `returned` lacks a value of `original`, or has another. What it adds is no loss.
pub fn losses(original: &Value, returned: &Value) -> Vec<String> {
    let is_empty = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        other => other.is_null(),
    };
    let is_loss = |Difference { path, before, after }: &Difference| {
        // An empty map can switch something on, as `emptyDir: {}` does, but not in the metadata.
        let is_noise =
            |value: &Value| is_empty(value) && (!value.is_object() || path.starts_with("metadata."));
        before.as_ref().is_some_and(|before| after.is_some() || !is_noise(before))
    };
    difference::between(original, returned).into_iter().filter(is_loss).map(|found| found.path).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pruning_follows_the_schema() {
        let schema = json!({"properties": {"spec": {"properties": {
            "list": {"items": {"properties": {"a": {}}}},
            "free": {"x-kubernetes-preserve-unknown-fields": true},
            "map": {"additionalProperties": {"type": "string"}},
        }}}});
        let kept = json!({"list": [{"a": 1}], "free": {"x": {"y": 1}}, "map": {"k": "v"}});
        let mut spec = kept.clone();
        (spec["list"][0]["b"], spec["other"]) = (json!(2), json!(3));
        let mut object = json!({"kind": "A", "metadata": {"name": "a"}, "spec": spec, "status": {}});
        prune(&mut object, &schema);
        assert_eq!(object, json!({"kind": "A", "metadata": {"name": "a"}, "spec": kept}));
    }

    #[test]
    fn what_is_missing_or_different_is_lost_and_what_is_added_is_not() {
        let original =
            json!({"metadata": {"labels": {}}, "spec": {"a": 1, "b": 2, "c": 3, "none": [], "on": {}}});
        let returned = json!({"metadata": {"annotations": {"k": "v"}}, "spec": {"a": 1, "b": 0, "d": 4}});
        assert_eq!(losses(&original, &returned), ["spec.b", "spec.c", "spec.on"]);
    }
}
