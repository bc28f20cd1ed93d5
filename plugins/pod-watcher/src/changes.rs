//! What differs between two versions of a pod, one field at a time.

use std::collections::{BTreeMap, BTreeSet};

use tholepin_sdk::Value;

/// The first two only say that something else changed. The last repeats the environment, secrets and all.
const IGNORED: [&str; 3] = [
    "metadata.resourceVersion",
    "metadata.generation",
    "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
];
const LONGEST_VALUE: usize = 100;

/// Each change as `PATH: OLD -> NEW`, in the order of the paths.
pub fn between(old: &Value, new: &Value) -> Vec<String> {
    let (mut before, mut after) = (BTreeMap::new(), BTreeMap::new());
    flatten(String::new(), old, &mut before);
    flatten(String::new(), new, &mut after);
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    paths
        .into_iter()
        .filter(|&path| before.get(path) != after.get(path) && !IGNORED.contains(&path.as_str()))
        .map(|path| format!("{path}: {} -> {}", show(before.get(path)), show(after.get(path))))
        .collect()
}

fn flatten<'a>(path: String, value: &'a Value, leaves: &mut BTreeMap<String, &'a Value>) {
    match value {
        Value::Null => {}
        Value::Object(fields) => {
            let dot = if path.is_empty() { "" } else { "." };
            fields.iter().for_each(|(name, field)| flatten(format!("{path}{dot}{name}"), field, leaves));
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                // Containers and conditions go by name, so that a new order is no change.
                let key = item["name"].as_str().or(item["type"].as_str());
                flatten(format!("{path}[{}]", key.map_or(index.to_string(), String::from)), item, leaves);
            }
        }
        _ => _ = leaves.insert(path, value),
    }
}

/// As JSON, so that a line break in an annotation cannot start a log line.
fn show(value: Option<&&Value>) -> String {
    let text = value.map_or("none".into(), ToString::to_string);
    match text.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use tholepin_sdk::json;

    use super::*;

    #[test]
    fn changed_added_and_removed_fields_go_from_old_to_new() {
        let pod = |labels, image| json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": image}]}});
        assert_eq!(
            between(&pod(json!({"a": "1"}), "old"), &pod(json!({"b": "2"}), "new")),
            [
                r#"metadata.labels.a: "1" -> none"#,
                r#"metadata.labels.b: none -> "2""#,
                r#"spec.containers[app].image: "old" -> "new""#,
            ]
        );
    }

    #[test]
    fn bookkeeping_and_a_new_order_are_no_change() {
        let pod = |version: &str, first: &str, second: &str| {
            let annotations = json!({"kubectl.kubernetes.io/last-applied-configuration": version});
            json!({
                "metadata": {"resourceVersion": version, "annotations": annotations},
                "status": {"conditions": [{"type": first}, {"type": second}]},
            })
        };
        assert!(between(&pod("1", "Ready", "Initialized"), &pod("2", "Initialized", "Ready")).is_empty());
    }

    #[test]
    fn long_text_is_cut_and_stays_on_one_line() {
        let changes = between(&json!({}), &json!({"note": format!("a\n{}", "é".repeat(500))}));
        assert_eq!(changes, [format!(r#"note: none -> "a\n{}…"#, "é".repeat(96))]);
    }
}
