//! Bounds how many modules are mapped at once, so that a thousand plugins which start together do not all hold
//! their code in memory.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::limits::MAPPED_MODULES;
use crate::linked::Linked;

/// One module's code, until it is dropped or has to make room.
#[derive(Default)]
pub(crate) struct Mapping(Mutex<Option<Linked>>);

impl Mapping {
    pub(crate) fn get(&self) -> Option<Linked> {
        self.0.lock().clone()
    }
}

/// The oldest is first. A module that is called all the time loses its place too, but only once in
/// [`MAPPED_MODULES`] mappings, and so no call has to take this lock.
#[derive(Default)]
pub(crate) struct Mappings(Mutex<VecDeque<Weak<Mapping>>>);

impl Mappings {
    pub(crate) fn add(&self, linked: Linked) -> Arc<Mapping> {
        let mapping = Arc::new(Mapping(Mutex::new(Some(linked))));
        let mut all = self.0.lock();
        all.retain(|mapping| mapping.strong_count() > 0);
        let oldest = (all.len() == MAPPED_MODULES).then(|| all.pop_front()?.upgrade()).flatten();
        all.push_back(Arc::downgrade(&mapping));
        drop(all);
        drop(oldest.and_then(|oldest| oldest.0.lock().take()));
        mapping
    }
}
