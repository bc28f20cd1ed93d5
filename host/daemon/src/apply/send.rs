//! One write: its rate limit, its answer, and what a refusal means.

use std::sync::Arc;

use tholepin_cluster::{Answer, Error, Mode, Written};
use tholepin_model::failure::{Failure, WRITE_FAILED};
use tholepin_model::manifest::Subresource;
use tholepin_model::object::{Key, Object, Reference, Resource};
use tholepin_model::plan::{Operation, Write};

use super::{Applier, Doubt, Sent, Stop};

const NAMESPACE_ENDING: &str = "because it is being terminated";

/// Whether a create was refused because its namespace is being deleted.
pub(super) fn namespace_is_ending(failure: &Failure) -> bool {
    failure.code == Some(403) && failure.message.contains(NAMESPACE_ENDING)
}

fn generated_name(write: &Write) -> Option<Reference> {
    matches!(write.operation, Operation::Create { generated: true, .. }).then(|| Reference {
        api_version: write.resource.kind.api_version.clone(),
        kind: write.resource.kind.kind.clone(),
        namespace: write.key.namespace().map(str::to_owned),
        name: write.key.name.to_string(),
    })
}

fn failure(write: &Write, error: &Error) -> Failure {
    let mut failure = Failure::transient(WRITE_FAILED, format!("cannot {write}: {error}"));
    failure.code = error.code();
    failure.retry_after_ms = error.retry_after().map(|delay| delay.as_millis() as u64);
    if namespace_is_ending(&failure) {
        failure.retry_after_ms = Some(30_000);
    }
    match write.action {
        Some((number, name)) => failure.within(format_args!("action {number} ({name})")),
        None => failure,
    }
}

impl Applier<'_> {
    /// Sends one write, guarded by the object as this reconcile last saw or left it.
    pub async fn send(&mut self, write: &Write) -> Result<(), Stop> {
        let before = write.current.as_ref().map(|current| self.trail.latest(current));
        let mut managed_fields = None;
        if self.looks_for_rivals
            && let Ok(Some(mut whole)) = self.version.cluster.get_whole(&write.resource, &write.key).await
        {
            managed_fields = Some(whole["metadata"]["managedFields"].take());
        }
        self.version.pace().await;
        if self.mode == Mode::Real {
            self.version.metrics.writes_sent.inc();
        }
        let after = match self.version.cluster.write(write, before.as_deref(), self.mode).await {
            Ok(Answer::Stored(_)) if write.subresource == Some(Subresource::Scale) => {
                self.look(&write.resource, &write.key).await?
            }
            Ok(Answer::Stored(object)) => Some(object),
            Ok(Answer::Deleted) => None,
            Err(error) if error.code() == Some(404) && write.deletes() && error.says(&write.key.name) => None,
            Err(error) => return Err(self.refused(write, before.as_ref(), &error).await),
        };
        self.expect(before.as_ref(), after.as_ref());
        if let Some(after) = after.as_ref().filter(|_| self.mode == Mode::Real) {
            self.trail.answers.extend(write.lesson(after));
            self.trail.latest.insert(after.uid().to_owned(), after.clone());
        }
        self.trail.settled.extend(generated_name(write));
        self.trail.sent.push(Sent { write: write.clone(), before, after, managed_fields });
        Ok(())
    }

    async fn refused(&mut self, write: &Write, before: Option<&Arc<Object>>, error: &Error) -> Stop {
        let may_have_moved = match error.code() {
            Some(409) => true,
            // A wrong uid is refused as invalid, and a patch of what has gone as not found.
            Some(404 | 422) => before.is_some(),
            _ => false,
        };
        if may_have_moved && let Ok(now) = self.look(&write.resource, &write.key).await {
            let moved = match (before, &now) {
                (Some(before), Some(now)) if error.code() == Some(409) => {
                    before.resource_version() != now.resource_version()
                }
                (Some(before), Some(now)) => before.uid() != now.uid(),
                _ => true,
            };
            if moved {
                // While the name is free, an earlier try may still land on it.
                self.trail.settled.extend(generated_name(write).filter(|_| now.is_some()));
                return self.conflict(before, now.as_ref());
            }
        }
        if error.fate_unknown() || may_have_moved {
            self.trail.unsettled.extend(generated_name(write));
        }
        if error.fate_unknown() {
            self.trail.doubts.push(Doubt::new(write, before));
        }
        // The server quotes the values that it refuses.
        let mut failure = failure(write, error);
        self.secrets.hide_in([&mut failure.message]);
        Stop::Failed(failure)
    }

    /// The object as the API server has it now.
    pub(super) async fn look(&self, resource: &Resource, key: &Key) -> Result<Option<Arc<Object>>, Failure> {
        let found = self.version.cluster.get(resource, key).await;
        found
            .map_err(|error| Failure::read_failed(format!("cannot confirm {} {key}: {error}", resource.kind)))
    }

    /// Stops the plan, so that the next reconcile sees `now` where this one saw `seen`.
    pub(super) fn conflict(&mut self, seen: Option<&Arc<Object>>, now: Option<&Arc<Object>>) -> Stop {
        self.expect(seen, now);
        Stop::Conflict
    }

    /// Has the next reconcile wait for the event of this change, if one will come.
    fn expect(&mut self, before: Option<&Arc<Object>>, after: Option<&Arc<Object>>) {
        let shown = |object: &&Arc<Object>| self.view.would_show(&object.kind(), object);
        let written = match (before.filter(shown), after) {
            (None, Some(after)) if shown(&after) => Written::stored(after),
            (Some(before), Some(after)) if before.uid() == after.uid() || shown(&after) => {
                Written::stored(after)
            }
            (Some(before), _) => Written::deleted(before),
            _ => return,
        };
        self.trail.written.push(written);
    }
}
