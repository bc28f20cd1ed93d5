//! A controller that reconciles one object at a time, and only when it is told to. It is for
//! `tholepin test --converge`, which must know the cluster's state between any two reconciles.

use std::sync::Arc;
use std::time::Duration;

use tholepin_model::inputs::LastFailure;
use tholepin_model::object::Key;
use tokio::sync::watch;

use super::{Loop, Work};
use crate::host::Host;
use crate::live::View;
use crate::plugin::Version;
use crate::queue::{Cause, Item, Lane};

/// The daemon's reconcile, without its queue. A new one remembers nothing, like a restarted host.
pub struct Stepper(Loop);

impl Stepper {
    /// One for the controller that `view` belongs to.
    pub fn new(host: &Host, version: &Arc<Version>, view: &Arc<View>) -> Stepper {
        let work = Work::new(&version.name, view.setup.kind(), &host.metrics);
        Stepper(Loop::start(version, view, &work, watch::channel(false).1, &host.tasks))
    }

    /// Reconciles `key` from the caches as they are. Gives its failure, if it failed.
    pub async fn step(&self, key: &Key) -> Option<LastFailure> {
        let controller = &self.0.controller;
        let item =
            Item { key: key.clone(), causes: vec![Cause::Timer], lane: Lane::Fresh, waited: Duration::ZERO };
        let mut memory = controller.work.recall(key);
        controller.reconcile(&item, &mut memory).await;
        memory.written.clear();
        // A loop is to be shown, not slowed.
        memory.breaker = Default::default();
        controller.work.remember(key, memory);
        controller.work.failures.lock().get(key).cloned()
    }
}
