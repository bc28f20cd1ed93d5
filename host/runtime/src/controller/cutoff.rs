//! Finds the changes that need no reconcile, because a projection hides them from the plugin and they undo none
//! of its writes. In any doubt, there is a reconcile.

use std::sync::atomic::Ordering;

use tholepin_cluster::Change;
use tholepin_model::inputs::State;
use tholepin_model::manifest::{Access, Subresource};
use tholepin_model::plan::Operation;
use tholepin_model::reads::Reads;

use super::context::Controller;
use crate::apply::WriteLog;

/// Whether `change`, to an object of the kind of `access`, leaves every reconcile of `controller` as it was.
pub(super) fn is_idle_change(controller: &Controller, access: &Access, change: Change<'_>) -> bool {
    let (Some(old), Some(new), Some(_)) = (change.old, change.new, &access.projection) else { return false };
    if access.reconciled {
        let parents = &controller.view.config.controller.parents;
        // A reconcile under way may yet plan a status.
        let may_plan_status =
            !controller.state.queue.is_at_rest(new.key()) || controller.plans_status.load(Ordering::Relaxed);
        if may_plan_status || parents.selects(old) != parents.selects(new) {
            return false;
        }
    }
    access.is_unaffected(old, new)
}

/// The resourceVersion that a successful reconcile has given its object, if it wrote only the status, and the
/// plugin would be given the same inputs again.
pub(super) fn idle_echo(reads: &Reads, log: &WriteLog) -> Option<Box<str>> {
    let (config, subject) = (&reads.config, &reads.subject);
    let projection = config.accesses[0].projection.as_ref()?;
    let mut on_object = log
        .sent
        .iter()
        .filter(|sent| sent.write.key == *subject.object.key() && sent.write.resource.kind == *config.kind());
    let sent = on_object.next().filter(|_| on_object.next().is_none())?;
    let (write, after) = (&sent.write, sent.after.as_ref()?);
    // With no precondition, the result may include someone else's change.
    let is_own_status = write.subresource == Some(Subresource::Status)
        && matches!(write.operation, Operation::Apply(_))
        && write.pinned
        && !sent.is_rewritten;
    let has_same_inputs = subject.state == State::Live
        && subject.last_failure.is_none()
        && subject.failed_writes.is_empty()
        && !config.controller.previous
        && projection.shows_alike(&subject.object, after);
    let comes = config.controller.parents.is_triggered(&subject.object, after)
        && config.controller.parents.selects(after);
    (is_own_status && has_same_inputs && comes).then(|| after.resource_version().into())
}
