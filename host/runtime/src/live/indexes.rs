//! The field indexes of a controller in direct mode.
//!
//! Only the plugin can compute an object's values, so a list by an index also gives each object whose values
//! are not known yet. The plugin then reports those, and they hold for that version of the object.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tholepin_model::object::{IndexMatch, Kind, Object};

/// Past these limits nothing more is remembered, so lists are slower and still right.
const MAX_INDEXES: usize = 64;
const MAX_VALUES: usize = 256;

#[derive(Default)]
struct Index {
    /// By the address of a cached object, which its weak pointer keeps from being used again.
    hashes: HashMap<usize, (Weak<Object>, Box<[u64]>)>,
    /// The number of entries at which those of replaced objects are next dropped.
    sweep_at: usize,
}

#[derive(Default)]
pub(super) struct Indexes {
    /// By the hash of the kind and the index's name.
    all: Mutex<HashMap<u64, Index>>,
    hasher: RandomState,
}

impl Indexes {
    pub fn note(&self, name: &str, object: &Arc<Object>, values: &[String]) {
        let (id, mut all) = (self.hasher.hash_one((object.kind(), name)), self.all.lock());
        if values.len() > MAX_VALUES || (all.len() >= MAX_INDEXES && !all.contains_key(&id)) {
            return;
        }
        let index = all.entry(id).or_default();
        if index.hashes.len() >= index.sweep_at {
            index.hashes.retain(|_, (object, _)| object.strong_count() > 0);
            index.sweep_at = 2 * index.hashes.len() + 64;
        }
        let hashes = values.iter().map(|value| self.hasher.hash_one(value)).collect();
        index.hashes.insert(Arc::as_ptr(object).addr(), (Arc::downgrade(object), hashes));
    }

    /// Drops those of `objects` that are known not to have the value.
    pub fn narrow(
        &self,
        kind: &Kind,
        IndexMatch { name, value }: &IndexMatch,
        objects: &mut Vec<Arc<Object>>,
    ) {
        let (wanted, all) = (self.hasher.hash_one(value), self.all.lock());
        let Some(index) = all.get(&self.hasher.hash_one((kind, name))) else { return };
        objects.retain(|object| {
            index.hashes.get(&Arc::as_ptr(object).addr()).is_none_or(|(_, hashes)| hashes.contains(&wanted))
        });
    }
}
