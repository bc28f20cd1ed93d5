//! A write that a cache must show before the next reconcile, so that a plugin reads its own writes.

use std::time::Instant;

use tholepin_model::object::{Key, Kind, Object};

#[derive(Clone, Debug)]
pub(super) enum Trace {
    /// The object reached this resource version.
    Version(Box<str>),
    /// The object with this uid is terminating or gone. The server tells no version for that.
    Deleted(Box<str>),
    /// The object with this uid has no finalizer or is gone, which likewise has no version.
    Released(Box<str>),
}

/// A change that has happened on the server, and that a store is yet to show.
#[derive(Clone, Debug)]
pub struct Expectation {
    /// The object's kind.
    pub kind: Kind,
    /// Its namespace and name.
    pub key: Key,
    pub(super) trace: Trace,
    pub(super) at: Instant,
}

impl Expectation {
    fn new(object: &Object, trace: Trace) -> Self {
        Expectation { kind: object.kind(), key: object.key().clone(), trace, at: Instant::now() }
    }

    /// The server has just shown the object so.
    pub fn stored(object: &Object) -> Self {
        match object.is_deleting() && object.finalizers().next().is_none() {
            true => Expectation::new(object, Trace::Released(object.uid().into())),
            false => Expectation::new(object, Trace::Version(object.resource_version().into())),
        }
    }

    /// The server has just deleted the object, or found it gone.
    pub fn deleted(object: &Object) -> Self {
        Expectation::new(object, Trace::Deleted(object.uid().into()))
    }
}

/// Whether `position` is at or past `version`. Aggregated servers' versions need not be numbers.
pub(super) fn has_reached(position: &str, version: &str) -> Option<bool> {
    Some(position.parse::<u128>().ok()? >= version.parse().ok()?)
}
