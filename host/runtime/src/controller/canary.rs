//! Runs a new version on a share of the objects. It has no loops of its own: the running version's loops hand it
//! those keys, so no object is reconciled by both at once.

use std::sync::Arc;

use tholepin_model::object::Object;
use tokio::sync::watch;

use super::context::{CanarySlot, Controller};
use super::trial::{self, Side, Trial};
use super::wake::{self, Waker};
use crate::plugin::PreparedPlugin;
use crate::queue::{Cause, Lane};

struct Pair {
    old: Arc<Controller>,
    slot: Arc<CanarySlot>,
    _listeners: Vec<Arc<Waker>>,
}

impl Pair {
    /// The objects of the new version's share that concern either version.
    fn share(&self) -> Vec<Arc<Object>> {
        let mut objects = concerns(&self.old, &self.slot.new);
        objects.retain(|object| self.slot.trial.covers(object));
        objects
    }

    fn enqueue(&self, object: &Object) {
        self.old.state.queue.add(object.key(), Lane::Backlog, Cause::Start);
    }
}

fn concerns(old: &Controller, new: &Controller) -> Vec<Arc<Object>> {
    let mut objects = new.view.parents().unwrap_or_default();
    objects.retain(|it| {
        [old, new].iter().any(|side| side.view.config.controller.parents.selects(it)) || old.is_held(it)
    });
    objects
}

/// A new version that has its share. When this is dropped, the running version takes the share back.
pub struct Canary {
    pairs: Vec<Pair>,
    harm: watch::Sender<Option<String>>,
}

impl Canary {
    /// Gives `new` `percent` of the objects of each of `running` whose kind it also reconciles.
    pub(super) fn start(running: Vec<Arc<Controller>>, new: &PreparedPlugin, percent: u8) -> Canary {
        let harm = watch::Sender::new(None);
        let pair = |old: Arc<Controller>| {
            let view = new.views.of(old.view.config.kind())?;
            let new = Controller::new(&new.plugin, &view, &old.state, old.enabled.clone(), Side::New);
            let objects = concerns(&old, &new);
            let trial =
                Trial::new(trial::highest_rank(percent, objects.iter().map(|object| trial::rank(object))));
            let _listeners = wake::listen(&new);
            let slot = Arc::new(CanarySlot { new, trial, harm: harm.clone() });
            let pair = Pair { old, slot, _listeners };
            let (share, state) = (pair.share(), &pair.old.state);
            for object in &share {
                let is_at_rest = *pair.old.enabled.borrow() && state.queue.is_at_rest(object.key());
                pair.slot
                    .trial
                    .expect(object, is_at_rest && !state.failures.lock().contains_key(object.key()));
            }
            for controller in [&pair.old, &pair.slot.new] {
                *controller.canary.lock() = Arc::downgrade(&pair.slot);
            }
            share.iter().for_each(|object| pair.enqueue(object));
            Some(pair)
        };
        Canary { pairs: running.into_iter().filter_map(pair).collect(), harm }
    }

    /// How many objects the new version has.
    pub fn objects(&self) -> usize {
        self.pairs.iter().map(|pair| pair.share().len()).sum()
    }

    /// Returns once the new version has failed where the running one does not, with the object and the failure.
    pub async fn harm(&self) -> String {
        let mut harm = self.harm.subscribe();
        harm.wait_for(Option::is_some).await.ok().and_then(|harm| harm.clone()).unwrap_or_default()
    }

    /// Whether it has been tried on its whole share, and has done no harm.
    pub fn has_passed(&self) -> bool {
        let is_complete = |Pair { slot, .. }: &Pair| {
            slot.trial.is_complete(|key| !matches!(slot.new.view.parent(key), Ok(None)))
        };
        self.pairs.iter().all(is_complete) && self.harm.borrow().is_none()
    }
}

impl Drop for Canary {
    fn drop(&mut self) {
        for pair in &self.pairs {
            let mut current = pair.old.canary.lock();
            // A later canary may have taken its place already.
            if current.as_ptr() == Arc::as_ptr(&pair.slot) {
                *current = Default::default();
            }
            drop(current);
            pair.share().iter().for_each(|object| pair.enqueue(object));
        }
    }
}
