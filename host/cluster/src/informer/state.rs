//! One informer's shared state: its store, its readers and whether it can be read.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::{Mutex, RwLock};
use tholepin_model::object::{Key, Kind, Object, Resource};
use tokio::sync::{Notify, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use super::readers::{Change, Readers, Shape};
use crate::store::Store;
use crate::subscriptions::Subscriptions;
use crate::turns::Turns;

/// Whether a kind can be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Availability {
    /// It can.
    Ready(Arc<Resource>),
    /// Its first list is under way.
    Syncing,
    /// The server does not serve it.
    Missing,
    /// The API server has not answered for it for a while, for this reason. That may pass by itself.
    Unreachable(String),
    /// It cannot until someone acts, for this reason.
    Stalled(String),
}

/// What the last whole list was.
#[derive(Clone)]
pub(super) struct Listed {
    pub shape: Shape,
    pub began: Instant,
}

#[derive(Default)]
pub(super) struct State {
    pub store: Store,
    pub resource: Option<Arc<Resource>>,
    pub listed: Option<Listed>,
    /// Why the store is not to be trusted, or cannot be filled.
    pub trouble: Option<Availability>,
    /// Only a new list can make the store trusted again.
    pub must_list: bool,
    /// The resource version up to which every change is in the store.
    pub position: String,
}

pub(super) struct Informer {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub max_bytes: usize,
    /// Shared with all of the host's informers.
    pub list_turns: Turns,
    pub readers: Mutex<Readers>,
    /// Shared with the kind's informers in other namespaces.
    pub subscriptions: Arc<Mutex<Subscriptions>>,
    pub state: RwLock<State>,
    /// Only a list that began after this will do.
    pub stale_before: Mutex<Option<Instant>>,
    /// Tells the task that the readers or `stale_before` have changed.
    pub reconsider: Notify,
    /// Ticks whenever availability may have changed.
    pub news: watch::Sender<()>,
    /// Those who wait for an object's next change.
    pub waiters: Mutex<HashMap<Key, Vec<oneshot::Sender<()>>>>,
}

pub(super) struct Running {
    pub informer: Arc<Informer>,
    pub _task: AbortOnDropHandle<()>,
}

impl Informer {
    /// Tells of `new`, and first of the end of `old` if that was another object of the same name.
    pub(super) fn tell_stored(&self, old: Option<&Arc<Object>>, new: &Arc<Object>) {
        let replaced = old.filter(|old| old.uid() != new.uid());
        if let Some(gone) = replaced {
            self.tell(old, None, gone);
        }
        self.tell(old.filter(|_| replaced.is_none()), Some(new), new);
    }

    pub(super) fn tell(&self, old: Option<&Arc<Object>>, new: Option<&Arc<Object>>, last: &Arc<Object>) {
        let concerned = self.readers.lock().concerned(old.into_iter().chain(new), &self.subscriptions);
        for (listener, readers) in &concerned {
            listener.changed(Change { old, new, last, readers });
        }
    }

    /// Drops the entries of those who no longer wait for `key`.
    pub(super) fn forget_waiters(&self, key: &Key) {
        let mut waiters = self.waiters.lock();
        if let Some(senders) = waiters.get_mut(key) {
            senders.retain(|sender| !sender.is_closed());
            if senders.is_empty() {
                waiters.remove(key);
            }
        }
    }

    pub(super) fn relist_after(&self, moment: Instant) {
        let mut stale_before = self.stale_before.lock();
        *stale_before = (*stale_before).max(Some(moment));
        self.reconsider.notify_one();
    }
}
