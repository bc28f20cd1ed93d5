//! Compares two states of a cluster, and describes the differences in the plugin author's terms.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde_json::Value;
use tholepin_model::difference::{self, Difference};
use tholepin_model::names;
use tholepin_model::object::{Key, Kind, Object};
use tholepin_model::secrets::{Mask, Secrets};

use crate::preview::{line, masked_differences};

pub(super) type Id = (Kind, Key);
/// The objects of a cluster at one moment.
pub(super) type Picture = BTreeMap<Id, Arc<Object>>;

/// Fields that record an object's history. They are not compared as part of its state.
const HISTORY: [&str; 5] =
    [".uid", ".creationTimestamp", ".deletionTimestamp", ".lastTransitionTime", ".observedGeneration"];

/// One way in which a later picture differs.
pub(super) struct Departure {
    pub id: Id,
    pub how: How,
}

pub(super) enum How {
    Appeared,
    Vanished,
    Field(Difference),
}

impl fmt::Display for Departure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, key) = &self.id;
        match &self.how {
            How::Appeared => write!(f, "{kind} {key}: (none) -> exists"),
            How::Vanished => write!(f, "{kind} {key}: exists -> (none)"),
            How::Field(field) => write!(f, "{kind} {key}: {}", line(field)),
        }
    }
}

impl Departure {
    pub fn field(&self) -> Option<&Difference> {
        match &self.how {
            How::Field(field) => Some(field),
            _ => None,
        }
    }

    /// Only the order of a list differs, since any other difference is told by its items.
    fn is_reordering(&self) -> bool {
        let is_list = |value: &Option<Value>| value.as_ref().is_some_and(Value::is_array);
        self.field().is_some_and(|field| is_list(&field.before) && is_list(&field.after))
    }

    /// The likely cause, if this difference appears in every reconcile.
    pub fn advice(&self) -> Option<&'static str> {
        let after = self.field()?.after.as_ref()?;
        let text = after.as_str().map_or_else(|| after.to_string(), str::to_owned);
        let now = jiff::Timestamp::now().as_second() as f64;
        let is_now =
            |number: f64| [1.0, 1e3, 1e6, 1e9].iter().any(|unit| (number / unit - now).abs() < 3600.0);
        Some(if self.is_reordering() {
            "an unordered list: sort it"
        } else if text.parse::<jiff::civil::DateTime>().is_ok()
            || text.parse::<jiff::Timestamp>().is_ok()
            || text.parse().is_ok_and(is_now)
        {
            "a timestamp: set it only when something else changes"
        } else {
            "a random value or a counter: keep the value that the object has"
        })
    }
}

/// Replaces each text in `value` for which `other` has another.
pub(super) fn respell(value: &mut Value, other: &impl Fn(&str) -> Option<String>) {
    match value {
        Value::String(text) => {
            if let Some(other) = other(text) {
                *text = other;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| respell(item, other)),
        Value::Object(members) => members.values_mut().for_each(|member| respell(member, other)),
        _ => {}
    }
}

fn tree(object: &Object) -> Value {
    object.value().unwrap_or_default()
}

fn mask_for(pictures: [&Picture; 2]) -> Mask {
    let secrets = Secrets::default();
    secrets.note_objects(pictures.into_iter().flat_map(Picture::values));
    secrets.mask()
}

fn departures(before: &Picture, after: &Picture, renamed: &BTreeMap<Id, Id>) -> Vec<Departure> {
    let (mask, mut found) = (mask_for([before, after]), Vec::new());
    let old_names = |text: &str| {
        let restore = |text: String, (old, new): (&Id, &Id)| text.replace(&*new.1.name, &old.1.name);
        Some(renamed.iter().fold(text.to_owned(), restore))
    };
    for (id, old) in before {
        let Some(new) = after.get(renamed.get(id).unwrap_or(id)) else {
            found.push(Departure { id: id.clone(), how: How::Vanished });
            continue;
        };
        if new.resource_version() != old.resource_version() {
            let mut new = tree(new);
            respell(&mut new, &old_names);
            let fields = masked_differences(&tree(old), &new, &mask);
            found
                .extend(fields.into_iter().map(|field| Departure { id: id.clone(), how: How::Field(field) }));
        }
    }
    let is_new = |id: &&Id| !before.contains_key(*id) && !renamed.values().any(|new| new == *id);
    found.extend(after.keys().filter(is_new).map(|id| Departure { id: id.clone(), how: How::Appeared }));
    found
}

/// All that has changed from one moment to the next.
pub(super) fn changes(before: &Picture, after: &Picture) -> Vec<Departure> {
    departures(before, after, &BTreeMap::new())
}

/// For each object that only `before` has, the most alike of its kind that only `after` has.
pub(super) fn successors(before: &Picture, after: &Picture) -> BTreeMap<Id, Id> {
    let mut new: Vec<&Id> = after.keys().filter(|id| !before.contains_key(id)).collect();
    let mut pairs = BTreeMap::new();
    for (id, old) in before.iter().filter(|(id, _)| !after.contains_key(id)) {
        let alike = new.iter().filter(|(kind, key)| *kind == id.0 && key.namespace == id.1.namespace);
        let distance = |other: &&&Id| difference::between(&tree(old), &tree(&after[**other])).len();
        if let Some(&nearest) = alike.min_by_key(distance) {
            new.retain(|other| *other != nearest);
            pairs.insert(id.clone(), nearest.clone());
        }
    }
    pairs
}

/// The differences between two final states, ignoring generated names and history.
pub(super) fn between_ends(before: &Picture, after: &Picture) -> Vec<Departure> {
    let renamed = successors(before, after);
    let is_history = |field: &Difference| {
        HISTORY.iter().any(|end| field.path.ends_with(end)) || field.path.contains(names::HASH_ANNOTATION)
    };
    let mut found = departures(before, after, &renamed);
    // A list that is sorted by name has another order under other names.
    found.retain(|it| !it.field().is_some_and(is_history) && (renamed.is_empty() || !it.is_reordering()));
    found
}
