//! The fields in which two values differ.

use serde::Serialize;
use serde_json::Value;

use crate::fields;

/// Fields that the API server maintains itself, or changes with every write.
const BOOKKEEPING: [&str; 3] = ["metadata.resourceVersion", "metadata.generation", "metadata.managedFields"];

/// One field that differs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    /// Such as `spec.containers[0].image`. A list whose order alone differs is one field.
    pub path: String,
    /// None if the field is new.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Value>,
    /// None if it is gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Value>,
}

/// The fields in which two states of an object differ, but for the server's bookkeeping.
pub fn between(before: &Value, after: &Value) -> Vec<Difference> {
    let mut found = Vec::new();
    collect(String::new(), Some(before), Some(after), &mut found);
    found
}

fn is_reordering(before: &[Value], after: &[Value]) -> bool {
    let sorted = |items: &[Value]| {
        let mut digests: Vec<_> = items.iter().map(fields::digest).collect();
        digests.sort_unstable();
        digests
    };
    sorted(before) == sorted(after)
}

fn collect(path: String, before: Option<&Value>, after: Option<&Value>, found: &mut Vec<Difference>) {
    match (before, after) {
        _ if BOOKKEEPING.contains(&path.as_str()) => {}
        (Some(before), Some(after)) if fields::same(before, after) => {}
        (Some(Value::Array(before)), Some(Value::Array(after))) if !is_reordering(before, after) => {
            for index in 0..before.len().max(after.len()) {
                collect(format!("{path}[{index}]"), before.get(index), after.get(index), found);
            }
        }
        // A map that comes or goes is shown by its members, unless it has none.
        (None | Some(Value::Object(_)), None | Some(Value::Object(_)))
            if !names(before, after).is_empty() =>
        {
            for name in names(before, after) {
                let inner = match name.contains(['.', '[', ' ']) {
                    true => format!("{path}[{name}]"),
                    false => format!("{path}{}{name}", if path.is_empty() { "" } else { "." }),
                };
                collect(
                    inner,
                    before.and_then(|map| map.get(name)),
                    after.and_then(|map| map.get(name)),
                    found,
                );
            }
        }
        _ => found.push(Difference { path, before: before.cloned(), after: after.cloned() }),
    }
}

fn names<'a>(before: Option<&'a Value>, after: Option<&'a Value>) -> std::collections::BTreeSet<&'a String> {
    before.into_iter().chain(after).filter_map(Value::as_object).flat_map(|members| members.keys()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_field_is_named_by_its_path_and_a_reordered_list_as_a_whole() {
        let before = json!({"metadata": {"resourceVersion": "1"}, "spec": {"a": [{"x": 1}], "order": [1, 2], "gone": 1}});
        let after = json!({"metadata": {"resourceVersion": "2", "labels": {"a.b/c": "d"}}, "spec": {"a": [{"x": 2}], "order": [2, 1]}});
        let paths: Vec<String> =
            between(&before, &after).into_iter().map(|difference| difference.path).collect();
        assert_eq!(paths, ["metadata.labels[a.b/c]", "spec.a[0].x", "spec.gone", "spec.order"]);
    }
}
