//! Sends one write within the plugin's rate limit, records the API server's answer, and decides whether a
//! refusal is a conflict or a failure.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::Arc;

use parking_lot::Mutex;
use tholepin_cluster::{Answer, Error, Expectation, Mode};
use tholepin_model::direct::DirectWrite;
use tholepin_model::failure::{Failure, WRITE_FAILED};
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Object, Reference, Resource};
use tholepin_model::plan::{Operation, StatusSchema, Write};
use tholepin_model::reads::Reads;
use tholepin_model::secrets::Secrets;

use super::unconfirmed::UnconfirmedWrite;
use crate::live::View;
use crate::plugin::LoadedPlugin;
use tholepin_model::inputs::{FailedWrite, NoopFingerprints};

const BUDGET: &str = "disruption budget";
const NAMESPACE_ENDING: &str = "because it is being terminated";
/// How soon an eviction that a disruption budget has refused is tried again. `kubectl drain` waits as long.
pub const AFTER_BUDGET: std::time::Duration = std::time::Duration::from_secs(5);

/// Why a plan stopped before its last write.
#[derive(Clone, Debug)]
pub enum Stop {
    /// The cluster has changed since the snapshot. This is routine, and the object is reconciled again.
    Conflict,
    /// Something failed.
    Failed(Failure),
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Stop::Failed(failure)
    }
}

/// A write that the API server accepted.
pub struct Sent {
    /// The write.
    pub write: Write,
    /// The object before the write.
    pub before: Option<Arc<Object>>,
    /// The object after the write, or none after a delete.
    pub after: Option<Arc<Object>>,
    /// The API server stored something else than it was sent.
    pub is_rewritten: bool,
    /// The object's whole `managedFields` before the write, if the applier `reads_managed_fields`.
    pub managed_fields: Option<serde_json::Value>,
}

/// What the next reconcile of an object needs to know about the writes of this one.
#[derive(Default)]
pub struct WriteLog {
    /// The writes that the API server accepted.
    pub sent: Vec<Sent>,
    /// The changes that the caches must show before the next reconcile starts.
    pub expectations: Vec<Expectation>,
    /// The writes that may or may not have happened.
    pub unconfirmed: Vec<UnconfirmedWrite>,
    /// Fingerprints of writes whose values the API server rewrote. Sending them again would change nothing.
    pub noop_fingerprints: NoopFingerprints,
    /// Generated names whose create may or may not have happened.
    pub unsettled: Vec<Reference>,
    /// Generated names that are now known to be in use.
    pub settled: Vec<Reference>,
    /// Fingerprints of refusals for which no repair was found. They are not searched again.
    pub unrepairable: Vec<u64>,
    /// The fingerprint of the last status that needed no write. It is not compared with the object again.
    pub settled_status: Option<NonZeroU64>,
    /// The plan's writes that failed. None if no plan was carried out.
    pub failed: Option<Vec<FailedWrite>>,
    /// A disruption budget has refused an eviction, and the plan went on.
    pub met_budget: bool,
    /// Each object that was written, by uid, as the last write left it.
    latest: HashMap<String, Arc<Object>>,
}

impl WriteLog {
    pub(super) fn note_latest(&mut self, object: &Arc<Object>) {
        self.latest.insert(object.uid().to_owned(), object.clone());
    }

    /// `object` as this reconcile's own writes have left it.
    pub fn latest(&self, object: &Arc<Object>) -> Arc<Object> {
        self.latest.get(object.uid()).unwrap_or(object).clone()
    }
}

/// Sends the writes of one reconcile.
pub struct Applier<'a> {
    /// The plugin whose writes are sent.
    pub plugin: &'a LoadedPlugin,
    /// The caches in which the writes will appear.
    pub view: &'a View,
    /// What is known of the reconciled kind's schema.
    pub status_schema: &'a Mutex<StatusSchema>,
    /// Whether the writes are real or dry runs.
    pub mode: Mode,
    /// The secret values to mask in failure messages.
    pub secrets: Arc<Secrets>,
    /// Whether to read each object before writing it, to find out which other field managers change it.
    pub reads_managed_fields: bool,
    /// The results of the writes so far.
    pub log: WriteLog,
}

