//! What the listeners, the workers and the reconciles of one controller share.

use std::collections::{BTreeSet, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tholepin_model::direct::RoutedChange;
use tholepin_model::failure::Failure;
use tholepin_model::finalizers;
use tholepin_model::inputs::State;
use tholepin_model::manifest::Verb;
use tholepin_model::object::{Key, Object, Query};
use tholepin_model::plan::StatusSchema;
use tokio::sync::watch;

use super::state::{ControllerState, Echo, ObjectState, Uid};
use super::trial::{Next, Side, Trial};
use crate::live::View;
use crate::plugin::LoadedPlugin;
use crate::queue::{Cause, Item, Lane, Timer};

/// One controller of a loaded plugin.
pub(super) struct Controller {
    pub plugin: Arc<LoadedPlugin>,
    pub view: Arc<View>,
    pub state: Arc<ControllerState>,
    pub status_schema: Mutex<StatusSchema>,
    /// Whether it may reconcile: its host leads, and it is not suspended.
    pub enabled: watch::Receiver<bool>,
    /// The canary that it is a part of, and on which side.
    pub canary: Mutex<Weak<CanarySlot>>,
    /// Set once a plan has had a status. Any change to an object's status may then need a write.
    pub plans_status: AtomicBool,
    /// Set from the start of a first pass until it asks for its turn.
    pub is_starting: AtomicBool,
    side: Side,
}

/// A new version's controller, while it has a share of the running version's objects.
pub(super) struct CanarySlot {
    pub new: Arc<Controller>,
    pub trial: Trial,
    /// Set once the new version has done harm. It then gets no more objects.
    pub harm: watch::Sender<Option<String>>,
}

impl Controller {
    pub fn new(
        plugin: &Arc<LoadedPlugin>,
        view: &Arc<View>,
        state: &Arc<ControllerState>,
        enabled: watch::Receiver<bool>,
        side: Side,
    ) -> Arc<Controller> {
        let (plugin, view, state) = (plugin.clone(), view.clone(), state.clone());
        let (status_schema, canary) = (Mutex::new(StatusSchema::ALL), Mutex::default());
        let plans_status = view.config.controller.failure_condition.is_some().into();
        Arc::new(Controller {
            plugin,
            view,
            state,
            status_schema,
            enabled,
            canary,
            plans_status,
            is_starting: false.into(),
            side,
        })
    }

    /// The canary that is under way.
    pub fn canary(&self) -> Option<Arc<CanarySlot>> {
        self.canary.lock().upgrade().filter(|canary| canary.harm.borrow().is_none())
    }

    /// The version that is to reconcile `key`: this one, or its canary.
    pub fn version_for(self: &Arc<Self>, key: &Key) -> Arc<Controller> {
        let takes_it = |canary: &Arc<CanarySlot>| matches!(canary.new.view.parent(key), Ok(Some(object)) if canary.trial.begin(&object) == Side::New);
        self.canary().filter(takes_it).map_or_else(|| self.clone(), |canary| canary.new.clone())
    }

    /// Tells the canary, if there is one, how a reconcile of `key` has ended.
    pub fn tell_canary(&self, key: &Key, failure: Option<&Failure>) {
        let Some(canary) = self.canary() else { return };
        match canary.trial.note(key, self.side, failure) {
            Next::AsUsual => {}
            Next::HandOver => self.state.queue.add(key, Lane::Fresh, Cause::Start),
            Next::Undo(Failure { reason, message, .. }) => {
                canary.harm.send_replace(Some(format!("{} {key}: {reason}: {message}", self.state.kind)));
            }
        }
    }

    /// The state in which `object`, which exists, is passed to the plugin. None if it is not passed.
    pub fn lifecycle_state(&self, object: &Object) -> Option<State> {
        let state = finalizers::lifecycle_state(&self.view.config, object);
        state.filter(|state| *state != State::Live || !self.state.cleans_up_only.load(Ordering::Relaxed))
    }

    /// Whether the object carries a finalizer of this plugin's.
    pub fn is_held(&self, object: &Object) -> bool {
        finalizers::is_held(&self.view.config, object)
    }

    /// Whether a later reconcile must know that the object at `key`, which is at rest, has had one. That
    /// matters before a create and for a tombstone, and so that a deleted object's subscriptions are ended.
    pub fn must_remember(&self, key: &Key) -> bool {
        let config = &self.view.config;
        let mut accesses = config.accesses.iter().chain(config.patterns.iter().map(|(_, access)| access));
        accesses.any(|access| access.owned || access.verbs.contains(&Verb::Apply))
            || config.controller.tombstones
            || self.view.has_interests(key)
    }

    /// The cached object at the key of `item`, if there is one. If it is not to be reconciled now, the error says
    /// when the key is due again.
    pub fn due_object(
        &self,
        item: &Item,
        object_state: &mut ObjectState,
    ) -> Result<Option<Arc<Object>>, Timer> {
        let object = match self.view.parent(&item.key) {
            Ok(Some(object)) => object,
            Ok(None) => return Ok(None),
            // No key is handed out again until the kind can be read.
            Err(_) => {
                item.causes
                    .iter()
                    .for_each(|cause| self.state.queue.add(&item.key, item.lane, cause.clone()));
                return Err(Timer::Keep);
            }
        };
        let is_echo = |version: &str| version == object.resource_version() && item.causes == [Cause::Object];
        match &object_state.echo {
            Some(Echo::InBackoff(version)) if is_echo(version) => return Err(Timer::Keep),
            Some(Echo::Idle(version)) if is_echo(version) => {
                object_state.echo = None;
                self.plugin.telemetry.metrics.calls_saved.inc();
                return Err(Timer::Keep);
            }
            _ => {}
        }
        if object.is_paused() {
            return Err(Timer::Clear);
        }
        if object_state.uid == Uid::of(&object)
            && let Some(delay) = object_state.breaker.delay(&object, &self.view.config.manager, &item.causes)
        {
            return Err(Timer::Set(delay));
        }
        Ok(Some(object))
    }

    /// Has the plugin route every object of the kinds under `watches`, as an informer's first list would.
    fn route_all(&self) {
        let config = &self.view.config;
        for source in self.view.sources.iter().filter(|source| config.controller.routes(&source.access.kind))
        {
            let query = Query { labels: source.access.selector.clone(), ..Query::default() };
            let objects = source.list(&query).into_iter().flatten();
            for object in objects.filter(|object| config.grants(&source.access.kind, object.key())) {
                self.state.changes.add(RoutedChange::initial(object));
            }
        }
    }

    /// Queues every object that concerns the controller, and every one that it still remembers.
    pub fn enqueue_all(&self, cause: Cause) {
        if !*self.enabled.borrow() {
            return;
        }
        self.is_starting.fetch_or(cause == Cause::Start, Ordering::Relaxed);
        let declared = &self.view.config.controller;
        self.route_all();
        // The plugin's own handlers then say which objects concern it.
        let is_routed = declared.routes(self.view.config.kind())
            || (declared.is_direct() && declared.parents.is_singleton());
        let selects = |object: &Object| !is_routed && declared.parents.selects(object);
        let parents = self
            .view
            .parents()
            .into_iter()
            .flatten()
            .filter(|parent| selects(parent) || self.is_held(parent));
        let keys: BTreeSet<Key> =
            parents.map(|parent| parent.key().clone()).chain(self.state.known_keys()).collect();
        keys.iter().for_each(|key| self.state.queue.add(key, Lane::Backlog, cause.clone()));
    }

    /// Drops all state for an object that was deleted, or that this controller has stopped handling.
    pub fn forget(&self, key: &Key, object_state: &mut ObjectState) -> Timer {
        *object_state = ObjectState {
            expectations: std::mem::take(&mut object_state.expectations),
            ..ObjectState::default()
        };
        self.view.replace_interests(key, HashSet::new());
        self.state.failures.lock().remove(key);
        self.state.orphaning.lock().remove(key);
        self.plugin.telemetry.conflicts.note(&self.plugin.name, &self.state.kind, key, None);
        Timer::Clear
    }
}
