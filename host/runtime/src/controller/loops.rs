//! All the loops of one plugin: one for each of its views, as those come and go.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::canary::Canary;
use super::state::ControllerState;
use super::worker::{Loop, Tasks};
use crate::live::View;
use crate::metrics::Metrics;
use crate::plugin::{LoadedPlugin, PreparedPlugin};
use crate::shared::Runtime;

/// The states of one plugin's controllers, which outlive a reload.
#[derive(Default)]
pub struct ControllerStates {
    states: Mutex<Vec<Arc<ControllerState>>>,
    cleans_up_only: AtomicBool,
}

impl ControllerStates {
    /// The state for each kind that it reconciles.
    pub fn all(&self) -> Vec<Arc<ControllerState>> {
        self.states.lock().clone()
    }

    /// Sets whether live objects are left as they are, since the plugin is being deleted.
    pub fn set_cleans_up_only(&self, only: bool) {
        let states = self.states.lock();
        self.cleans_up_only.store(only, Ordering::Relaxed);
        states.iter().for_each(|state| state.cleans_up_only.store(only, Ordering::Relaxed));
    }

    /// Keeps one state for each of `views`, and gives them in that order.
    fn keep_for(&self, views: &[Arc<View>], metrics: &Metrics) -> Vec<Arc<ControllerState>> {
        let mut states = self.states.lock();
        let state_for = |view: &Arc<View>| {
            let known = states.iter().find(|state| state.kind.same_objects(view.config.kind()));
            let state = known.cloned().unwrap_or_else(|| ControllerState::new(&view.config, metrics));
            state.cleans_up_only.store(self.cleans_up_only.load(Ordering::Relaxed), Ordering::Relaxed);
            state
        };
        *states = views.iter().map(state_for).collect();
        states.clone()
    }
}

#[derive(Default)]
struct Running {
    loops: Vec<(Arc<View>, Loop)>,
    is_halted: bool,
}

struct Starter {
    tasks: Tasks,
    metrics: Arc<Metrics>,
    plugin: Arc<LoadedPlugin>,
    states: Arc<ControllerStates>,
    enabled: watch::Receiver<bool>,
    running: Arc<Mutex<Running>>,
}

impl Starter {
    /// Leaves one loop for each of `views`.
    fn follow(&self, views: &[Arc<View>]) {
        let Running { loops, is_halted: false } = &mut *self.running.lock() else { return };
        // An old loop handles watch events until its successor does, but takes no more keys.
        let ended: Vec<_> =
            loops.extract_if(.., |(old, _)| !views.iter().any(|view| Arc::ptr_eq(view, old))).collect();
        ended.iter().for_each(|(_, old)| old.halt());
        for (view, state) in views.iter().zip(self.states.keep_for(views, &self.metrics)) {
            if !loops.iter().any(|(running, _)| Arc::ptr_eq(view, running)) {
                loops.push((
                    view.clone(),
                    Loop::start(&self.tasks, &self.plugin, view, &state, self.enabled.clone()),
                ));
            }
        }
    }
}

/// One version of a plugin that runs. Dropping it stops it; reconciles in flight finish.
pub struct Loops {
    running: Arc<Mutex<Running>>,
    _follower: AbortOnDropHandle<()>,
}

impl Loops {
    /// Reconciles with `prepared` whenever `enabled` is true. Every object is reconciled once first.
    pub fn start(
        runtime: &Runtime,
        prepared: &PreparedPlugin,
        states: &Arc<ControllerStates>,
        enabled: watch::Receiver<bool>,
    ) -> Loops {
        let (plugin, running) = (prepared.plugin.clone(), Arc::<Mutex<Running>>::default());
        plugin.telemetry.metrics.own.declare(&plugin.own_metrics);
        let tasks = Tasks { tasks: runtime.tasks.clone(), stopping: runtime.stopping.clone() };
        let starter = Starter {
            tasks,
            metrics: runtime.metrics.clone(),
            plugin,
            states: states.clone(),
            enabled,
            running: running.clone(),
        };
        let mut current = prepared.views.subscribe();
        let views = current.borrow_and_update().views.clone();
        starter.follow(&views);
        let follow = async move {
            while current.changed().await.is_ok() {
                let views = current.borrow_and_update().views.clone();
                starter.follow(&views);
            }
        };
        Loops { running, _follower: AbortOnDropHandle::new(tokio::spawn(follow.in_current_span())) }
    }

    /// Gives `new` a share of the objects, for as long as the result is kept.
    pub fn start_canary(&self, new: &PreparedPlugin, percent: u8) -> Canary {
        let running =
            self.running.lock().loops.iter().map(|(_, running)| running.controller.clone()).collect();
        Canary::start(running, new, percent)
    }

    /// Stops taking keys from the queues. Changes are still enqueued until this is dropped.
    pub fn halt(&self) {
        let mut running = self.running.lock();
        running.is_halted = true;
        running.loops.iter().for_each(|(_, running)| running.halt());
    }
}

impl Drop for Loops {
    fn drop(&mut self) {
        *self.running.lock() = Running { loops: Vec::new(), is_halted: true };
    }
}
