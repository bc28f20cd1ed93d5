//! Repairs a server-side apply that the API server refuses as invalid.
//!
//! An apply merges the wanted object with what others have set. That cannot empty a map, switch a
//! union or replace a list entry whose key was edited. A [`Repair`] holds the merged object and knows
//! which parts of it are not in the plan, so that dry runs can find the fewest that have to go.
//! It needs no schema: `managedFields` shows which lists have keys and which values are atomic.

use std::collections::BTreeSet;
use std::fmt::Write as _;

use serde_json::{Map, Value, json};

use crate::fields;

/// One step into an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// A member of a map.
    Name(String),
    /// An entry of a list.
    Index(usize),
}

/// Places in the merged object. None lies below another.
pub type Paths = BTreeSet<Vec<Step>>;

/// The object that an apply would make, and its parts that the plan does not have.
pub struct Repair {
    live: Value,
    merged: Value,
    unplanned: Paths,
}

/// The field sets at one place: what our last apply set there, and what everyone else did.
#[derive(Clone, Copy)]
struct Owners<'a> {
    ours: &'a Value,
    theirs: &'a Value,
}

impl<'a> Owners<'a> {
    fn below(self, element: &str) -> Self {
        Owners { ours: &self.ours[element], theirs: &self.theirs[element] }
    }

    fn elements(self) -> impl Iterator<Item = &'a String> {
        [self.ours, self.theirs].into_iter().filter_map(Value::as_object).flat_map(Map::keys)
    }

    fn is_only_ours(self) -> bool {
        !self.ours.is_null() && self.theirs.is_null()
    }

    /// Someone owns it, and only as a whole.
    fn is_atomic(self) -> bool {
        !(self.ours.is_null() && self.theirs.is_null()) && self.elements().next().is_none()
    }
}

impl Repair {
    /// For an apply of `wanted` by `manager` to `live`, which has its `managedFields`. `subresource` is
    /// empty or `status`.
    pub fn new(live: Value, wanted: &Value, manager: &str, subresource: &str) -> Repair {
        let (mut ours, mut theirs) = (json!({}), json!({}));
        for entry in live["metadata"]["managedFields"].as_array().into_iter().flatten() {
            let is_ours = entry["manager"] == manager
                && entry["operation"] == "Apply"
                && entry["subresource"].as_str().unwrap_or_default() == subresource;
            fields::unite(if is_ours { &mut ours } else { &mut theirs }, &entry["fieldsV1"]);
        }
        // The server's own metadata is in no field set, and must not look as if only we had set it.
        fields::unite(&mut theirs, &json!({"f:metadata": {".": {}}}));
        let mut unplanned = Paths::new();
        let merged =
            merge(&live, wanted, Owners { ours: &ours, theirs: &theirs }, &mut Vec::new(), &mut unplanned);
        // Others' metadata says who owns the object and who must clean up after it, so it always stays.
        unplanned.retain(|path| {
            let top = names(path).next().unwrap_or_default();
            !["apiVersion", "kind", "metadata"].contains(&top)
                && (top == "status") == (subresource == "status")
        });
        Repair { live, merged, unplanned }
    }

    /// The JSON patch that makes the live object the merged one, less `removed`.
    pub fn patch(&self, removed: &Paths) -> Value {
        let mut object = self.merged.clone();
        // Backwards, so that no removal moves an entry that is still to go.
        for (last, parent) in removed.iter().rev().filter_map(|path| path.split_last()) {
            match (object.pointer_mut(&pointer(parent)), last) {
                (Some(Value::Object(members)), Step::Name(name)) => drop(members.remove(name)),
                (Some(Value::Array(items)), Step::Index(index)) => drop(items.remove(*index)),
                _ => {}
            }
        }
        let names: BTreeSet<&String> =
            [&self.live, &object].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
        let operation = |name: &String| {
            let path = pointer(&[Step::Name(name.clone())]);
            match object.get(name) {
                Some(value) => json!({"op": "add", "path": path, "value": value}),
                None => json!({"op": "remove", "path": path}),
            }
        };
        names.into_iter().filter(|name| self.live.get(name) != object.get(name)).map(operation).collect()
    }

    /// The unplanned parts at, above or below one of the `refused` fields, such as `spec.ports[1].name`,
    /// with that many steps taken off the end of each. Positions in lists are not compared.
    pub fn near(&self, refused: &BTreeSet<String>, widened: usize) -> Paths {
        let is_near = |path: &&Vec<Step>| {
            refused.iter().any(|field| {
                let steps = steps_of(field);
                names(path)
                    .zip(&steps[..steps.len().saturating_sub(widened)])
                    .all(|(name, step)| name == *step)
            })
        };
        self.unplanned.iter().filter(is_near).cloned().collect()
    }

