//! What follows from a reconcile: its log lines, events and figures, what is remembered of it, and
//! when the object is due again.

use std::sync::Arc;
use std::time::Duration;

use tholepin_cluster::Backoff;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{LastFailure, State};
use tholepin_model::object::Object;
use tholepin_model::plan::{Event, Writes};
use tholepin_model::spec::LogLevel;

use super::breaker;
use super::reconcile::Turn;
use crate::apply::Stop;
use crate::queue::{Cause, Lane, Timer};
use crate::telemetry::Verdict;

const BACKOFF: Backoff = Backoff { first: Duration::from_millis(5), longest: Duration::from_secs(300) };
/// This many conflicts in a row are answered at once. More mean a fight, which haste only feeds.
const ROUTINE_CONFLICTS: u32 = 4;
const CONFLICT_BACKOFF: Backoff =
    Backoff { first: Duration::from_millis(5), longest: Duration::from_secs(5) };

impl Turn<'_> {
    /// Ends the reconcile of `object`, which came to `result`.
    pub(super) async fn conclude(
        mut self,
        object: &Arc<Object>,
        result: Result<Option<Writes>, Stop>,
    ) -> Timer {
        self.live.finish();
        self.learn(result.is_ok());
        self.record(&result);
        if self.call.is_some() {
            self.watch_for_loop(object).await;
        }
        let work = &self.controller.work;
        let (verdict, timer) = match result {
            Ok(Some(writes)) => self.succeeded(object, writes).await,
            Err(Stop::Failed(failure)) => (Verdict::Error, self.failed(object, &failure).await),
            Err(Stop::Conflict) => (Verdict::Requeue, self.conflicted()),
            Ok(None) => {
                (self.memory.attempts, self.memory.conflicts) = (0, 0);
                work.failures.lock().remove(&self.item.key);
                return Timer::Clear;
            }
        };
        work.metrics.note(verdict, self.began.elapsed());
        if self.memory.conflicts > 0 {
            return timer;
        }
        let (timer, why) = self.memory.breaker.pace(timer);
        self.warn_of_loop(object, why).await;
        timer
    }

    fn record(&mut self, result: &Result<Option<Writes>, Stop>) {
        let Some(mut entry) = self.entry.take() else { return };
        entry.writes = self.applier.trail.sent.iter().map(|sent| sent.write.to_string()).collect();
        match result {
            Ok(_) => {}
            Err(Stop::Conflict) => entry.conflict = true,
            Err(Stop::Failed(failure)) => entry.failure = Some(failure.clone()),
        }
        self.controller.version.recorder.keep(entry);
    }

    async fn watch_for_loop(&mut self, object: &Arc<Object>) {
        let (trail, manager) = (&self.applier.trail, &self.controller.view.setup.manager);
        let why = self.memory.breaker.note(&trail.latest(object), manager, &self.item.causes, &trail.sent);
        self.warn_of_loop(object, why).await;
    }

    async fn warn_of_loop(&mut self, object: &Arc<Object>, why: Option<String>) {
        if let Some(why) = why {
            let version = &self.controller.version;
            version.log(LogLevel::Warn, format_args!("{why}"));
            self.memory.events.record(version, object, &Event::warning(breaker::REASON, &why)).await;
        }
    }

    /// Moves what the writes left behind into the object's memory.
    fn learn(&mut self, whole: bool) {
        let (version, trail, memory) = (&self.controller.version, &mut self.applier.trail, &mut *self.memory);
        for sent in &trail.sent {
            let routine = sent.write.action.is_none() && sent.write.key == self.item.key;
            version
                .log(if routine { LogLevel::Debug } else { LogLevel::Info }, format_args!("{}", sent.write));
        }
        // Only a reconcile that ran to its end shows which answers are still of use.
        if let Some(reads) = self.call.as_ref().filter(|_| whole) {
            memory.answers = reads.answers_used();
        }
        memory.answers.extend(trail.answers.drain());
        memory.unsettled.retain(|name| !trail.settled.contains(name) && !trail.unsettled.contains(name));
        memory.unsettled.append(&mut trail.unsettled);
        memory.doubts.retain(|old| !trail.doubts.iter().any(|new| new.is_about_the_same(old)));
        memory.doubts.append(&mut trail.doubts);
        memory.written.append(&mut trail.written);
        memory.echo = None;
    }

    /// Counts one more attempt that did not settle the object, and gives the delay before the next.
    fn back_off(&mut self, object: &Arc<Object>) -> Duration {
        let on_object = || {
            self.applier
                .trail
                .sent
                .iter()
                .filter(|sent| sent.before.as_ref().is_some_and(|o| o.uid() == object.uid()))
        };
        // A write that was not pinned may have brought someone else's change along.
        if on_object().next().is_some() && on_object().all(|sent| sent.write.pinned) {
            self.memory.echo = Some(self.applier.trail.latest(object).resource_version().into());
        }
        (self.memory.attempts, self.memory.conflicts) = (self.memory.attempts.saturating_add(1), 0);
        self.controller.work.metrics.retries.inc();
        BACKOFF.delay(self.memory.attempts)
    }

    async fn succeeded(&mut self, object: &Arc<Object>, writes: Writes) -> (Verdict, Timer) {
        let (controller, version) = (self.controller, &self.controller.version);
        let subject = self.call.as_ref().map(|reads| &reads.subject);
        let state = subject.map_or(State::Live, |subject| subject.state);
        self.memory.previous = subject
            .filter(|_| controller.view.setup.controller.previous)
            .map(|subject| subject.object.clone());
        controller.work.failures.lock().remove(&self.item.key);
        version.metrics.writes_saved.inc_by(writes.saved);
        for event in &writes.events {
            self.memory.events.record(version, object, event).await;
        }
        if let Some(reason) = &writes.retry {
            version.log(LogLevel::Debug, format_args!("will retry: {reason}"));
            let delay = self.back_off(object);
            return (
                Verdict::Requeue,
                Timer::Set(writes.requeue_after.map_or(delay, |asked| asked.min(delay))),
            );
        }
        (self.memory.attempts, self.memory.conflicts) = (0, 0);
        if state == State::Deleting && !writes.release && writes.requeue_after.is_none() {
            version.log(
                LogLevel::Info,
                format_args!("clean-up did not release the object, which waits for a change in what it read"),
            );
        }
        match writes.requeue_after {
            Some(delay) => (Verdict::RequeueAfter, Timer::Set(delay.max(BACKOFF.first))),
            None => (Verdict::Success, Timer::Clear),
        }
    }

    async fn failed(&mut self, object: &Arc<Object>, failure: &Failure) -> Timer {
        let (work, version) = (&self.controller.work, &self.controller.version);
        let delay = self.back_off(object);
        work.failures.lock().insert(self.item.key.clone(), LastFailure::new(failure, self.memory.attempts));
        version.note_failure(failure, self.memory.attempts);
        self.memory.events.record(version, object, &Event::warning(&failure.reason, &failure.message)).await;
        if failure.permanent {
            work.metrics.terminal_errors.inc();
            return Timer::Clear;
        }
        Timer::Set(failure.retry_after().unwrap_or(delay).max(BACKOFF.first))
    }

    fn conflicted(&mut self) -> Timer {
        self.memory.conflicts += 1;
        if self.memory.conflicts > ROUTINE_CONFLICTS {
            return Timer::Set(CONFLICT_BACKOFF.delay(self.memory.conflicts - ROUTINE_CONFLICTS));
        }
        self.controller.work.queue.add(&self.item.key, Lane::Fresh, Cause::Conflict);
        Timer::Keep
    }
}
