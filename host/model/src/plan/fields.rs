//! Reads `managedFields` sets, to tell without a schema whether an apply would change anything.
//!
//! It would not when the wanted fields are exactly the owned ones and their values match. In
//! doubt the answer is that it would: a needless write costs a request, a skipped one a repair.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::object::Object;

/// The `fieldsV1` of what `manager` applied to `object`, which is empty if it applied nothing.
pub fn owned(object: &Object, manager: &str, subresource: &str) -> Value {
    let fields = object.managers().applied(manager, subresource);
    fields.and_then(|fields| serde_json::from_str(fields).ok()).unwrap_or_else(|| json!({}))
}

/// Whether two values are the same to the server, for which 1 and 1.0 are.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() != b.is_f64() => {
            a.as_f64() == b.as_f64() && a.as_f64().is_some_and(|number| number.abs() < 2f64.powi(53))
        }
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(name, a)| b.get(name).is_some_and(|b| same(a, b)))
        }
        _ => a == b,
    }
}

/// Whether a built-in kind would leave this value out when it is stored.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(truth) => !truth,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}

/// The members of a set, without the mark that stands for the field itself.
fn members(set: &Value) -> impl Iterator<Item = (&str, &Value)> {
    set.as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| *name != ".")
        .map(|(name, set)| (name.as_str(), set))
}

/// How a set names one item of a list.
enum Item {
    Keyed(Map<String, Value>),
    Plain(Value),
}

impl Item {
    fn all(set: &Value) -> Option<Vec<(Item, &Value)>> {
        let item = |name: &str| match name.split_once(':')? {
            ("k", keys) => serde_json::from_str(keys).ok().map(Item::Keyed),
            ("v", value) => serde_json::from_str(value).ok().map(Item::Plain),
            _ => None,
        };
        members(set).map(|(name, set)| Some((item(name)?, set))).collect()
    }

    /// Whether this names `item`. The server fills in the keys that an item leaves to their defaults.
    fn names(&self, item: &Value) -> bool {
        match self {
            Item::Keyed(keys) => {
                keys.iter().all(|(name, key)| item.get(name).is_none_or(|given| same(given, key)))
            }
            Item::Plain(value) => same(value, item),
        }
    }
}

/// Whether applying `wanted` would leave `live` and its `owned` set as they are.
pub fn is_applied(wanted: &Value, owned: &Value, live: &Value) -> bool {
    // A set never records what names the object.
    let mut wanted = wanted.clone();
    if let Value::Object(body) = &mut wanted {
        body.retain(|name, member| match (name.as_str(), member) {
            ("metadata", Value::Object(metadata)) => {
                metadata.retain(|name, _| name != "name" && name != "namespace");
                !metadata.is_empty()
            }
            (name, _) => name != "apiVersion" && name != "kind",
        });
    }
    wanted.as_object().is_some_and(|wanted| map_is_applied(wanted, owned, live))
}

fn value_is_applied(wanted: &Value, owned: &Value, live: Option<&Value>) -> bool {
    let Some(live) = live.filter(|live| !live.is_null()) else {
        return members(owned).next().is_none() && is_zero(wanted);
    };
    match wanted {
        _ if members(owned).next().is_none() => same(wanted, live),
        Value::Object(wanted) => map_is_applied(wanted, owned, live),
        Value::Array(wanted) => live.as_array().is_some_and(|live| list_is_applied(wanted, owned, live)),
        _ => false,
    }
}

fn map_is_applied(wanted: &Map<String, Value>, owned: &Value, live: &Value) -> bool {
    let nothing_dropped =
        members(owned).all(|(name, _)| name.strip_prefix("f:").is_some_and(|n| wanted.contains_key(n)));
    nothing_dropped
        && wanted.iter().all(|(name, value)| match owned.get(format!("f:{name}")) {
            Some(owned) => value_is_applied(value, owned, live.get(name)),
            None => holds_only_empty_lists(value) && live.get(name).is_none_or(is_zero),
        })
}

/// An empty keyed list is not recorded, nor is a map that holds nothing else.
fn holds_only_empty_lists(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => !members.is_empty() && members.values().all(holds_only_empty_lists),
        _ => false,
    }
}

fn list_is_applied(wanted: &[Value], owned: &Value, live: &[Value]) -> bool {
    let Some(mut owned) = Item::all(owned).filter(|owned| owned.len() == wanted.len()) else { return false };
    // Each wanted item must come after the one before it: order matters in `env` and the like.
    let mut rest = live.iter();
    wanted.iter().all(|wanted| {
        rest.find_map(|live| {
            let index = owned.iter().position(|(item, _)| item.names(wanted) && item.names(live))?;
            Some((owned.swap_remove(index).1, live))
        })
        .is_some_and(|(owned, live)| value_is_applied(wanted, owned, Some(live)))
    })
}

/// The part of the object `live` that the set `owned` holds.
pub fn extract(live: &Value, owned: &Value) -> Value {
    let member = |(name, owned): (&str, &Value)| {
        let name = name.strip_prefix("f:")?;
        Some((name.to_owned(), extract_value(live.get(name)?, owned)))
    };
    Value::Object(members(owned).filter_map(member).collect())
}

fn extract_value(live: &Value, owned: &Value) -> Value {
    match live {
        _ if members(owned).next().is_none() => live.clone(),
        Value::Array(items) => {
            let owned = Item::all(owned).unwrap_or_default();
            let extract_item = |live: &Value| {
                let (item, owned) = owned.iter().find(|(item, _)| item.names(live))?;
                let mut part = extract_value(live, owned);
                if let (Item::Keyed(keys), Value::Object(part)) = (item, &mut part) {
                    part.extend(keys.clone());
                }
                Some(part)
            };
            items.iter().filter_map(extract_item).collect()
        }
        _ => extract(live, owned),
    }
}

