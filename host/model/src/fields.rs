//! Reads `managedFields` sets, to tell without a schema whether an apply would change anything.
//!
//! An apply changes nothing when the desired fields are exactly the owned ones and their values match. An
//! unclear case counts as a change: a needless write costs only a request, but a skipped one leaves the
//! object wrong.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::object::{Json, Object, Outline};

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
    fn parse(name: &str) -> Option<Item> {
        match name.split_once(':')? {
            ("k", keys) => serde_json::from_str(keys).ok().map(Item::Keyed),
            ("v", value) => serde_json::from_str(value).ok().map(Item::Plain),
            _ => None,
        }
    }

    fn all(set: &Value) -> Option<Vec<(Item, &Value)>> {
        members(set).map(|(name, set)| Some((Item::parse(name)?, set))).collect()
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

    fn names_live(&self, item: Json) -> bool {
        match self {
            Item::Keyed(keys) => {
                keys.iter().all(|(name, key)| item.get(name).is_none_or(|live| reads_as(live, key)))
            }
            Item::Plain(value) => reads_as(item, value),
        }
    }
}

/// The items that a set names in one list, each with its own set.
struct Items<Set> {
    all: Vec<(Item, Set)>,
    /// For a long list, where the items with each digest of keys are. A search would take quadratic time.
    places: Option<HashMap<[u8; 32], Vec<usize>>>,
}

/// Up to this length, a search of a list is quicker than an index.
const SHORT_LIST: usize = 32;

impl<Set> Items<Set> {
    fn new(all: Vec<(Item, Set)>) -> Self {
        let alike = |(item, _): &(Item, Set)| match (item, &all[0].0) {
            (Item::Keyed(keys), Item::Keyed(first)) => keys.keys().eq(first.keys()),
            (item, first) => matches!((item, first), (Item::Plain(_), Item::Plain(_))),
        };
        let places = (all.len() > SHORT_LIST && all.iter().all(alike)).then(|| {
            let mut places = HashMap::<_, Vec<usize>>::new();
            for (index, (item, _)) in all.iter().enumerate() {
                let keys = match item {
                    Item::Keyed(keys) => digest(&keys.values().cloned().collect()),
                    Item::Plain(value) => digest(value),
                };
                places.entry(keys).or_default().push(index);
            }
            places
        });
        Items { all, places }
    }

    /// The places of the items that may name `live`, which is decoded only for a long list.
    fn places_for<'a>(&self, live: impl FnOnce() -> Option<Cow<'a, Value>>) -> impl Iterator<Item = usize> {
        let indexed = self.places.as_ref().and_then(|places| {
            let live = live()?;
            let keys = match &self.all[0].0 {
                Item::Keyed(keys) => {
                    digest(&keys.keys().map(|name| live.get(name).cloned()).collect::<Option<_>>()?)
                }
                Item::Plain(_) => digest(&live),
            };
            Some(places.get(&keys).map_or(&[][..], Vec::as_slice))
        });
        let searched = if indexed.is_some() { 0 } else { self.all.len() };
        indexed.unwrap_or_default().iter().copied().chain(0..searched)
    }
}

/// As [`same`], for a value that is still text.
fn reads_as(live: Json, wanted: &Value) -> bool {
    match wanted {
        Value::String(wanted) => live.as_str().is_some_and(|live| live == **wanted),
        _ => live.value().is_ok_and(|live| same(wanted, &live)),
    }
}

/// As [`members`], for a set that is still text.
fn recorded(set: Json<'_>) -> impl Iterator<Item = (Cow<'_, str>, Json<'_>)> {
    set.members().filter(|(name, _)| name != ".")
}

/// Whether an apply of `wanted` by `manager` would leave `object`, and what `manager` owns of it, as they are.
pub fn is_applied(wanted: &Value, object: &Object, manager: &str, subresource: &str) -> bool {
    is_applied_to(wanted, object.managers().applied(manager, subresource).unwrap_or("{}"), object.json())
}

