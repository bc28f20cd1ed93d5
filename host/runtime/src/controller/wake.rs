//! The informer event handlers. A change enqueues the object's own key, its parent's key, and the keys of
//! the objects whose reconciles read it.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use tholepin_cluster::{Change, Listener, Topic};
use tholepin_model::direct::RoutedChange;
use tholepin_model::inputs::{ControllerConfig, State};
use tholepin_model::manifest::{Access, Cache, Parents};
use tholepin_model::object::{Key, Kind, Object, Owner};
use tholepin_model::plan::StatusSchema;

use super::context::Controller;
use super::cutoff;
use crate::live::{Source, Users};
use crate::queue::{Cause, Lane};

/// A change that wakes more keys than this sends them to the backlog.
const WIDE: usize = 32;

/// Listens to one source for one controller.
pub(super) struct Waker {
    /// Weak, since the controller's view keeps the wakers of the sources that it opens on demand.
    controller: Weak<Controller>,
    access: Access,
}

impl Waker {
    fn on(source: &Source, controller: &Weak<Controller>, config: &ControllerConfig) -> Arc<Waker> {
        let waker = Arc::new(Waker { controller: controller.clone(), access: source.access.clone() });
        let listener: Weak<Waker> = Arc::downgrade(&waker);
        let topic = match &source.access {
            access if access.reconciled => Topic::Everything,
            access if access.owned => Topic::ChildrenOf(config.kind()),
            access if config.controller.routes(&access.kind) => Topic::Everything,
            _ => Topic::Nothing,
        };
        source.watches.iter().for_each(|watch| watch.listen(listener.clone(), topic));
        waker
    }
}

/// Connects one controller to the sources that its view opens on demand.
struct OnDemandUsers {
    controller: Weak<Controller>,
    config: Arc<ControllerConfig>,
}

impl Users for OnDemandUsers {
    fn listen(&self, source: &Source) -> Arc<dyn Listener> {
        Waker::on(source, &self.controller, &self.config)
    }

    fn wake(&self, key: &Key) {
        if let Some(controller) = self.controller.upgrade().filter(|controller| *controller.enabled.borrow())
        {
            controller.state.queue.add(key, Lane::Backlog, Cause::Kind);
        }
    }
}

/// Registers an event handler of `controller` on every source. Dropping the result removes them.
pub(super) fn listen(controller: &Arc<Controller>) -> Vec<Arc<Waker>> {
    let (view, weak) = (&controller.view, Arc::downgrade(controller));
    view.attach(Arc::new(OnDemandUsers { controller: weak.clone(), config: view.config.clone() }));
    view.sources.iter().map(|source| Waker::on(source, &weak, &view.config)).collect()
}

impl Controller {
    /// Remembers that an object is being deleted with its dependents orphaned. The garbage collector
    /// removes the `orphan` finalizer at once, so this must happen even while the controller does not run.
    fn note_orphaning(&self, Change { new, last, .. }: Change<'_>) {
        match new {
            Some(new) if new.has_finalizer("orphan") && new.is_deleting() && self.is_held(new) => {
                self.state.orphaning.lock().insert(new.key().clone());
            }
            None => drop(self.state.orphaning.lock().remove(last.key())),
            Some(_) => {}
        }
    }

    fn parent_changed(&self, Change { old, new, last, .. }: Change<'_>) {
        let (config, key) = (&self.view.config, last.key());
        let declared = &config.controller;
        if !config.grants(config.kind(), key) {
            return;
        }
        let [was, is] = [old, new].map(|object| object.filter(|object| declared.parents.selects(object)));
        if was.is_some() && is.is_none() && declared.tombstones && !last.is_paused() {
            let max_bytes = self.plugin.spec.limits.memory.0 / 4;
            match new {
                None => self.state.add_tombstone(last, State::Gone, max_bytes),
                // With a finalizer, the object itself still asks for that call.
                Some(new) if !declared.finalizer => {
                    self.state.add_tombstone(new, State::Unselected, max_bytes)
                }
                Some(_) => {}
            }
        }
        if new.is_none() && !declared.is_direct() && !self.state.note_gone(key) {
            return;
        }
        let due = match (was, is) {
            (Some(old), Some(new)) => declared.parents.is_triggered(old, new),
            (None, None) => old.into_iter().chain(new).any(|object| self.is_held(object)),
            _ => true,
        };
        if due {
            self.state.queue.add(key, Lane::Fresh, Cause::Object);
        }
    }

