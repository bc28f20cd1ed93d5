//! A controller that reconciles one object at a time, and only when it is told to. It is for
//! `tholepin test --converge`, which must know the cluster's state between any two reconciles.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tholepin_model::inputs::LastFailure;
use tholepin_model::object::Key;
use tokio::sync::watch;

use super::context::Controller;
use super::reconcile::reconcile;
use super::state::ControllerState;
use super::trial::Side;
use crate::live::View;
use crate::plugin::LoadedPlugin;
use crate::queue::{Cause, Item, Lane};
use crate::shared::Runtime;

/// The daemon's reconcile, without its queue. A new one remembers nothing, like a restarted host.
pub struct Stepper(Arc<Controller>);

impl Stepper {
    /// One for the controller that `view` belongs to.
    pub fn new(runtime: &Runtime, plugin: &Arc<LoadedPlugin>, view: &Arc<View>) -> Stepper {
        let state = ControllerState::new(&view.config, &runtime.metrics);
        Stepper(Controller::new(plugin, view, &state, watch::channel(false).1, Side::Old))
    }

    /// Reconciles `key` from the caches as they are. Gives its failure, if it failed.
    pub async fn step(&self, key: &Key) -> Option<LastFailure> {
        let controller = &self.0;
        let item = Item {
            key: key.clone(),
            causes: vec![Cause::Timer],
            lane: Lane::Fresh,
            waited: Duration::ZERO,
            taken: Instant::now(),
            id: 0,
        };
        let mut object_state = controller.state.recall(key);
        reconcile(controller, &item, &mut object_state).await;
        // The daemon would be woken for another try once a watch that the call has started has synced.
        while std::mem::take(&mut object_state.awaits_watch) {
            controller.view.watches_on_demand_synced().await;
            reconcile(controller, &item, &mut object_state).await;
        }
        object_state.expectations.clear();
        // `tholepin test --converge` must report a loop, so the breaker must not slow it.
        object_state.breaker = Default::default();
        controller.state.remember(key, object_state, || true);
        controller.state.failures.lock().get(key).cloned()
    }
}
