//! Carries out a whole plan in its order: writes, prunes, the status and the release.

use std::collections::BTreeSet;

use tholepin_model::failure::{Failure, READ_FAILED, WRITE_FAILED};
use tholepin_model::inputs::{FailedWrite, State};
use tholepin_model::manifest::Subresource;
use tholepin_model::object::Kind;
use tholepin_model::ownership::{self, FieldTakeOver};
use tholepin_model::plan::{OnError, Operation, PatchType, StatusChange, Write, Writes};
use tholepin_model::reads::Reads;
use tholepin_model::{child_kinds, finalizers};

use super::applier::{Applier, Stop, budget_forbids, namespace_is_ending};

impl Applier<'_> {
    /// Carries out a whole plan, except for its Events. A failure is written to the failure condition.
    pub async fn carry_out(&mut self, reads: &Reads, writes: &Writes) -> Result<(), Stop> {
        let deferred = match self.write_objects(reads, writes).await {
            Ok(deferred) => deferred,
            Err(Stop::Failed(failure)) => {
                return Err(self.fail(reads, StatusChange::default(), failure).await);
            }
            Err(conflict) => return Err(conflict),
        };
        if let Some(failure) = deferred {
            return Err(self.fail(reads, writes.status.clone(), failure).await);
        }
        if let Err(stop) = self.write_status(reads, &writes.status).await {
            let Stop::Failed(failure) = stop else { return Err(stop) };
            return Err(self.fail(reads, StatusChange::default(), failure).await);
        }
        if writes.release && !self.log.met_budget {
            self.change_finalizers(&reads.subject.object, &finalizers::release(&reads.config)).await?;
        }
        Ok(())
    }

    /// Writes `status` with `failure` shown in it, as far as that is possible.
    pub async fn fail(&mut self, reads: &Reads, mut status: StatusChange, failure: Failure) -> Stop {
        if reads.subject.state != State::Gone {
            status.show_failure(reads, &failure);
            // A permanent failure is not retried, so it is treated as transient until the status shows it.
            match self.write_status(reads, &status).await {
                Err(Stop::Conflict) if failure.permanent => return Stop::Conflict,
                Err(Stop::Failed(unshown)) if failure.permanent && is_transient(&unshown) => {
                    let retry_after_ms = unshown.retry_after_ms;
                    return Stop::Failed(Failure { permanent: false, retry_after_ms, ..failure });
                }
                _ => {}
            }
        }
        Stop::Failed(failure)
    }

    /// Sends the plan's writes and prunes. Returns the first failure that did not stop the plan, if any.
    async fn write_objects(&mut self, reads: &Reads, writes: &Writes) -> Result<Option<Failure>, Stop> {
        if writes.tracks_children {
            self.change_finalizers(&reads.subject.object, &finalizers::track_children(&reads.config)).await?;
        }
        self.list_child_kinds(reads, writes.kinds_before.as_ref()).await?;
        let mut deferred = writes.taken.clone();
        writes.refused.iter().cloned().for_each(|failure| failure.defer(&mut deferred));
        self.log.failed = Some(writes.failed.clone());
        for write in &writes.writes {
            match self.send_planned(write).await {
                Err(Stop::Failed(failure)) if namespace_is_ending(&failure) => {
                    // The object is deleted with its namespace. Keeping its finalizer would block the
                    // namespace's deletion.
                    if reads.subject.state == State::Live {
                        failure.defer(&mut deferred);
                    }
                }
                Err(Stop::Failed(failure)) if write.on_error == OnError::Continue => {
                    match budget_forbids(write, &failure) {
                        true => self.log.met_budget = true,
                        false => failure.defer(&mut deferred),
                    }
                }
                other => other?,
            }
        }
        if deferred.is_none() && !self.log.met_budget {
            for write in &writes.prunes {
                self.send_planned(write).await?;
            }
            self.list_child_kinds(reads, writes.kinds_after.as_ref()).await?;
        }
        Ok(deferred)
    }

    /// Sends a write, and lists it for the next snapshot if it fails.
    async fn send_planned(&mut self, write: &Write) -> Result<(), Stop> {
        let result = self.send(write).await;
        if let (Err(Stop::Failed(failure)), Some((_, action)), Some(failed)) =
            (&result, write.action, &mut self.log.failed)
            && failed.len() < FailedWrite::MOST
        {
            failed.push(FailedWrite::new(action, &write.resource.kind, &write.key, failure));
        }
        result
    }

    /// Makes `kinds` those that the reconciled object lists as the kinds of its children.
    async fn list_child_kinds(&mut self, reads: &Reads, kinds: Option<&BTreeSet<Kind>>) -> Result<(), Stop> {
        let Some(kinds) = kinds else { return Ok(()) };
        let (config, parent) = (&reads.config, self.log.latest(&reads.subject.object));
        let patch = Operation::Patch(PatchType::Merge, child_kinds::patch(config, kinds));
        self.send(&Write::to(&reads.parent_resource()?, &parent, &config.manager, patch)).await
    }

    async fn write_status(&mut self, reads: &Reads, status: &StatusChange) -> Result<(), Stop> {
        let (config, part) = (&reads.config, Some(Subresource::Status));
        let mut parent = self.log.latest(&reads.subject.object);
        if !status.is_empty() && ownership::awaits_take_over(config, &parent, part) {
            let take_over = Operation::TakeOver(FieldTakeOver::new(config, part));
            self.send(&Write::to(&reads.parent_resource()?, &parent, &config.manager, take_over)).await?;
            parent = self.log.latest(&parent);
        }
        let (mut schema, mut refused) = (*self.status_schema.lock(), None);
        loop {
            let fingerprint = status.fingerprint(reads, &parent, schema);
            let is_settled = fingerprint.is_some() && fingerprint == self.log.settled_status;
            let Some(write) = (if is_settled { None } else { status.write(reads, &parent, schema)? }) else {
                self.log.settled_status = fingerprint;
                self.plugin.telemetry.metrics.writes_saved.inc_by(u64::from(!status.is_empty()));
                break;
            };
            // The refusal was about a field that the plan itself gives.
            if let Some((_, failure)) = refused.take_if(|(operation, _)| *operation == write.operation) {
                return Err(Stop::Failed(failure));
            }
            match self.send(&write).await {
                Err(Stop::Failed(failure)) => {
                    schema = schema.after(&failure.message).ok_or_else(|| failure.clone())?;
                    refused = Some((write.operation, failure));
                }
                other => break other?,
            }
        }
        if refused.is_some() {
            *self.status_schema.lock() = schema;
        }
        Ok(())
    }
}

/// Whether a write failed for a transient reason, and not because of its content or RBAC permissions.
fn is_transient(failure: &Failure) -> bool {
    [WRITE_FAILED, READ_FAILED].contains(&&*failure.reason)
        && failure.code.is_none_or(|code| matches!(code, 401 | 409 | 429 | 500..))
}
