//! One reader's share of an informer. A cache that is not ready gives the reason, never an absence.

use std::sync::{Arc, Weak};
use std::time::Duration;

use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Object, Query};
use tokio::sync::{oneshot, watch};

use super::expectation::{Expectation, Trace, has_reached};
use super::readers::{Listener, Shape, Topic};
use super::state::{Availability, Informer, Running, State};
use crate::store::Store;
use crate::subscriptions::Interest;

/// How long a write's event may take before the store is listed again.
const PATIENCE: Duration = Duration::from_secs(30);

/// A wait can also end with no event for its object, as after a bookmark.
const RECHECK: Duration = Duration::from_secs(1);

/// One reader's share of an informer.
pub struct Watch {
    pub(super) running: Arc<Running>,
    pub(super) id: u64,
    pub(super) shape: Shape,
}

impl Watch {
    fn informer(&self) -> &Informer {
        &self.running.informer
    }

    /// Tells `listener` of the changes of `topic` from now on, for as long as it lives.
    pub fn listen(&self, listener: Weak<dyn Listener>, topic: Topic<'_>) {
        self.informer().readers.lock().listen(self.id, listener, topic);
    }

    /// From now on, the listener hears of a change to what `interest` covers, with `reader` named in it.
    pub fn subscribe(&self, interest: &Interest, reader: &Key) -> Result<(), String> {
        self.informer().subscriptions.lock().add(interest, (self.id, reader.clone()))
    }

    /// Undoes [`Watch::subscribe`].
    pub fn unsubscribe(&self, interest: &Interest, reader: &Key) {
        self.informer().subscriptions.lock().remove(interest, (self.id, reader.clone()));
    }

    /// The switch for whether this reader's needs widen the informer.
    pub fn admission(&self) -> Admission {
        Admission { informer: self.running.informer.clone(), id: self.id }
    }

    /// The namespace that it covers, or none for all.
    pub fn namespace(&self) -> Option<&str> {
        self.informer().namespace.as_deref()
    }

    fn availability_in(&self, state: &State) -> Availability {
        let filled = state.listed.as_ref().is_some_and(|listed| listed.shape.covers(&self.shape));
        match (&state.trouble, &state.resource) {
            (Some(Availability::Missing), _) => Availability::Missing,
            (_, Some(resource)) if self.shape.cache == Cache::None => Availability::Ready(resource.clone()),
            (Some(trouble), _) => trouble.clone(),
            (None, Some(resource)) if filled => Availability::Ready(resource.clone()),
            (None, _) => Availability::Syncing,
        }
    }

    /// Whether this reader's needs are met.
    pub fn availability(&self) -> Availability {
        self.availability_in(&self.informer().state.read())
    }

    /// A receiver that ticks whenever [`Watch::availability`] may have changed.
    pub fn news(&self) -> watch::Receiver<()> {
        self.informer().news.subscribe()
    }

    fn read<T>(&self, read: impl FnOnce(&Store) -> T) -> Result<T, Availability> {
        let state = self.informer().state.read();
        match self.availability_in(&state) {
            Availability::Ready(_) => Ok(read(&state.store)),
            other => Err(other),
        }
    }

    /// One object, which may lie outside this reader's selector. A store that is not ready gives
    /// the reason, never an absence.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<Object>>, Availability> {
        self.read(|store| store.get(key).cloned())
    }

    /// The objects that match `query`.
    pub fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, Availability> {
        if self.read(|store| store.lacks_index_for(query))? {
            self.informer().state.write().store.index_for(query);
        }
        self.read(|store| store.list(query))
    }

    /// Whether the store shows `expectation`, or something later.
    pub fn shows(&self, expectation: &Expectation) -> bool {
        let state = self.informer().state.read();
        let stored = state.store.get(&expectation.key);
        state.trouble == Some(Availability::Missing)
            || state.listed.as_ref().is_some_and(|listed| listed.began > expectation.at)
            || match &expectation.trace {
                Trace::Version(version) => has_reached(&state.position, version)
                    .unwrap_or_else(|| stored.is_some_and(|object| object.resource_version() == &**version)),
                Trace::Deleted(uid) => {
                    stored.is_none_or(|object| object.uid() != &**uid || object.is_deleting())
                }
                Trace::Released(uid) => stored.is_none_or(|object| {
                    object.uid() != &**uid || (object.is_deleting() && object.finalizers().count() == 0)
                }),
            }
    }

    /// Returns once the store shows `expectation`. If its event is long overdue, a new list settles it.
    pub async fn wait_for(&self, expectation: &Expectation) {
        let informer = self.informer();
        while !self.shows(expectation) {
            let (sender, changed) = oneshot::channel();
            informer.waiters.lock().entry(expectation.key.clone()).or_default().push(sender);
            if !self.shows(expectation) {
                let _ = tokio::time::timeout(RECHECK, changed).await;
            } else {
                drop(changed);
            }
            informer.forget_waiters(&expectation.key);
            if expectation.at.elapsed() > PATIENCE && !self.shows(expectation) {
                informer.relist_after(expectation.at);
            }
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.informer().readers.lock().remove(self.id);
        self.informer().reconsider.notify_one();
    }
}

/// Decides whether one reader's needs widen the shared informer.
pub struct Admission {
    informer: Arc<Informer>,
    id: u64,
}

impl Admission {
    /// If this is a change, the reader's listener hears of it.
    pub fn set(&self, admitted: bool) {
        let mut readers = self.informer.readers.lock();
        if !readers.admit(self.id, admitted) {
            return;
        }
        let listener = readers.listener(self.id);
        drop(readers);
        self.informer.reconsider.notify_one();
        listener.inspect(|listener| listener.availability_changed());
    }
}
