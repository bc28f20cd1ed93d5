//! The `managedFields` entry that a real server records for a write, for the few kinds replayed here.

use serde_json::{Map, Value, json};

/// The time of every replayed write.
pub const TIME: &str = "2026-01-01T00:00:00Z";

/// How a manager wrote. An update also records each map and list that it created.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Apply,
    Update,
}

/// The fields that name an item of this list. None if the list is atomic.
fn keys(list: &str) -> Option<&'static [&'static str]> {
    match list {
        "containers" | "initContainers" | "env" | "volumes" | "imagePullSecrets" => Some(&["name"]),
        "ports" => Some(&["containerPort", "protocol"]),
        "volumeMounts" => Some(&["mountPath"]),
        "ownerReferences" => Some(&["uid"]),
        "conditions" => Some(&["type"]),
        "podIPs" | "hostIPs" => Some(&["ip"]),
        _ => None,
    }
}

fn is_atomic(map: &str) -> bool {
    matches!(map, "selector" | "nodeSelector" | "ownerReferences" | "fieldRef" | "secretKeyRef")
}

fn set(name: &str, value: &Value, operation: Operation) -> Map<String, Value> {
    let mut members: Map<String, Value> = match (value, keys(name)) {
        (Value::Object(members), _) if !is_atomic(name) => members
            .iter()
            .map(|(name, value)| (format!("f:{name}"), set(name, value, operation).into()))
            .collect(),
        (Value::Array(items), Some(keys)) => {
            let item = |item: &Value| {
                let key: Map<_, _> = keys.iter().map(|&key| (key.to_owned(), item[key].clone())).collect();
                let mut fields = set(name, item, operation);
                if !fields.is_empty() {
                    fields.insert(".".into(), json!({}));
                }
                (format!("k:{}", Value::from(key)), fields.into())
            };
            items.iter().map(item).collect()
        }
        _ => Map::new(),
    };
    let always_there = matches!(name, "" | "metadata" | "spec" | "status" | "containers");
    if operation == Operation::Update && !members.is_empty() && !always_there {
        members.insert(".".into(), json!({}));
    }
    members
}

/// The entry for `manager` having written `body`, through `/status` if that is all it holds.
pub fn entry(manager: &str, operation: Operation, api_version: &str, body: &Value) -> Value {
    let mut fields = set("", body, operation);
    fields.retain(|name, member| match (name.as_str(), member) {
        ("f:metadata", Value::Object(metadata)) => {
            for naming in ["f:name", "f:namespace", "f:uid", "f:resourceVersion", "f:creationTimestamp"] {
                metadata.remove(naming);
            }
            !metadata.is_empty()
        }
        (name, _) => name != "f:apiVersion" && name != "f:kind",
    });
    let on_status = fields.keys().eq(["f:status"]);
    let mut entry = json!({
        "manager": manager, "operation": format!("{operation:?}"), "apiVersion": api_version, "time": TIME,
        "fieldsType": "FieldsV1",
    });
    entry["fieldsV1"] = fields.into();
    if on_status {
        entry["subresource"] = "status".into();
    }
    entry
}

/// Puts `entry` in `object`, in place of the same manager's for the same subresource.
pub fn record(object: &mut Value, entry: Value) {
    let Value::Array(entries) = &mut object["metadata"]["managedFields"] else {
        object["metadata"]["managedFields"] = vec![entry].into();
        return;
    };
    entries.retain(|old| old["manager"] != entry["manager"] || old["subresource"] != entry["subresource"]);
    entries.push(entry);
}