    /// The members of the map at `path`. An entry of a list stays or goes as a whole, so it has none.
    pub fn members(&self, path: &[Step]) -> Paths {
        let map = self.merged.pointer(&pointer(path)).filter(|_| matches!(path.last(), Some(Step::Name(_))));
        let names = map.and_then(Value::as_object).into_iter().flat_map(Map::keys);
        names.map(|name| [path, &[Step::Name(name.clone())]].concat()).collect()
    }
}

/// A path as the API server writes one.
pub fn describe(path: &[Step]) -> String {
    let mut text = String::new();
    for step in path {
        let _ = match step {
            Step::Name(name) => write!(text, "{}{name}", if text.is_empty() { "" } else { "." }),
            Step::Index(index) => write!(text, "[{index}]"),
        };
    }
    text
}

/// The names in a field of a refusal. A rule about the whole object has none.
fn steps_of(field: &str) -> Vec<&str> {
    let is_name = |step: &&str| !["", "<nil>"].contains(step) && step.parse::<usize>().is_err();
    field.split(['.', '[', ']']).filter(is_name).collect()
}

fn names(path: &[Step]) -> impl Iterator<Item = &str> {
    path.iter().filter_map(|step| if let Step::Name(name) = step { Some(name.as_str()) } else { None })
}

fn pointer(path: &[Step]) -> String {
    let step = |step: &Step| match step {
        Step::Name(name) => format!("/{}", name.replace('~', "~0").replace('/', "~1")),
        Step::Index(index) => format!("/{index}"),
    };
    path.iter().map(step).collect()
}

fn merge(live: &Value, wanted: &Value, owners: Owners, path: &mut Vec<Step>, unplanned: &mut Paths) -> Value {
    match (live, wanted) {
        _ if owners.is_atomic() => wanted.clone(),
        (Value::Object(live), Value::Object(wanted)) => {
            let mut merged = wanted.clone();
            for (name, value) in live {
                let owners = owners.below(&format!("f:{name}"));
                path.push(Step::Name(name.clone()));
                let member = match wanted.get(name) {
                    Some(wanted) => Some(merge(value, wanted, owners, path, unplanned)),
                    None => without_ours(value, owners).inspect(|_| drop(unplanned.replace(path.clone()))),
                };
                merged.extend(member.map(|member| (name.clone(), member)));
                path.pop();
            }
            Value::Object(merged)
        }
        (Value::Array(live), Value::Array(wanted)) if owners.elements().any(|element| element != ".") => {
            merge_list(live, wanted, owners, path, unplanned)
        }
        _ => wanted.clone(),
    }
}

/// What is left of `value`, which the plan no longer has, once the fields that only we set are gone.
fn without_ours(value: &Value, owners: Owners) -> Option<Value> {
    match value {
        _ if owners.is_only_ours() => None,
        Value::Object(members) => {
            let left = |(name, member): (&String, &Value)| {
                Some((name.clone(), without_ours(member, owners.below(&format!("f:{name}")))?))
            };
            Some(members.iter().filter_map(left).collect())
        }
        Value::Array(items) if owners.elements().any(|element| element != ".") => {
            Some(merge_list(items, &[], owners, &mut Vec::new(), &mut Paths::new()))
        }
        _ => Some(value.clone()),
    }
}

/// A live entry of a list, with the element that names it in a field set.
struct ListEntry<'a> {
    value: &'a Value,
    /// Its keys, or for a list of plain values its value.
    identity: Value,
    owners: Owners<'a>,
}

impl ListEntry<'_> {
    /// What an apply that no longer has the entry leaves of it, because someone else has a share in it.
    fn without_ours(&self) -> Value {
        let mut left = without_ours(self.value, self.owners).unwrap_or_default();
        json_patch::merge(&mut left, &self.identity);
        left
    }

    /// A wanted entry may leave a key to its default. Only our own earlier entry is taken to be meant then.
    fn is_meant_by(&self, wanted: &Value) -> bool {
        match self.identity.as_object() {
            Some(keys) => keys.iter().all(|(name, key)| {
                wanted.get(name).map_or(!self.owners.ours.is_null(), |given| fields::same(given, key))
            }),
            None => fields::same(self.value, wanted),
        }
    }
}

