//! One reconcile, from top to bottom: gather, call, check, write, schedule.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tholepin_model::finalizers;
use tholepin_model::inputs::State;
use tholepin_model::object::Object;
use tholepin_model::plan::{StatusChange, Writes};

use super::context::Controller;
use super::direct;
use super::reconciliation::Reconciliation;
use super::state::{ObjectState, Tombstone};
use crate::apply::Stop;
use crate::evaluate::evaluate;
use crate::queue::{Cause, Item, Lane, Timer};

/// After this many failures a tombstone is dropped, so that it cannot block its name for ever.
const TOMBSTONE_ATTEMPTS: u32 = 10;

/// The object that a queued key refers to.
struct Target {
    object: Arc<Object>,
    /// Set if `object` is the last state of one that is gone or no longer selected.
    tombstone: Option<State>,
}

/// Reconciles the key of `item`, and says when it is due again.
pub(super) async fn reconcile(controller: &Controller, item: &Item, object_state: &mut ObjectState) -> Timer {
    let (plugin, config) = (&controller.plugin, &controller.view.config);
    if config.controller.is_direct() {
        return Box::pin(direct::reconcile(controller, item, object_state)).await;
    }
    let Target { object, tombstone } = match target(controller, item, object_state) {
        Ok(target) => target,
        Err(skipped) => return skipped,
    };
    let mut run = Reconciliation::begin(controller, item, object_state, &object);

    let live = run.live.clone();
    let steps = async {
        // Gather. The finalizer is added before anything is created that would need a clean-up.
        let (mut object, mut state, mut failed_early) =
            (object.clone(), controller.lifecycle_state(&object), None);
        if let Some(last_state) = tombstone {
            (object, state) = run
                .check_tombstone(&object, last_state)
                .await
                .map(|(object, state)| (object, Some(state)))?;
        } else {
            run.applier.verify(&mut run.object_state.unconfirmed).await?;
            run.mend_marks(&object).await?;
            if state == Some(State::Live) {
                failed_early = run.try_without_finalizer(&object).await;
            }
            if failed_early.is_none() {
                run.applier
                    .change_finalizers(&object, &finalizers::before_call(config, &object, state))
                    .await?;
                object = run.applier.log.latest(&object);
            }
        }
        let mut plan = None;
        if let Some(state) = state {
            // Call the plugin, and check its plan.
            let (gathered, mut evaluation) = match failed_early {
                Some(call) => call,
                None => {
                    let gathered = run.gather(&object, state);
                    let evaluation = evaluate(&plugin.guest, &gathered.reads, gathered.inspector()).await;
                    (gathered, evaluation)
                }
            };
            if run.live.came_too_early() {
                return Err(Stop::Conflict);
            }
            run.note_call(&gathered, &mut evaluation);
            panic_if_asked(&object);

            // Write.
            let writes = match evaluation.result {
                Ok(writes) => plan.insert(writes),
                Err(failure) => {
                    return Err(run.applier.fail(&gathered.reads, StatusChange::default(), failure).await);
                }
            };
            controller.plans_status.fetch_or(!writes.status.is_empty(), Ordering::Relaxed);
            // A create that may yet be stored would be a child of a kind that is listed no more.
            writes.kinds_after.take_if(|_| !run.object_state.unconfirmed.is_empty());
            run.applier.confirm(&gathered.reads, writes, gathered.may_be_ending).await?;
            run.applier.carry_out(&gathered.reads, writes).await?;
        }
        let orphans = controller.state.orphaning.lock().contains(&item.key);
        if tombstone.is_none() {
            run.applier
                .clean_up_tracked_children(run.live.clone(), &object, state.zip(plan.as_ref()), orphans)
                .await?;
        }
        Ok(plan)
    };
    let result: Result<Option<Writes>, Stop> = live.offload(steps).await;

    // Schedule.
    let is_skipped = matches!(result, Ok(None));
    let is_final = match &result {
        Ok(plan) => plan.as_ref().is_none_or(|plan| plan.retry.is_none()) && !run.applier.log.met_budget,
        Err(Stop::Failed(failure)) => failure.permanent,
        Err(Stop::Conflict) => false,
    };
    let timer = live.offload(run.schedule(&object, result)).await;
    if tombstone.is_some() {
        object_state.called = false;
        if is_final || object_state.attempts >= TOMBSTONE_ATTEMPTS {
            return drop_tombstone(controller, item, object_state);
        }
    } else if is_skipped
        && !config.controller.parents.selects(&object)
        && object.finalizers().next().is_none()
    {
        return controller.forget(&item.key, object_state);
    }
    timer
}

/// The object to reconcile. If there is none for now, the error says when the key is due again.
fn target(controller: &Controller, item: &Item, object_state: &mut ObjectState) -> Result<Target, Timer> {
    let (key, config) = (&item.key, &controller.view.config);
    if let Some(Tombstone { object, state }) = controller.state.first_tombstone(key) {
        if !config.controller.tombstones || !config.grants(config.kind(), key) {
            return Err(drop_tombstone(controller, item, object_state));
        }
        if object_state.called {
            // The tombstone does not inherit the live object's failure count.
            object_state.attempts = 0;
        }
        return Ok(Target { object, tombstone: Some(state) });
    }
    match controller.due_object(item, object_state)? {
        Some(object) => Ok(Target { object, tombstone: None }),
        None => Err(controller.forget(key, object_state)),
    }
}

fn drop_tombstone(controller: &Controller, item: &Item, object_state: &mut ObjectState) -> Timer {
    controller.state.drop_first_tombstone(&item.key);
    // A new object of the same name is reconciled next, once the caches show the tombstone's writes.
    controller.state.queue.add(&item.key, Lane::Fresh, Cause::Object);
    controller.forget(&item.key, object_state)
}

/// Lets a test cause a panic in the host. A release build has no such switch.
fn panic_if_asked(object: &Object) {
    if cfg!(debug_assertions) && object.label("debug.tholepin.dev/panic").is_some() {
        std::panic::resume_unwind(Box::new("the object asked for a panic"));
    }
}
