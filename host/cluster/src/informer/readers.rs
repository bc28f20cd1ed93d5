//! Those who share an informer: how much of the kind they need, and which of them hears of a change.
//! A change costs time in proportion to those it concerns, however many read the kind.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Kind, Object, Selector};

use crate::subscriptions::{Subscriptions, hash};

/// One object's change. With no `new`, it was deleted or has left the watch's selector.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// What the store held.
    pub old: Option<&'a Arc<Object>>,
    /// What it holds now. It never has another uid than `old`: that is two changes.
    pub new: Option<&'a Arc<Object>>,
    /// The last that is known of the object.
    pub last: &'a Arc<Object>,
    /// Those of the listener's subscribers whose reads cover the old state or the new.
    pub readers: &'a BTreeSet<Key>,
}

/// Hears of changes once the store shows them. It runs on the watch's task, so it must not wait.
pub trait Listener: Send + Sync {
    /// An object changed. It may lie outside the listener's own selector.
    fn changed(&self, change: Change<'_>);
    /// The kind came, went, changed its shape, can or cannot be read any more, or was listed again.
    fn availability_changed(&self);
}

/// The changes that a listener hears of, beside those that its subscriptions cover.
#[derive(Clone, Copy, Debug)]
pub enum Topic<'a> {
    /// Every one.
    Everything,
    /// Those of objects whose controller is of this kind.
    ChildrenOf(&'a Kind),
    /// No other.
    Nothing,
}

const EVERYTHING: u64 = 0;

fn children_of(api_version: &str, kind: &str) -> u64 {
    hash((api_version.split_once('/').map_or("", |(group, _)| group), kind))
}

/// How much of a kind is wanted.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Shape {
    pub cache: Cache,
    pub selector: Selector,
}

impl Shape {
    pub fn covers(&self, other: &Shape) -> bool {
        other.cache == Cache::None || (self.cache >= other.cache && self.selector.covers(&other.selector))
    }
}

struct Reader {
    shape: Shape,
    /// Whether its shape counts towards what the informer holds.
    admitted: bool,
    listener: Option<Weak<dyn Listener>>,
    topic: Option<u64>,
}

#[derive(Default)]
pub(super) struct Readers {
    all: HashMap<u64, Reader>,
    /// Each topic, with the id of a reader who hears it.
    topics: BTreeSet<(u64, u64)>,
}

impl Readers {
    pub fn join(&mut self, id: u64, shape: Shape, admitted: bool) {
        self.all.insert(id, Reader { shape, admitted, listener: None, topic: None });
    }

    /// Says whether this changed anything.
    pub fn admit(&mut self, id: u64, admitted: bool) -> bool {
        self.all
            .get_mut(&id)
            .is_some_and(|reader| std::mem::replace(&mut reader.admitted, admitted) != admitted)
    }

    pub fn listener(&self, id: u64) -> Option<Arc<dyn Listener>> {
        self.all.get(&id)?.listener.as_ref()?.upgrade()
    }

    pub fn listen(&mut self, id: u64, listener: Weak<dyn Listener>, topic: Topic<'_>) {
        let Some(admitted) = self.all.get(&id).map(|reader| reader.admitted) else { return };
        let Some(shape) = self.remove(id) else { return };
        let topic = match topic {
            Topic::Everything => Some(EVERYTHING),
            Topic::ChildrenOf(kind) => Some(children_of(&kind.api_version, &kind.kind)),
            Topic::Nothing => None,
        };
        self.topics.extend(topic.map(|topic| (topic, id)));
        self.all.insert(id, Reader { shape, admitted, listener: Some(listener), topic });
    }

    pub fn remove(&mut self, id: u64) -> Option<Shape> {
        let reader = self.all.remove(&id)?;
        if let Some(topic) = reader.topic {
            self.topics.remove(&(topic, id));
        }
        Some(reader.shape)
    }

    /// The least that covers them all, or none if no one wants objects.
    pub fn shape(&self) -> Option<Shape> {
        let admitted = self.all.values().filter(|reader| reader.admitted);
        let mut shapes = admitted.map(|reader| &reader.shape).filter(|s| s.cache != Cache::None);
        let first = shapes.next()?.clone();
        Some(shapes.fold(first, |a, b| Shape {
            cache: a.cache.max(b.cache),
            selector: a.selector.shared_with(&b.selector),
        }))
    }

    pub fn listeners(&self) -> Vec<Arc<dyn Listener>> {
        self.all.values().filter_map(|reader| reader.listener.as_ref()?.upgrade()).collect()
    }

    /// The listeners who hear of a change between these `states` of an object, each with those of its
    /// subscribers whose reads cover one of them.
    pub fn concerned<'a>(
        &self,
        states: impl Iterator<Item = &'a Arc<Object>>,
        subscriptions: &Mutex<Subscriptions>,
    ) -> Vec<(Arc<dyn Listener>, BTreeSet<Key>)> {
        let mut concerned: BTreeMap<u64, BTreeSet<Key>> =
            self.hearing(EVERYTHING).map(|id| (id, BTreeSet::new())).collect();
        for object in states {
            if let Some(owner) = object.controller() {
                for id in self.hearing(children_of(&owner.api_version, &owner.kind)) {
                    concerned.entry(id).or_default();
                }
            }
            subscriptions.lock().readers_of(object, |(id, key)| {
                let hears = self.all.get(id).is_some_and(|reader| reader.shape.selector.matches(object));
                if hears {
                    concerned.entry(*id).or_default().insert(key.clone());
                }
                hears
            });
        }
        let listening = |(id, keys)| Some((self.listener(id)?, keys));
        concerned.into_iter().filter_map(listening).collect()
    }

    fn hearing(&self, topic: u64) -> impl Iterator<Item = u64> {
        self.topics.range((topic, 0)..=(topic, u64::MAX)).map(|(_, id)| *id)
    }
}