    /// Leaves it to the plugin which keys a change of a kind under `watches` leads to.
    fn pass_on(&self, access: &Access, Change { old, new, last, .. }: Change<'_>) {
        let [was, is] = [old, new].map(|object| object.filter(|object| access.selector.matches(object)));
        if was.or(is).is_none() || !self.view.config.grants(&access.kind, last.key()) {
            return;
        }
        if access.reconciled && was.zip(is).is_some_and(|(old, new)| Parents::is_nudged(old, new)) {
            self.state.queue.add(last.key(), Lane::Fresh, Cause::Object);
        }
        let (old, object) = (was.cloned(), last.clone());
        self.state.changes.add(RoutedChange { old, object, is_deleted: is.is_none(), is_initial: false });
    }

    /// The key of the cached object that `child` names as its controller, if it is of our kind.
    fn parent_of(&self, child: &Object) -> Option<Key> {
        let ours =
            |owner: &Owner| Kind::new(&owner.api_version, &owner.kind).same_objects(self.view.config.kind());
        let owner = child.controller().filter(ours)?;
        let namespaced = self.view.sources[0].resource().ok()??.namespaced;
        let parent = self
            .view
            .parent(&Key::new(child.key().namespace().filter(|_| namespaced), &owner.name))
            .ok()??;
        (parent.uid() == owner.uid).then(|| parent.key().clone())
    }
}

impl Listener for Waker {
    fn changed(&self, change: Change<'_>) {
        let (Some(controller), access) = (self.controller.upgrade(), &self.access) else { return };
        if access.reconciled {
            controller.note_orphaning(change);
        }
        // A standby or a suspended plugin would only accumulate keys. It enqueues every object when it
        // starts.
        if !*controller.enabled.borrow() {
            return;
        }

        if controller.view.config.controller.routes(&access.kind) {
            return controller.pass_on(access, change);
        }
        if cutoff::is_idle_change(&controller, access, change) {
            controller.plugin.telemetry.metrics.calls_saved.inc();
            return;
        }
        if access.reconciled {
            controller.parent_changed(change);
        }
        if access.cache == Cache::None {
            return;
        }
        let selected =
            change.old.into_iter().chain(change.new).filter(|object| access.selector.matches(object));
        let parents = selected.filter(|_| access.owned).filter_map(|child| controller.parent_of(child));
        let woken: BTreeSet<Key> = parents.chain(change.readers.iter().cloned()).collect();
        let (changed, lane) =
            (change.last.key(), if woken.len() > WIDE { Lane::Backlog } else { Lane::Fresh });
        for key in &woken {
            let itself = access.reconciled && key == changed;
            let cause = if itself {
                Cause::Object
            } else {
                Cause::Related(access.kind.kind.clone(), changed.clone())
            };
            controller.state.queue.add(key, lane, cause);
        }
    }

    fn availability_changed(&self) {
        // A source that is opened on demand wakes the objects that use it, and no others.
        let Some(controller) = self.controller.upgrade().filter(|_| !self.access.by_pattern) else { return };
        if self.access.reconciled {
            *controller.status_schema.lock() = StatusSchema::ALL;
        }
        // Reading a kind that was not installed left no subscription, so every object is enqueued again.
        if controller.view.wait().is_none() {
            controller.enqueue_all(Cause::Kind);
        }
    }
}
