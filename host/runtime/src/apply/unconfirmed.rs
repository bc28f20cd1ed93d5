//! Writes that got no clear answer, and so may or may not have been stored. Until the caches show such a
//! write, a clean-up could miss the object that it created. Each later reconcile therefore first asks the
//! API server whether the write has happened.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tholepin_model::object::{Key, Object, Resource};
use tholepin_model::plan::Write;

/// The API server abandons a request after a minute, so a write that has not happened by then never will.
const LIFE: Duration = Duration::from_secs(65);

/// A write that may have happened, or may yet.
pub struct UnconfirmedWrite {
    pub(super) resource: Arc<Resource>,
    pub(super) key: Key,
    /// The object as it was before the write.
    pub(super) before: Option<Arc<Object>>,
    at: Instant,
}

impl UnconfirmedWrite {
    pub(super) fn new(write: &Write, before: Option<&Arc<Object>>) -> Self {
        let (resource, key) = (write.resource.clone(), write.key.clone());
        UnconfirmedWrite { resource, key, before: before.cloned(), at: Instant::now() }
    }

    /// Whether the write is too old for the API server to still store it.
    pub(super) fn is_over(&self) -> bool {
        self.at.elapsed() > LIFE
    }

    /// Whether both are about one object.
    pub fn is_about_the_same(&self, other: &UnconfirmedWrite) -> bool {
        self.key == other.key && self.resource.kind == other.resource.kind
    }
}