fn merge_list(
    live: &[Value],
    wanted: &[Value],
    owners: Owners,
    path: &mut Vec<Step>,
    unplanned: &mut Paths,
) -> Value {
    let elements: Vec<(Value, &String)> = owners
        .elements()
        .filter_map(|element| Some((serde_json::from_str(element.get(2..)?).ok()?, element)))
        .collect();
    let key_names: BTreeSet<&String> =
        elements.iter().filter_map(|(keys, _)| keys.as_object()).flat_map(Map::keys).collect();
    let entries: Vec<ListEntry> = live
        .iter()
        .map(|value| {
            let keys = key_names.iter().filter_map(|name| Some(((*name).clone(), value.get(name)?.clone())));
            let identity = if key_names.is_empty() { value.clone() } else { keys.collect() };
            let element = elements.iter().find(|(known, _)| fields::same(known, &identity));
            ListEntry { value, identity, owners: owners.below(element.map_or("", |(_, element)| element)) }
        })
        .collect();

    let mut is_meant = vec![false; entries.len()];
    let pairs: Vec<(&Value, Option<&ListEntry>)> = wanted
        .iter()
        .map(|wanted| {
            let index =
                (0..entries.len()).find(|index| !is_meant[*index] && entries[*index].is_meant_by(wanted));
            index.into_iter().for_each(|index| is_meant[index] = true);
            (wanted, index.map(|index| &entries[index]))
        })
        .collect();

    // Others' entries keep their places, and the wanted ones take the remaining places in their own order.
    let (mut pairs, mut merged) = (pairs.into_iter(), Vec::new());
    let places = entries.iter().zip(is_meant).map(|(entry, is_meant)| Some(entry).filter(|_| !is_meant));
    for other in places.chain(std::iter::repeat_n(None, wanted.len())) {
        path.push(Step::Index(merged.len()));
        match other {
            Some(entry) if entry.owners.is_only_ours() => {}
            Some(entry) => {
                unplanned.insert(path.clone());
                merged.push(entry.without_ours());
            }
            None => merged.extend(pairs.next().map(|(wanted, entry)| {
                let Some(entry) = entry else { return wanted.clone() };
                // Without its keys, so that one which the plan leaves out gets its default again.
                let mut live = entry.value.clone();
                live.as_object_mut()
                    .into_iter()
                    .for_each(|live| live.retain(|name, _| !key_names.contains(name)));
                merge(&live, wanted, entry.owners, path, unplanned)
            })),
        }
        path.pop();
    }
    merged.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn repair(spec: Value, ours: Value, theirs: Value, wanted: Value) -> Repair {
        let entry = |manager, operation, set| json!({"manager": manager, "operation": operation, "fieldsV1": {"f:spec": set}});
        let entries = [entry("us", "Apply", ours), entry("kubectl", "Update", theirs)];
        let live = json!({"metadata": {"managedFields": entries, "finalizers": ["theirs"]}, "spec": spec});
        Repair::new(live, &json!({"metadata": {}, "spec": wanted}), "us", "")
    }

    fn near(repair: &Repair, field: &str, widened: usize) -> Vec<String> {
        repair.near(&BTreeSet::from([field.to_owned()]), widened).iter().map(|path| describe(path)).collect()
    }

    #[test]
    fn a_map_that_the_plan_empties_is_empty_and_others_fields_stay() {
        let live = json!({"map": {"a": "x"}, "other": 1});
        let repair = repair(live, json!({"f:map": {"f:a": {}}}), json!({"f:other": {}}), json!({"map": {}}));
        let expected = json!([{"op": "add", "path": "/spec", "value": {"map": {}, "other": 1}}]);
        assert_eq!(repair.patch(&Paths::new()), expected);
    }

    #[test]
    fn a_shared_entry_that_the_plan_drops_loses_our_fields_and_keeps_its_keys() {
        let live = json!({"ports": [{"name": "web", "port": 81, "note": "theirs"}]});
        let set = |fields| json!({"f:ports": {r#"k:{"port":81}"#: fields}});
        let (ours, theirs) = (set(json!({".": {}, "f:name": {}, "f:port": {}})), set(json!({"f:note": {}})));
        for wanted in [json!({"ports": []}), json!({})] {
            let patch = repair(live.clone(), ours.clone(), theirs.clone(), wanted).patch(&Paths::new());
            assert_eq!(patch[0]["value"], json!({"ports": [{"port": 81, "note": "theirs"}]}));
        }
    }

    #[test]
    fn an_entry_whose_key_was_edited_is_near_the_refusal_and_metadata_never_is() {
        let live = json!({"ports": [{"name": "web", "port": 81}], "type": "ClusterIP"});
        let theirs = json!({"f:ports": {r#"k:{"port":81}"#: {".": {}, "f:name": {}, "f:port": {}}}});
        let wanted = json!({"ports": [{"name": "web", "port": 80}]});
        let repair = repair(live, json!({}), theirs, wanted);

        assert_eq!(near(&repair, "spec.ports[1].name", 0), ["spec.ports[0]"]);
        assert_eq!(near(&repair, "spec.ports[1].name", 3), ["spec.ports[0]", "spec.type"]);
        let patch = repair.patch(&repair.near(&BTreeSet::from(["spec.ports".to_owned()]), 0));
        assert_eq!(patch[0]["value"], json!({"ports": [{"name": "web", "port": 80}], "type": "ClusterIP"}));
    }
}
