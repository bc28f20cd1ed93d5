//! Writes whose fate is unknown. Until the caches show one, a reconcile could clean up without
//! seeing what it made, so each later reconcile first asks the API server whether it has happened.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tholepin_model::object::{Key, Object, Resource};
use tholepin_model::plan::Write;

/// The API server gives a request up after a minute, so a write that has not happened by then will not.
const LIFE: Duration = Duration::from_secs(65);

/// A write that may have happened, or may yet.
pub struct UnconfirmedWrite {
    pub(super) resource: Arc<Resource>,
    pub(super) key: Key,
    /// The object that it was to meet.
    pub(super) before: Option<Arc<Object>>,
    at: Instant,
}

impl UnconfirmedWrite {
    pub(super) fn new(write: &Write, before: Option<&Arc<Object>>) -> Self {
        let (resource, key) = (write.resource.clone(), write.key.clone());
        UnconfirmedWrite { resource, key, before: before.cloned(), at: Instant::now() }
    }

    /// Whether it can no longer land.
    pub(super) fn is_over(&self) -> bool {
        self.at.elapsed() > LIFE
    }

    /// Whether both are about one object.
    pub fn is_about_the_same(&self, other: &UnconfirmedWrite) -> bool {
        self.key == other.key && self.resource.kind == other.resource.kind
    }
}
