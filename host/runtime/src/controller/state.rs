//! A controller's workqueue and its state for each object. Both survive a reload of the plugin.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::Mutex;
use tholepin_cluster::Expectation;
use tholepin_model::inputs::{ControllerConfig, FailedWrite, LastFailure, NoopFingerprints, State};
use tholepin_model::object::{Key, Kind, Object, Reference};

use super::breaker::Breaker;
use super::changes::Changes;
use crate::apply::{EventLog, UnconfirmedWrite};
use crate::metrics::{ControllerMetrics, Metrics};
use crate::own_metrics::Gauges;
use crate::queue::Queue;

/// The most tombstones that wait under one name.
const MAX_TOMBSTONES: usize = 16;

/// A hash of an object's uid, which tells it from earlier objects of its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Uid(u64);

impl Uid {
    pub fn of(object: &Object) -> Option<Uid> {
        Some(Uid(BuildHasherDefault::<DefaultHasher>::default().hash_one(object.uid())))
    }
}

/// The resourceVersion that our own write gave an object, if the watch event for it needs no reconcile.
pub(super) enum Echo {
    /// It would cut a backoff short.
    InBackoff(Box<str>),
    /// The plugin would be given the same inputs again.
    Idle(Box<str>),
}

/// What is remembered of one object between its reconciles.
#[derive(Default)]
pub(super) struct ObjectState {
    /// The object that the other fields describe. None while there is no object.
    pub uid: Option<Uid>,
    /// Whether the plugin has been called about it.
    pub called: bool,
    /// Failures or retries in a row.
    pub attempts: u32,
    /// Conflicts in a row.
    pub conflicts: u32,
    pub echo: Option<Echo>,
    /// The fingerprint of the last status that needed no write.
    pub settled_status: Option<NonZeroU64>,
    /// Whether its children's marks have been checked since the plugin was loaded.
    pub marks_checked: bool,
    /// Whether its last reconcile came too early for a watch that it had started.
    pub awaits_watch: bool,
    /// Whether its last reconcile met a conflict with another plugin.
    pub in_conflict: bool,
    /// Fingerprints of refused applies for which no repair was found.
    pub unrepairable: Vec<u64>,
    pub previous: Option<Arc<Object>>,
    pub failed_writes: Box<[FailedWrite]>,
    pub gauges: Option<Box<Gauges>>,
    pub noop_fingerprints: NoopFingerprints,
    pub unsettled: Vec<Reference>,
    pub unconfirmed: Vec<UnconfirmedWrite>,
    pub events: EventLog,
    pub breaker: Breaker,
    /// What the caches must show before the next reconcile, even of another object of this name.
    pub expectations: Vec<Expectation>,
}

/// An [`ObjectState`] between reconciles. Most objects are at rest, and then need a fraction of its memory.
enum Remembered {
    AtRest { uid: Uid, called: bool, marks_checked: bool, settled_status: Option<NonZeroU64> },
    Whole(Box<ObjectState>),
}

impl Remembered {
    fn new(mut state: Box<ObjectState>) -> Remembered {
        // Every field is named, so that a new one cannot be forgotten here.
        match &*state {
            ObjectState {
                uid: Some(uid),
                called,
                marks_checked,
                settled_status,
                attempts: 0,
                conflicts: 0,
                echo: None,
                awaits_watch: false,
                in_conflict: false,
                previous: None,
                gauges: None,
                unrepairable,
                failed_writes,
                noop_fingerprints,
                unsettled,
                unconfirmed,
                events,
                breaker,
                expectations,
            } if unrepairable.is_empty()
                && failed_writes.is_empty()
                && noop_fingerprints.is_empty()
                && unsettled.is_empty()
                && unconfirmed.is_empty()
                && events.is_empty()
                && breaker.is_idle()
                && expectations.is_empty() =>
            {
                Remembered::AtRest {
                    uid: *uid,
                    called: *called,
                    marks_checked: *marks_checked,
                    settled_status: *settled_status,
                }
            }
            _ => {
                state.expectations.shrink_to_fit();
                Remembered::Whole(state)
            }
        }
    }

    fn whole(self) -> Box<ObjectState> {
        match self {
            Remembered::AtRest { uid, called, marks_checked, settled_status } => Box::new(ObjectState {
                uid: Some(uid),
                called,
                marks_checked,
                settled_status,
                ..ObjectState::default()
            }),
            Remembered::Whole(state) => state,
        }
    }
}

/// The last state of an object that is gone, or no longer selected.
#[derive(Clone)]
pub(super) struct Tombstone {
    pub object: Arc<Object>,
    pub state: State,
}

