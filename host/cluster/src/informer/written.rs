//! Waits until a store shows a write, so that a plugin reads its own.

use std::time::{Duration, Instant};

use tholepin_model::object::{Key, Kind, Object};
use tokio::sync::oneshot;

use super::{Availability, Informer, Watch};

/// How long a write's event may take before the store is listed again.
const PATIENCE: Duration = Duration::from_secs(30);
/// A wait can also end with no event for its object, as after a bookmark.
const RECHECK: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
enum Trace {
    /// The object reached this resource version.
    Version(Box<str>),
    /// The object with this uid is terminating or gone. The server tells no version for that.
    Deleted(Box<str>),
    /// The object with this uid has no finalizer or is gone, which likewise has no version.
    Released(Box<str>),
}

/// A change that has happened on the server, and that a store is yet to show.
#[derive(Clone, Debug)]
pub struct Written {
    /// The object's kind.
    pub kind: Kind,
    /// Its namespace and name.
    pub key: Key,
    trace: Trace,
    at: Instant,
}

impl Written {
    fn new(object: &Object, trace: Trace) -> Self {
        Written { kind: object.kind(), key: object.key().clone(), trace, at: Instant::now() }
    }

    /// The server has just shown the object so.
    pub fn stored(object: &Object) -> Self {
        match object.is_deleting() && object.finalizers().next().is_none() {
            true => Written::new(object, Trace::Released(object.uid().into())),
            false => Written::new(object, Trace::Version(object.resource_version().into())),
        }
    }

    /// The server has just deleted the object, or found it gone.
    pub fn deleted(object: &Object) -> Self {
        Written::new(object, Trace::Deleted(object.uid().into()))
    }
}

/// Whether `position` is at or past `version`. Aggregated servers' versions need not be numbers.
pub(super) fn has_reached(position: &str, version: &str) -> Option<bool> {
    Some(position.parse::<u128>().ok()? >= version.parse().ok()?)
}

impl Informer {
    /// Drops the entries of those who no longer wait for `key`.
    fn forget_waiters(&self, key: &Key) {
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

impl Watch {
    /// Whether the store shows `written`, or something later.
    pub fn shows(&self, written: &Written) -> bool {
        let state = self.informer().state.read();
        let stored = state.store.get(&written.key);
        state.trouble == Some(Availability::Missing)
            || state.listed.as_ref().is_some_and(|listed| listed.began > written.at)
            || match &written.trace {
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

    /// Returns once the store shows `written`. If its event is long overdue, a new list settles it.
    pub async fn wait_for(&self, written: &Written) {
        let informer = self.informer();
        while !self.shows(written) {
            let (sender, changed) = oneshot::channel();
            informer.waiters.lock().entry(written.key.clone()).or_default().push(sender);
            if !self.shows(written) {
                let _ = tokio::time::timeout(RECHECK, changed).await;
            } else {
                drop(changed);
            }
            informer.forget_waiters(&written.key);
            if written.at.elapsed() > PATIENCE && !self.shows(written) {
                informer.relist_after(written.at);
            }
        }
    }
}
