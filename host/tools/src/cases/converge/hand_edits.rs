//! The edits that a person might make to a child: to a plain field, to the key of a list's item, and to a union.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// Fields that Kubernetes uses as list keys.
const LIST_KEYS: [&str; 9] =
    ["name", "port", "containerPort", "protocol", "type", "key", "mountPath", "ip", "topologyKey"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sort {
    Field,
    /// It turns the plugin's item into one that the plugin does not own, and so would not remove.
    ListKey,
    /// It sets a field that excludes one of the plugin's, as `valueFrom` excludes `value`.
    Union,
}

pub(super) struct HandEdit {
    pub sort: Sort,
    /// The field that the plugin sets, as a JSON pointer.
    pub pointer: String,
    /// A JSON patch.
    pub patch: Value,
}

/// Another member of the union that the field `name`, below `parent`, belongs to.
fn alternative(parent: &str, name: &str) -> Option<(&'static str, Value)> {
    let list = parent.rsplit('/').nth(1).unwrap_or_default();
    Some(match (list, name) {
        ("env", "value") => ("valueFrom", json!({"fieldRef": {"fieldPath": "metadata.name"}})),
        ("env", "valueFrom") => ("value", json!("altered")),
        ("volumes", "emptyDir") => ("configMap", json!({"name": "altered"})),
        ("volumes", other) if other != "name" => ("emptyDir", json!({})),
        (_, "httpGet" | "tcpSocket" | "grpc") => ("exec", json!({"command": ["true"]})),
        (_, "exec") => ("httpGet", json!({"port": 80})),
        _ => return None,
    })
}

struct Search<'a> {
    live: &'a Value,
    found: Vec<HandEdit>,
}

impl Search<'_> {
    fn below(&mut self, parent: &str, wanted: &Value, in_list: bool) {
        for (index, item) in wanted.as_array().into_iter().flatten().enumerate() {
            self.below(&format!("{parent}/{index}"), item, true);
        }
        for (name, member) in wanted.as_object().into_iter().flatten() {
            let pointer = format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"));
            let pointer = pointer.replacen("/stringData/", "/data/", 1);
            if ["/apiVersion", "/kind", "/metadata", "/status"].contains(&&*pointer) {
                continue;
            }
            if let Some((other, value)) = alternative(parent, name) {
                let add = json!({"op": "add", "path": format!("{parent}/{other}"), "value": value});
                let patch = json!([{"op": "remove", "path": pointer}, add]);
                self.found.push(HandEdit { sort: Sort::Union, pointer: pointer.clone(), patch });
            }
            if let Some(value) = self.other_value(&pointer) {
                let sort =
                    if in_list && LIST_KEYS.contains(&name.as_str()) { Sort::ListKey } else { Sort::Field };
                let patch = json!([{"op": "replace", "path": pointer, "value": value}]);
                self.found.push(HandEdit { sort, pointer: pointer.clone(), patch });
            }
            self.below(&pointer, member, false);
        }
    }

    fn other_value(&self, pointer: &str) -> Option<Value> {
        Some(match self.live.pointer(pointer)? {
            Value::Bool(flag) => Value::from(!flag),
            Value::Number(number) => number.as_i64().unwrap_or(0).wrapping_add(1).into(),
            Value::String(_) if self.live["kind"] == "Secret" => BASE64_STANDARD.encode("altered").into(),
            Value::String(text) => format!("{text}-altered").into(),
            _ => return None,
        })
    }
}

/// The edits to `live` that undo a part of `wanted`. The API server may refuse any of them.
pub(super) fn of(wanted: &Value, live: &Value) -> Vec<HandEdit> {
    let mut search = Search { live, found: Vec::new() };
    search.below("", wanted, false);
    search.found
}

/// Whether the list that had the key at `pointer` in `before` has an item with that key in `after`.
pub(super) fn has_key_again(pointer: &str, before: &Value, after: &Value) -> bool {
    let [key, _, list] = pointer.rsplitn(3, '/').collect::<Vec<_>>()[..] else { return false };
    let mut items = after.pointer(list).and_then(Value::as_array).into_iter().flatten();
    items.any(|item| item.get(key) == before.pointer(pointer))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_env_entry_is_edited_in_its_key_its_value_and_its_union() {
        let wanted = json!({"metadata": {"name": "a"}, "env": [{"name": "A", "value": "b"}]});
        let edited = |sort| {
            let (edit, mut live) =
                (of(&wanted, &wanted).into_iter().find(|it| it.sort == sort).unwrap(), wanted.clone());
            json_patch::patch(&mut live, &serde_json::from_value::<json_patch::Patch>(edit.patch).unwrap())
                .unwrap();
            live
        };

        assert_eq!(edited(Sort::Field)["env"], json!([{"name": "A", "value": "b-altered"}]));
        let switched = json!([{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}]);
        assert_eq!(edited(Sort::Union)["env"], switched);
        assert!(!has_key_again("/env/0/name", &wanted, &edited(Sort::ListKey)));
        assert!(has_key_again("/env/0/name", &wanted, &json!({"env": [{"name": "B"}, {"name": "A"}]})));
    }
}