/// Adds the fields of `other` to `set`.
pub fn unite(set: &mut Value, other: &Value) {
    let (Value::Object(set), Value::Object(other)) = (set, other) else { return };
    for (name, fields) in other {
        unite(set.entry(name).or_insert_with(|| json!({})), fields);
    }
}

/// A digest of `value` that does not depend on the order of members, or on 1 against 1.0.
pub fn digest(value: &Value) -> [u8; 32] {
    fn feed(hash: &mut Sha256, value: &Value) {
        match value {
            Value::Object(members) => {
                let mut members: Vec<_> = members.iter().collect();
                members.sort_by_key(|(name, _)| *name);
                hash.update("{");
                for (name, member) in members {
                    hash.update(format!("{}:{name}", name.len()));
                    feed(hash, member);
                }
                hash.update("}");
            }
            Value::Array(items) => {
                hash.update("[");
                items.iter().for_each(|item| feed(hash, item));
                hash.update("]");
            }
            Value::String(text) => hash.update(format!("{}\"{text}", text.len())),
            Value::Number(number) if number.is_f64() => {
                hash.update(format!("{},", number.as_f64().unwrap_or(0.0)))
            }
            other => hash.update(format!("{other},")),
        }
    }
    let mut hash = Sha256::new();
    feed(&mut hash, value);
    hash.finalize().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn service() -> (Value, Value, Value) {
        let wanted = json!({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": "a", "labels": {"app": "a"}},
            "spec": {"ports": [{"port": 80}, {"port": 443}], "selector": {"app": "a"}},
        });
        let port = json!({".": {}, "f:port": {}});
        let owned = json!({
            "f:metadata": {"f:labels": {"f:app": {}}},
            "f:spec": {"f:selector": {}, "f:ports": {
                r#"k:{"port":443,"protocol":"TCP"}"#: port, r#"k:{"port":80,"protocol":"TCP"}"#: port,
            }},
        });
        let live = json!({
            "metadata": {"name": "a", "labels": {"app": "a", "theirs": "b"}},
            "spec": {"clusterIP": "10.0.0.1", "selector": {"app": "a"}, "ports": [
                {"port": 80, "protocol": "TCP"}, {"port": 22, "protocol": "TCP"}, {"port": 443, "protocol": "TCP"},
            ]},
        });
        (wanted, owned, live)
    }

    #[test]
    fn defaults_and_other_writers_fields_are_no_reason_to_write() {
        let (wanted, owned, live) = service();
        assert!(is_applied(&wanted, &owned, &live));
    }

    #[test]
    fn each_kind_of_change_is_a_reason_to_write() {
        let (wanted, owned, live) = service();
        for change in [
            json!({"metadata": {"labels": {"app": "b"}}}),
            json!({"metadata": {"labels": {"theirs": "b"}}}),
            json!({"metadata": {"labels": null}}),
            json!({"spec": {"selector": {"more": "x"}}}),
            json!({"spec": {"ports": [{"port": 80}]}}),
            json!({"spec": {"ports": [{"port": 443}, {"port": 80}]}}),
            json!({"spec": {"ports": [{"port": 80, "name": "http"}, {"port": 443}]}}),
            json!({"spec": {"ports": [{"port": 80, "protocol": "UDP"}, {"port": 443}]}}),
            json!({"spec": {"ports": []}}),
        ] {
            let mut changed = wanted.clone();
            json_patch::merge(&mut changed, &change);
            assert!(!is_applied(&changed, &owned, &live), "{change}");
        }
    }

    #[test]
    fn what_the_server_leaves_out_counts_as_applied() {
        let wanted = json!({"spec": {"paused": false, "volumes": [], "resources": {}, "ratio": 1.0}});
        let owned = json!({"f:spec": {"f:paused": {}, "f:resources": {}, "f:ratio": {}}});
        assert!(is_applied(&wanted, &owned, &json!({"spec": {"resources": {}, "ratio": 1}})));
        assert!(!is_applied(
            &wanted,
            &owned,
            &json!({"spec": {"resources": {}, "ratio": 1, "paused": true}})
        ));
    }

    #[test]
    fn extract_gives_the_owned_part_with_its_keys() {
        let (_, owned, live) = service();
        let ports = json!([{"port": 80, "protocol": "TCP"}, {"port": 443, "protocol": "TCP"}]);
        let part =
            json!({"metadata": {"labels": {"app": "a"}}, "spec": {"selector": {"app": "a"}, "ports": ports}});
        assert_eq!(extract(&live, &owned), part);
    }

    #[test]
    fn large_integers_are_never_compared_as_floats() {
        assert!(!same(&json!(9007199254740993u64), &json!(9007199254740992u64)));
        assert!(!same(&json!(9007199254740993u64), &json!(9007199254740992.0)));
    }

    /// Recreate children carry this digest, so a change to it would recreate every one of them.
    #[test]
    fn the_digest_never_changes() {
        let value = json!({"b": [1, 2.5, true, "x"], "a": {}});
        assert_eq!(digest(&value), <[u8; 32]>::from(Sha256::digest("{1:a{}1:b[1,2.5,true,1\"x]}")));
        assert_eq!(digest(&json!(1.0)), digest(&json!(1)));
    }
}
