//! One reconcile in direct mode: gather, call, schedule. The plugin writes during its call.

use std::sync::atomic::Ordering;

use tholepin_model::direct::{DirectEvent, placeholder};
use tholepin_model::inputs::State;

use super::context::Controller;
use super::reconciliation::Reconciliation;
use super::state::ObjectState;
use crate::apply::Stop;
use crate::evaluate::evaluate;
use crate::queue::{Item, Timer};

/// Reconciles the key of `item`, whether or not an object has it, and says when it is due again.
pub(super) async fn reconcile(controller: &Controller, item: &Item, object_state: &mut ObjectState) -> Timer {
    let (plugin, config) = (&controller.plugin, &controller.view.config);
    let (object, state) = match controller.due_object(item, object_state) {
        Ok(Some(object))
            if !object.is_deleting() && controller.state.cleans_up_only.load(Ordering::Relaxed) =>
        {
            return Timer::Clear;
        }
        Ok(Some(object)) => (object, State::Live),
        Ok(None) => (placeholder(config.kind(), &item.key, ""), State::Gone),
        Err(put_off) => return put_off,
    };
    let mut run = Reconciliation::begin(controller, item, object_state, &object);

    let gathered = run.gather(&object, state);
    let mut evaluation = evaluate(&plugin.guest, &gathered.reads, gathered.inspector()).await;
    run.note_call(&gathered, &mut evaluation);

    run.applier.note_direct_writes(&gathered.reads);
    for DirectEvent { object, mut event } in gathered.reads.take_events() {
        run.live.secrets().hide_in([&mut event.reason, &mut event.message]);
        run.object_state.events.record(plugin, &object, &event).await;
    }
    match run.schedule(&object, evaluation.result.map(Some).map_err(Stop::Failed)).await {
        Timer::Clear if state == State::Gone => controller.forget(&item.key, object_state),
        timer => timer,
    }
}