/// One controller's workqueue and per-object state.
pub struct ControllerState {
    /// The kind that it reconciles.
    pub kind: Kind,
    /// The keys that are due.
    pub queue: Arc<Queue>,
    /// Its plugin is being deleted, so live objects are left as they are.
    pub cleans_up_only: AtomicBool,
    pub(super) metrics: Arc<ControllerMetrics>,
    /// In direct mode, the changes that wait for the plugin's `route`.
    pub(super) changes: Changes,
    objects: Mutex<HashMap<Key, Remembered>>,
    tombstones: Mutex<HashMap<Key, VecDeque<Tombstone>>>,
    /// Objects that were seen being deleted with their dependents orphaned. The garbage collector removes
    /// the `orphan` finalizer at once, often before the object is reconciled.
    pub(super) orphaning: Mutex<HashSet<Key>>,
    /// Why each object's last reconcile failed.
    pub(super) failures: Mutex<BTreeMap<Key, LastFailure>>,
    /// With a single worker, the earlier writes that the caches must show before any reconcile starts.
    shared_writes: Mutex<Vec<Expectation>>,
}

impl ControllerState {
    /// An empty state for the controller `config`.
    pub fn new(config: &ControllerConfig, metrics: &Metrics) -> Arc<ControllerState> {
        let (plugin, kind, queue) = (&config.plugin, config.kind(), Arc::new(Queue::default()));
        // A pattern can match kinds of one name in several groups.
        let name =
            if config.controller.parents.pattern().is_some() { kind.with_group() } else { kind.to_string() };
        Arc::new(ControllerState {
            kind: kind.clone(),
            metrics: metrics.controller(format!("{plugin}/{name}"), queue.clone()),
            queue,
            cleans_up_only: AtomicBool::new(false),
            changes: Changes::default(),
            objects: Mutex::default(),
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
        self.objects.lock().keys().cloned().collect()
    }

    pub(super) fn recall(&self, key: &Key) -> Box<ObjectState> {
        self.objects.lock().remove(key).map(Remembered::whole).unwrap_or_default()
    }

    /// Keeps `object_state`. For an object at rest, it does so only if that `is_needed`.
    pub(super) fn remember(
        &self,
        key: &Key,
        object_state: Box<ObjectState>,
        is_needed: impl FnOnce() -> bool,
    ) {
        if object_state.uid.is_some() || !object_state.expectations.is_empty() {
            let remembered = Remembered::new(object_state);
            if matches!(remembered, Remembered::Whole(_)) || is_needed() {
                self.objects.lock().insert(key.clone(), remembered);
            }
        }
    }

    pub(super) fn share_writes(&self, expectations: Vec<Expectation>) {
        self.shared_writes.lock().extend(expectations);
    }

    pub(super) fn writes_of_all(&self) -> Vec<Expectation> {
        std::mem::take(&mut self.shared_writes.lock())
    }

    /// Keeps a tombstone, unless those that wait would then take more than `max_bytes`.
    pub(super) fn add_tombstone(&self, object: &Arc<Object>, state: State, max_bytes: u64) {
        let mut all = self.tombstones.lock();
        let waiting = || all.get(object.key()).into_iter().flatten();
        // During a reload, the old and the new version both get the same watch event.
        if waiting().any(|old| old.object.uid() == object.uid() && old.state == state) {
            return;
        }
        let bytes = &self.metrics.tombstone_bytes;
        if waiting().count() >= MAX_TOMBSTONES || bytes.get() as u64 + object.size() as u64 > max_bytes {
            self.metrics.tombstones_dropped.inc();
            return;
        }
        bytes.inc_by(object.size() as i64);
        all.entry(object.key().clone()).or_default().push_back(Tombstone { object: object.clone(), state });
    }

    /// Notes that the object at `key` was deleted. Returns false if no work is left for it, so that a
    /// plugin which has fallen behind keeps no state for objects that were created and deleted meanwhile.
    pub(super) fn note_gone(&self, key: &Key) -> bool {
        if self.tombstones.lock().contains_key(key) {
            return true;
        }
        let mut objects = self.objects.lock();
        match objects.get_mut(key) {
            Some(Remembered::Whole(known)) => known.previous = None,
            Some(Remembered::AtRest { .. }) => {}
            None => return !self.queue.cancel(key),
        }
        true
    }

    pub(super) fn first_tombstone(&self, key: &Key) -> Option<Tombstone> {
        self.tombstones.lock().get(key)?.front().cloned()
    }

    pub(super) fn drop_first_tombstone(&self, key: &Key) {
        let mut all = self.tombstones.lock();
        let Some(waiting) = all.get_mut(key) else { return };
        if let Some(Tombstone { object, .. }) = waiting.pop_front() {
            self.metrics.tombstone_bytes.dec_by(object.size() as i64);
        }
        if waiting.is_empty() {
            all.remove(key);
        }
    }
}
