//! Tries a plugin's JSON patch on a copy of an object. A few operations can double a value or nest it
//! without end, so the trial gives up where the API server would refuse the result.

use serde_json::Value;

use super::limits::MAX_ACTION_BYTES;

/// As deep as an object can be read.
const MAX_DEPTH: usize = 128;

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// What the JSON patch `operations` makes of `object`. None if it does not apply.
pub fn json_patched(object: &Value, operations: &Value) -> Option<Value> {
    let (mut patched, mut budget) = (object.clone(), MAX_ACTION_BYTES);
    for operation in operations.as_array()? {
        let placed = match operation["op"].as_str()? {
            "copy" | "move" => {
                let source = patched.pointer(operation["from"].as_str()?)?;
                budget = budget.checked_sub(source.to_string().len())?;
                source
            }
            _ => &operation["value"],
        };
        if operation["path"].as_str()?.matches('/').count() + depth(placed) > MAX_DEPTH {
            return None;
        }
        json_patch::patch_unsafe(&mut patched, &[serde_json::from_value(operation.clone()).ok()?]).ok()?;
    }
    Some(patched)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn operations_apply_in_order_or_not_at_all() {
        let (copy, remove) =
            (json!({"op": "copy", "from": "/a", "path": "/b"}), json!({"op": "remove", "path": "/a"}));
        assert_eq!(json_patched(&json!({"a": 1}), &json!([copy, remove])), Some(json!({"b": 1})));
        assert_eq!(json_patched(&json!({"a": 1}), &json!([remove, copy])), None);
    }

    #[test]
    fn a_patch_that_keeps_doubling_is_given_up() {
        let doubling = (0..60).map(|n| json!({"op": "copy", "from": "", "path": format!("/{n}")}));
        assert_eq!(json_patched(&json!({"a": "x".repeat(1000)}), &doubling.collect()), None);
    }

    #[test]
    fn a_patch_that_keeps_nesting_is_given_up() {
        let round = [
            json!({"op": "add", "path": "/b", "value": {}}),
            json!({"op": "move", "from": "/a", "path": "/b/a"}),
            json!({"op": "move", "from": "/b", "path": "/a"}),
        ];
        let nested = |rounds: usize| {
            json_patched(&json!({"a": 1}), &round.iter().cycle().take(3 * rounds).cloned().collect())
        };
        assert_eq!((nested(100).as_ref().map(depth), nested(200)), (Some(101), None));
    }
}
