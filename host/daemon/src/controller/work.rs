//! What a controller has to do and what it remembers of each object. It outlives reloads.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tholepin_cluster::Written;
use tholepin_model::inputs::{Answers, LastFailure, State};
use tholepin_model::object::{Key, Kind, Object, Reference};

use super::breaker::Breaker;
use crate::apply::{Doubt, EventLog};
use crate::queue::Queue;
use crate::telemetry::{ControllerMetrics, Metrics};

/// The most tombstones that wait under one name.
const MAX_TOMBSTONES: usize = 16;

/// What is remembered of one object between its reconciles.
#[derive(Default)]
pub(super) struct Memory {
    /// The object that the rest is about. Empty while there is none.
    pub uid: Box<str>,
    /// Whether the plugin has been called about it.
    pub called: bool,
    /// Failures or retries in a row.
    pub attempts: u32,
    /// Conflicts in a row.
    pub conflicts: u32,
    /// The version that our own write left when the last reconcile did not succeed. Its event must
    /// not cut the backoff short.
    pub echo: Option<Box<str>>,
    pub previous: Option<Arc<Object>>,
    pub answers: Answers,
    pub unsettled: Vec<Reference>,
    pub doubts: Vec<Doubt>,
    pub events: EventLog,
    pub breaker: Breaker,
    /// What the caches must show before the next reconcile, even of another object of this name.
    pub written: Vec<Written>,
}

/// The last state of an object that is gone, or no longer selected.
#[derive(Clone)]
pub(super) struct Tombstone {
    pub object: Arc<Object>,
    pub state: State,
}

/// One controller's queue and memory.
pub struct Work {
    /// The kind that it reconciles.
    pub kind: Kind,
    /// The keys that are due.
    pub queue: Arc<Queue>,
    pub(super) metrics: Arc<ControllerMetrics>,
    memories: Mutex<HashMap<Key, Box<Memory>>>,
    tombstones: Mutex<HashMap<Key, VecDeque<Tombstone>>>,
    /// Objects that were seen being deleted with their dependents orphaned. The garbage collector
    /// takes that mark off at once, often before the object's turn.
    pub(super) orphaning: Mutex<HashSet<Key>>,
    /// Why each object's last reconcile failed.
    pub(super) failures: Mutex<BTreeMap<Key, LastFailure>>,
    /// With one worker, what every reconcile must see.
    shared_writes: Mutex<Vec<Written>>,
}

impl Work {
    /// Nothing to do yet, for the controller of `kind` in `plugin`.
    pub fn new(plugin: &str, kind: &Kind, metrics: &Metrics) -> Arc<Work> {
        let queue = Arc::new(Queue::default());
        Arc::new(Work {
            kind: kind.clone(),
            metrics: metrics.controller(format!("{plugin}/{kind}"), queue.clone()),
            queue,
            memories: Mutex::default(),
            tombstones: Mutex::default(),
            orphaning: Mutex::default(),
            failures: Mutex::default(),
            shared_writes: Mutex::default(),
        })
    }

    /// How many objects are failing, and the first `most` of them.
    pub fn failing(&self, most: usize) -> (usize, Vec<(Key, LastFailure)>) {
        let failures = self.failures.lock();
        (
            failures.len(),
            failures.iter().take(most).map(|(key, failure)| (key.clone(), failure.clone())).collect(),
        )
    }

    /// The keys that anything is remembered of.
    pub(super) fn known_keys(&self) -> Vec<Key> {
        self.memories.lock().keys().cloned().collect()
    }

    pub(super) fn recall(&self, key: &Key) -> Box<Memory> {
        self.memories.lock().remove(key).unwrap_or_default()
    }

    pub(super) fn remember(&self, key: &Key, mut memory: Box<Memory>) {
        if !memory.uid.is_empty() || !memory.written.is_empty() {
            memory.written.shrink_to_fit();
            self.memories.lock().insert(key.clone(), memory);
        }
    }

    pub(super) fn share_writes(&self, written: Vec<Written>) {
        self.shared_writes.lock().extend(written);
    }

    pub(super) fn writes_of_all(&self) -> Vec<Written> {
        std::mem::take(&mut self.shared_writes.lock())
    }

    pub(super) fn bury(&self, object: &Arc<Object>, state: State) {
        let mut all = self.tombstones.lock();
        let waiting = all.entry(object.key().clone()).or_default();
        // Around a reload, both versions hear of a change.
        let known = waiting.iter().any(|old| old.object.uid() == object.uid() && old.state == state);
        if !known && waiting.len() < MAX_TOMBSTONES {
            waiting.push_back(Tombstone { object: object.clone(), state });
        }
    }

    pub(super) fn first_tombstone(&self, key: &Key) -> Option<Tombstone> {
        self.tombstones.lock().get(key)?.front().cloned()
    }

    pub(super) fn drop_first_tombstone(&self, key: &Key) {
        let mut all = self.tombstones.lock();
        if all.get_mut(key).is_some_and(|waiting| waiting.pop_front().is_none() || waiting.is_empty()) {
            all.remove(key);
        }
    }
}