/// Whether a create was refused because its namespace is being deleted.
pub(super) fn namespace_is_ending(failure: &Failure) -> bool {
    failure.code == Some(403) && failure.message.contains(NAMESPACE_ENDING)
}

/// Whether a disruption budget has refused the eviction `write`.
pub(super) fn budget_forbids(write: &Write, failure: &Failure) -> bool {
    write.operation == Operation::Evict && failure.code == Some(429) && failure.message.contains(BUDGET)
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
    let advice = match error.says("duplicate entries for key") {
        true => {
            "a list has two entries with one key, which server-side apply does not allow: keep only the last of them: "
        }
        false => "",
    };
    let mut failure = Failure::transient(WRITE_FAILED, format!("cannot {write}: {advice}{error}"));
    failure.code = error.code();
    failure.retry_after_ms = error.retry_after().map(|delay| delay.as_millis() as u64);
    if namespace_is_ending(&failure) {
        failure.retry_after_ms = Some(30_000);
    } else if budget_forbids(write, &failure) {
        failure.retry_after_ms = Some(AFTER_BUDGET.as_millis() as u64);
    }
    match write.action {
        Some((number, name)) => failure.within(format_args!("action {number} ({name})")),
        None => failure,
    }
}

impl Applier<'_> {
    /// Makes the one request of `write`, guarded by the object as this reconcile last saw or left it.
    /// The inner error is the API server's refusal.
    pub(super) async fn request(&mut self, write: &Write) -> Result<Result<(), Error>, Stop> {
        let before = write.current.as_ref().map(|current| self.log.latest(current));
        let mut managed_fields = None;
        if self.reads_managed_fields
            && let Ok(Some(mut whole)) = self.plugin.cluster.get_whole(&write.resource, &write.key).await
        {
            managed_fields = Some(whole["metadata"]["managedFields"].take());
        }
        self.plugin.throttle.pace().await;
        if self.mode == Mode::Real {
            self.plugin.telemetry.metrics.writes_sent.inc();
        }
        let after = match self.plugin.cluster.write(write, before.as_deref(), self.mode).await {
            Ok(Answer::Stored(_) | Answer::Bound) if !write.goes_to_the_object() => {
                self.look(&write.resource, &write.key).await?
            }
            Ok(Answer::Stored(object)) => Some(object),
            Ok(Answer::Deleted | Answer::Bound) => None,
            Err(error) if error.code() == Some(404) && write.deletes() && error.says(&write.key.name) => None,
            Err(error) => return Ok(Err(error)),
        };
        self.expect(before.as_ref(), after.as_ref());
        let stored = after.as_ref().filter(|_| self.mode == Mode::Real);
        let noop_fingerprint = stored.and_then(|stored| write.noop_fingerprint(stored));
        self.log.noop_fingerprints.extend(noop_fingerprint);
        stored.inspect(|stored| self.log.note_latest(stored));
        self.log.settled.extend(generated_name(write));
        let before = self.whole_for_preview(write, before).await;
        self.log.sent.push(Sent {
            write: write.clone(),
            before,
            after,
            is_rewritten: noop_fingerprint.is_some(),
            managed_fields,
        });
        Ok(Ok(()))
    }

    /// Takes into the log what a call in direct mode has written by itself.
    pub fn note_direct_writes(&mut self, reads: &Reads) {
        reads.take_newer().iter().for_each(|newer| self.expect(None, Some(newer)));
        for (index, done) in reads.take_direct_writes().into_iter().enumerate() {
            if self.mode == Mode::Real {
                self.plugin.telemetry.metrics.writes_sent.inc();
            }
            if done.changed_nothing() {
                continue;
            }
            let DirectWrite { mut write, before, after } = done;
            let is_own =
                write.resource.kind == *reads.config.kind() && write.key == *reads.subject.object.key();
            write.action = (!is_own).then_some((index + 1, "request"));
            self.expect(before.as_ref(), after.as_ref());
            after.iter().for_each(|after| self.log.note_latest(after));
            self.log.sent.push(Sent { write, before, after, is_rewritten: false, managed_fields: None });
        }
    }

    /// The state that a dry-run apply is compared with. The cache may have given only its metadata.
    async fn whole_for_preview(&self, write: &Write, before: Option<Arc<Object>>) -> Option<Arc<Object>> {
        let is_partial =
            || self.view.config.access(&write.resource.kind).is_some_and(|it| it.cache == Cache::Metadata);
        let before = before?;
        if self.mode == Mode::Real || !matches!(write.operation, Operation::Apply(_)) || !is_partial() {
            return Some(before);
        }
        let whole = self.look(&write.resource, &write.key).await.ok().flatten();
        Some(whole.filter(|whole| whole.resource_version() == before.resource_version()).unwrap_or(before))
    }

    /// Decides whether `error`, the answer to `write`, stops the plan as a conflict or as a failure.
    pub(super) async fn refused(&mut self, write: &Write, error: &Error) -> Stop {
        let before = write.current.as_ref().map(|current| self.log.latest(current));
        let before = before.as_ref();
        let may_have_moved = match error.code() {
            Some(409) => true,
            // The API server answers 422 to a wrong uid, and 404 to a patch of a deleted object.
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
                // While no object has the generated name, an earlier create may still succeed with it.
                self.log.settled.extend(generated_name(write).filter(|_| now.is_some()));
                return self.conflict(before, now.as_ref());
            }
        }
        if error.fate_unknown() || may_have_moved {
            self.log.unsettled.extend(generated_name(write));
        }
        if error.fate_unknown() {
            self.log.unconfirmed.push(UnconfirmedWrite::new(write, before));
        }
        // The server quotes the values that it refuses.
        let mut failure = failure(write, error);
        self.secrets.hide_in([&mut failure.message]);
        Stop::Failed(failure)
    }

    /// The object as the API server has it now.
    pub(super) async fn look(&self, resource: &Resource, key: &Key) -> Result<Option<Arc<Object>>, Failure> {
        let found = self.plugin.cluster.get(resource, key).await;
        found
            .map_err(|error| Failure::read_failed(format!("cannot confirm {} {key}: {error}", resource.kind)))
    }

    /// Stops the plan as a conflict. The next reconcile waits until the caches show `now` in place of
    /// `seen`.
    pub(super) fn conflict(&mut self, seen: Option<&Arc<Object>>, now: Option<&Arc<Object>>) -> Stop {
        self.expect(seen, now);
        Stop::Conflict
    }

    /// Makes the next reconcile wait for the watch event of this change, if the watch will deliver one.
    fn expect(&mut self, before: Option<&Arc<Object>>, after: Option<&Arc<Object>>) {
        let shown = |object: &&Arc<Object>| self.view.would_show(&object.kind(), object);
        let expectation = match (before.filter(shown), after) {
            (None, Some(after)) if shown(&after) => Expectation::stored(after),
            (Some(before), Some(after)) if before.uid() == after.uid() || shown(&after) => {
                Expectation::stored(after)
            }
            (Some(before), _) => Expectation::deleted(before),
            _ => return,
        };
        self.log.expectations.push(expectation);
    }

    /// Reads the object of each unconfirmed write from the API server. If one has changed, that write or
    /// another has been stored, and the reconcile stops as a conflict.
    pub async fn verify(&mut self, unconfirmed: &mut Vec<UnconfirmedWrite>) -> Result<(), Stop> {
        let mut outcome = Ok(());
        for index in (0..unconfirmed.len()).rev() {
            let UnconfirmedWrite { resource, key, before, .. } = &unconfirmed[index];
            let is_over = unconfirmed[index].is_over();
            let now = match self.plugin.cluster.get(resource, key).await {
                Ok(now) => now,
                // Enough time has passed for the caches to show the write. Retrying a forbidden read would
                // block this object's reconciles forever.
                Err(error) if error.code() == Some(403) && is_over => {
                    unconfirmed.remove(index);
                    continue;
                }
                Err(error) => {
                    let why = format!("cannot tell whether {} {key} was written: {error}", resource.kind);
                    let retry_after_ms = error.retry_after().map(|delay| delay.as_millis() as u64);
                    return Err(Failure { retry_after_ms, ..Failure::read_failed(why) }.into());
                }
            };
            let [was, is] = [before, &now].map(|object| object.as_ref().map(|it| it.resource_version()));
            if was != is {
                outcome = Err(self.conflict(before.as_ref(), now.as_ref()));
            }
            if was != is || is_over {
                unconfirmed.remove(index);
            }
        }
        outcome
    }
}
