//! Finishes a reconcile: writes its log lines, Events and metrics, updates the object's state, and decides
//! when to requeue the object.

use std::sync::Arc;
use std::time::Duration;

use tholepin_cluster::Backoff;
use tholepin_cluster::trace::Span;
use tholepin_model::failure::{Failure, LIMIT_EXCEEDED};
use tholepin_model::inputs::{LastFailure, State};
use tholepin_model::metric::Sample;
use tholepin_model::object::Object;
use tholepin_model::plan::{Event, Writes};
use tholepin_model::spec::LogLevel;
use tholepin_model::{names, text};

use super::breaker::Looping;
use super::reconciliation::Reconciliation;
use super::state::Echo;
use super::{breaker, cutoff};
use crate::apply::{AFTER_BUDGET, Stop};
use crate::conflicts::Conflict;
use crate::metrics::ReconcileResult;
use crate::queue::{Cause, Lane, Timer};

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(5), longest: Duration::from_secs(300) };
/// This many consecutive conflicts are retried at once. More suggest a competing writer, so they back off.
const ROUTINE_CONFLICTS: u32 = 4;
const CONFLICT_BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(5), longest: Duration::from_secs(5) };

impl Reconciliation<'_> {
    /// Finishes the reconcile of `object` with `result`, and returns when to requeue the object.
    pub(super) async fn schedule(
        mut self,
        object: &Arc<Object>,
        result: Result<Option<Writes>, Stop>,
    ) -> Timer {
        let watching = self.live.finish().map_err(Stop::Failed);
        self.object_state.awaits_watch = watching.is_ok() && self.live.came_too_early();
        let result = watching.and(result);
        self.remember_writes(result.is_ok());
        self.tell_others(&result);
        if self.object_state.awaits_watch {
            // The watch queues the key once it has synced.
            return Timer::Keep;
        }
        self.remember_failed_writes(&result);
        self.record(&result);
        if self.reads.is_some() {
            self.watch_for_loop(object).await;
        }
        self.note_conflict();
        let controller_state = &self.controller.state;
        let (verdict, timer) = match result {
            Ok(Some(writes)) => self.succeeded(object, writes).await,
            Err(Stop::Failed(failure)) => (ReconcileResult::Error, self.failed(object, &failure).await),
            Err(Stop::Conflict) => (ReconcileResult::Requeue, self.conflicted()),
            Ok(None) => {
                (self.object_state.attempts, self.object_state.conflicts) = (0, 0);
                self.object_state.gauges = None;
                controller_state.failures.lock().remove(&self.item.key);
                return Timer::Clear;
            }
        };
        controller_state.metrics.note(verdict, self.began.elapsed());
        if self.object_state.conflicts > 0 {
            return timer;
        }
        let (timer, why) = self.object_state.breaker.pace(timer);
        self.warn_of_loop(object, why).await;
        timer
    }

    /// Passes `result` on to the trace and to the canary.
    fn tell_others(&self, result: &Result<Option<Writes>, Stop>) {
        let (controller, key) = (self.controller, &self.item.key);
        match result {
            Ok(_) if !self.object_state.awaits_watch => controller.tell_canary(key, None),
            Err(Stop::Failed(failure)) if !self.object_state.awaits_watch => {
                Span::current().fail(&failure.reason);
                controller.tell_canary(key, Some(failure));
            }
            _ => controller.canary().iter().for_each(|canary| canary.trial.repeat(key)),
        }
    }

    fn record(&mut self, result: &Result<Option<Writes>, Stop>) {
        let Some(mut recorded) = self.recorded.take() else { return };
        recorded.writes = self.applier.log.sent.iter().map(|sent| sent.write.to_string()).collect();
        match result {
            Ok(_) => {}
            Err(Stop::Conflict) => recorded.conflict = true,
            Err(Stop::Failed(failure)) => recorded.failure = Some(failure.clone()),
        }
        // A pattern's first pass can cover the whole cluster, and would only push every other quiet call out.
        let is_sweep = recorded.config.controller.parents.pattern().is_some()
            && recorded.causes.iter().all(|cause| matches!(cause, Cause::Start | Cause::Kind));
        if !(is_sweep && recorded.is_quiet()) {
            self.controller.plugin.telemetry.recorder.keep(recorded);
        }
    }

    async fn watch_for_loop(&mut self, object: &Arc<Object>) {
        let (log, manager) = (&self.applier.log, &self.controller.view.config.manager);
        let found = self.object_state.breaker.note(&log.latest(object), manager, self.item, &log.sent);
        if let Some(Looping { why, other_plugin: Some((other, since)) }) = &found {
            self.conflict = Some(Conflict::over_field(other, why, *since));
        }
        self.warn_of_loop(object, found.map(|found| found.why)).await;
    }

    fn note_conflict(&mut self) {
        let (plugin, conflict) = (&self.controller.plugin, self.conflict.take());
        if std::mem::replace(&mut self.object_state.in_conflict, conflict.is_some()) || conflict.is_some() {
            plugin.telemetry.conflicts.note(
                &plugin.name,
                &self.controller.state.kind,
                &self.item.key,
                conflict,
            );
        }
    }

    async fn warn_of_loop(&mut self, object: &Arc<Object>, why: Option<String>) {
        if let Some(why) = why {
            let plugin = &self.controller.plugin;
            plugin.telemetry.log(LogLevel::Warn, format_args!("{why}"));
            self.object_state.events.record(plugin, object, &Event::warning(breaker::REASON, &why)).await;
        }
    }

    /// Logs the writes, and moves their results into the object's state for its next reconcile.
    fn remember_writes(&mut self, whole: bool) {
        let (plugin, log, object_state) =
            (&self.controller.plugin, &mut self.applier.log, &mut *self.object_state);
        for sent in &log.sent {
            let routine = sent.write.action.is_none() && sent.write.key == self.item.key;
            plugin
                .telemetry
                .log(if routine { LogLevel::Debug } else { LogLevel::Info }, format_args!("{}", sent.write));
        }
        // Only a complete reconcile shows which no-op fingerprints are still in use.
        if let Some(reads) = self.reads.as_ref().filter(|_| whole) {
            object_state.noop_fingerprints = reads.noop_fingerprints_used();
        }
        object_state.noop_fingerprints.extend(log.noop_fingerprints.drain());
        object_state.unsettled.retain(|name| !log.settled.contains(name) && !log.unsettled.contains(name));
        object_state.unsettled.append(&mut log.unsettled);
        object_state.unconfirmed.retain(|old| !log.unconfirmed.iter().any(|new| new.is_about_the_same(old)));
        object_state.unconfirmed.append(&mut log.unconfirmed);
        object_state.expectations.append(&mut log.expectations);
        (object_state.echo, object_state.settled_status) = (None, log.settled_status);
        object_state.unrepairable = if whole { Vec::new() } else { std::mem::take(&mut log.unrepairable) };
    }

    /// Keeps the plan's failed writes for the next snapshot. A plugin that has read others is called again.
    fn remember_failed_writes(&mut self, result: &Result<Option<Writes>, Stop>) {
        // A conflict stops a plan at any write, so those after it may fail still.
        let Some(failed) = self.applier.log.failed.take().filter(|_| !matches!(result, Err(Stop::Conflict)))
        else {
            return;
        };
        let is_news = self.reads.as_ref().is_some_and(|reads| reads.saw_other_failed_writes(&failed));
        // Writes that fail in another way each time, as those with generated names do, must not make a loop.
        let are_fewer = failed.len() < self.object_state.failed_writes.len();
        if is_news && (are_fewer || !self.item.causes.contains(&Cause::FailedWrites)) {
            self.controller.state.queue.add(&self.item.key, Lane::Fresh, Cause::FailedWrites);
        }
        self.object_state.failed_writes = failed.into();
    }

    async fn record_samples(&mut self, object: &Arc<Object>, samples: &[Sample]) {
        let plugin = &self.controller.plugin;
        for (warning, is_first) in plugin.telemetry.metrics.own.record(samples, &mut self.object_state.gauges)
        {
            if is_first {
                plugin.telemetry.log(LogLevel::Warn, format_args!("{warning}"));
                self.object_state
                    .events
                    .record(plugin, object, &Event::warning(LIMIT_EXCEEDED, &warning))
                    .await;
            }
        }
    }

    /// Counts one more attempt that did not settle the object, and gives the delay before the next.
    fn back_off(&mut self, object: &Arc<Object>) -> Duration {
        let on_object = || {
            self.applier
                .log
                .sent
                .iter()
                .filter(|sent| sent.before.as_ref().is_some_and(|o| o.uid() == object.uid()))
        };
        // The result of a write with no resourceVersion precondition may include someone else's change.
        if on_object().next().is_some() && on_object().all(|sent| sent.write.pinned) {
            self.object_state.echo =
                Some(Echo::InBackoff(self.applier.log.latest(object).resource_version().into()));
        }
        (self.object_state.attempts, self.object_state.conflicts) =
            (self.object_state.attempts.saturating_add(1), 0);
        self.controller.state.metrics.retries.inc();
        BACKOFF.delay(self.object_state.attempts)
    }

    async fn succeeded(&mut self, object: &Arc<Object>, mut writes: Writes) -> (ReconcileResult, Timer) {
        if self.applier.log.met_budget {
            writes.requeue_after =
                Some(writes.requeue_after.map_or(AFTER_BUDGET, |asked| asked.min(AFTER_BUDGET)));
        }
        self.record_samples(object, &writes.samples).await;
        let (controller, plugin) = (self.controller, &self.controller.plugin);
        let subject = self.reads.as_ref().map(|reads| &reads.subject);
        let state = subject.map_or(State::Live, |subject| subject.state);
        self.object_state.previous = subject
            .filter(|_| controller.view.config.controller.previous)
            .map(|subject| subject.object.clone());
        controller.state.failures.lock().remove(&self.item.key);
        plugin.telemetry.metrics.writes_saved.inc_by(writes.saved);
        for event in &writes.events {
            self.object_state.events.record(plugin, object, event).await;
        }
        if let Some(reason) = &writes.retry {
            plugin.telemetry.log(LogLevel::Debug, format_args!("will retry: {reason}"));
            let delay = self.back_off(object);
            return (
                ReconcileResult::Requeue,
                Timer::Set(writes.requeue_after.map_or(delay, |asked| asked.min(delay))),
            );
        }
        (self.object_state.attempts, self.object_state.conflicts) = (0, 0);
        self.object_state.echo =
            self.reads.as_ref().and_then(|reads| cutoff::idle_echo(reads, &self.applier.log)).map(Echo::Idle);
        if state == State::Deleting && !writes.release && writes.requeue_after.is_none() {
            plugin.telemetry.log(
                LogLevel::Info,
                format_args!("clean-up did not release the object, which waits for a change in what it read"),
            );
        }
        match writes.requeue_after {
            Some(delay) => (ReconcileResult::RequeueAfter, Timer::Set(delay.max(BACKOFF.first))),
            None => (ReconcileResult::Success, Timer::Clear),
        }
    }

    async fn failed(&mut self, object: &Arc<Object>, failure: &Failure) -> Timer {
        let (controller_state, plugin) = (&self.controller.state, &self.controller.plugin);
        let delay = self.back_off(object);
        controller_state
            .failures
            .lock()
            .insert(self.item.key.clone(), LastFailure::new(failure, self.object_state.attempts));
        plugin.telemetry.note_failure(failure, self.object_state.attempts);
        let message = match object.is_deleting() && object.has_finalizer(&names::finalizer(&plugin.name)) {
            true => format!(
                "{}; the object stays until its clean-up succeeds: mend the object or the plugin, or skip the clean-up by removing the finalizer {}",
                text::shorten(&failure.message, 700),
                names::finalizer(&plugin.name)
            ),
            false => failure.message.clone(),
        };
        self.object_state.events.record(plugin, object, &Event::warning(&failure.reason, &message)).await;
        if failure.permanent {
            controller_state.metrics.terminal_errors.inc();
            return Timer::Clear;
        }
        Timer::Set(failure.retry_after().unwrap_or(delay).max(BACKOFF.first))
    }

    fn conflicted(&mut self) -> Timer {
        self.object_state.conflicts += 1;
        if self.object_state.conflicts > ROUTINE_CONFLICTS {
            return Timer::Set(CONFLICT_BACKOFF.delay(self.object_state.conflicts - ROUTINE_CONFLICTS));
        }
        self.controller.state.queue.add(&self.item.key, Lane::Fresh, Cause::Conflict);
        Timer::Keep
    }
}