/// As [`is_applied`], but a field outside `metadata` counts as applied while `manager` owns it, whatever
/// its value. A manager loses a field that another writer changes or removes.
pub fn is_applied_by_metadata(wanted: &Value, object: &Object, manager: &str) -> bool {
    let (Some(members), Some(metadata)) = (wanted.as_object(), object.json_at("metadata")) else {
        return false;
    };
    let rest: HashMap<_, _> = members.iter().filter(|(name, _)| *name != "metadata").collect();
    let Ok(rest) = serde_json::to_string(&rest) else { return false };
    let assumed = format!(r#"{{"metadata":{metadata},{}"#, &rest[1..]);
    is_applied_to(wanted, object.managers().applied(manager, "").unwrap_or("{}"), &assumed)
}

fn is_applied_to(wanted: &Value, owned: &str, live: &str) -> bool {
    let Value::Object(wanted) = wanted else { return false };
    let (owned, live) = (Outline::of(owned), Outline::of(live));
    let (owned, live) = (owned.root(), live.root());
    // A field set never includes the fields that identify the object.
    let metadata = wanted.get("metadata").and_then(Value::as_object).into_iter().flatten();
    let metadata = metadata.filter(|(name, _)| *name != "name" && *name != "namespace");
    let has_metadata = metadata.clone().next().is_some();
    let rest = wanted.iter().filter(|(name, _)| !matches!(name.as_str(), "apiVersion" | "kind" | "metadata"));
    let owned_rest = recorded(owned).filter(|(name, _)| name != "f:metadata");
    map_is_applied(rest, owned_rest, Some(live))
        && match owned.get("f:metadata") {
            Some(owned) => has_metadata && map_is_applied(metadata, recorded(owned), live.get("metadata")),
            None => !has_metadata,
        }
}

fn value_is_applied(wanted: &Value, owned: Json, live: Option<Json>) -> bool {
    let is_leaf = recorded(owned).next().is_none();
    let Some(live) = live.filter(|live| live.text() != "null") else { return is_leaf && is_zero(wanted) };
    match wanted {
        _ if is_leaf => reads_as(live, wanted),
        Value::Object(wanted) => map_is_applied(wanted.iter(), recorded(owned), Some(live)),
        Value::Array(wanted) => list_is_applied(wanted, owned, live),
        _ => false,
    }
}

fn by_name<'a>(members: impl Iterator<Item = (Cow<'a, str>, Json<'a>)>) -> Vec<(Cow<'a, str>, Json<'a>)> {
    let mut sorted = Vec::with_capacity(12);
    sorted.extend(members);
    sorted.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    sorted
}

fn map_is_applied<'a, 'b>(
    mut wanted: impl Iterator<Item = (&'a String, &'a Value)>,
    owned: impl Iterator<Item = (Cow<'b, str>, Json<'b>)>,
    live: Option<Json<'b>>,
) -> bool {
    let (owned, live) = (by_name(owned), by_name(live.into_iter().flat_map(Json::members)));
    let mut dropped = owned.len();
    let all_hold = wanted.all(|(name, value)| {
        let live = live.binary_search_by(|(known, _)| (**known).cmp(name)).ok().map(|index| live[index].1);
        match owned.binary_search_by(|(known, _)| known.strip_prefix("f:").cmp(&Some(name.as_str()))) {
            Ok(index) => {
                dropped -= 1;
                value_is_applied(value, owned[index].1, live)
            }
            Err(_) => {
                holds_only_empty_lists(value)
                    && live.is_none_or(|live| live.value().is_ok_and(|v| is_zero(&v)))
            }
        }
    });
    all_hold && dropped == 0
}

/// An empty keyed list is not recorded, nor is a map that holds nothing else.
fn holds_only_empty_lists(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => !members.is_empty() && members.values().all(holds_only_empty_lists),
        _ => false,
    }
}

fn list_is_applied(wanted: &[Value], owned: Json, live: Json) -> bool {
    let owned: Option<Vec<_>> = recorded(owned).map(|(name, set)| Some((Item::parse(&name)?, set))).collect();
    let Some(owned) = owned.filter(|owned| owned.len() == wanted.len()) else { return false };
    let (owned, mut used) = (Items::new(owned), vec![false; wanted.len()]);
    // Each wanted item must come after the one before it: order matters in `env` and the like.
    let mut rest = live.items();
    wanted.iter().all(|wanted| {
        rest.find_map(|live| {
            let index = owned.places_for(|| live.value().ok().map(Cow::Owned)).find(|&index| {
                let item = &owned.all[index].0;
                !used[index] && item.names(wanted) && item.names_live(live)
            })?;
            used[index] = true;
            Some((owned.all[index].1, live))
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

pub(crate) fn extract_value(live: &Value, owned: &Value) -> Value {
    match live {
        _ if members(owned).next().is_none() => live.clone(),
        Value::Array(items) => {
            let owned = Items::new(Item::all(owned).unwrap_or_default());
            let extract_item = |live: &Value| {
                let mut places = owned.places_for(|| Some(Cow::Borrowed(live)));
                let (item, owned) = &owned.all[places.find(|&index| owned.all[index].0.names(live))?];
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

    fn is_applied(wanted: &Value, owned: &Value, live: &Value) -> bool {
        is_applied_to(wanted, &owned.to_string(), &live.to_string())
    }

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

    #[test]
    fn a_long_keyed_list_is_judged_as_a_short_one() {
        for length in [3, 10 * SHORT_LIST] {
            let ports = |port: &dyn Fn(usize) -> Value| (0..length).map(port).collect::<Vec<_>>();
            let key = |n: usize| format!("k:{}", json!({"port": n, "protocol": "TCP"}));
            let owned =
                json!({"f:ports": Value::from_iter((0..length).map(|n| (key(n), json!({"f:port": {}}))))});
            let ours = ports(&|n| json!({"port": n, "protocol": "TCP"}));
            let live = json!({"ports": ([&[json!({"port": 1, "protocol": "UDP"})], &ours[..]].concat())});
            let mut wanted = ports(&|n| json!({"port": n as f64}));

            assert_eq!(extract(&live, &owned), json!({"ports": ours}));
            assert!(is_applied(&json!({"ports": wanted}), &owned, &live));
            wanted.swap(0, 1);
            assert!(!is_applied(&json!({"ports": wanted}), &owned, &live));
        }
    }
}
