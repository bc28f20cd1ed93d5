//! Takes keys from the queue and gives each to a worker, once the caches show its last writes.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::time::Instant;

use futures::FutureExt;
use parking_lot::Mutex;
use tholepin_cluster::Backoff;
use tholepin_cluster::trace::Span;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::LastFailure;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Instrument;

use super::context::Controller;
use super::first_pass;
use super::reconcile::reconcile;
use super::state::ControllerState;
use super::state::ObjectState;
use super::trial::Side;
use super::wake;
use crate::live::View;
use crate::metrics::ReconcileResult;
use crate::plugin::LoadedPlugin;
use crate::queue::{Cause, Item, Timer};

const AFTER_PANIC: Backoff = Backoff { first: Duration::from_secs(2), longest: Duration::from_secs(300) };

/// A running controller. Dropping it stops it; reconciles in flight finish.
pub(super) struct Loop {
    pub controller: Arc<Controller>,
    _listeners: Vec<Arc<wake::Waker>>,
    halt: Arc<Halt>,
    _dispatcher: AbortOnDropHandle<()>,
}

/// The part of the runtime that a loop needs.
pub(super) struct Tasks {
    pub tasks: TaskTracker,
    pub stopping: CancellationToken,
}

struct Halt {
    /// It is held while a key is taken, so that none is taken once it is set.
    is_set: Mutex<bool>,
    /// Ends the waits for the caches. It is also cancelled when the host stops.
    waits: CancellationToken,
}

impl Loop {
    /// Reconciles with `plugin` whenever `enabled` is true. Every object is reconciled once first.
    pub fn start(
        Tasks { tasks, stopping }: &Tasks,
        plugin: &Arc<LoadedPlugin>,
        view: &Arc<View>,
        state: &Arc<ControllerState>,
        mut enabled: watch::Receiver<bool>,
    ) -> Loop {
        state.metrics.workers.set(plugin.spec.limits.workers.into());
        let controller = Controller::new(plugin, view, state, enabled.clone(), Side::Old);
        let listeners = wake::listen(&controller);
        let started = *enabled.borrow_and_update() && view.wait().is_none();
        if started {
            controller.enqueue_all(Cause::Start);
        }
        let halt = Arc::new(Halt { is_set: Mutex::new(false), waits: stopping.child_token() });
        let (halted, tasks, kept) = (halt.clone(), tasks.clone(), controller.clone());
        let span = tracing::error_span!(parent: None, "route", plugin = plugin.name);
        let dispatcher = tokio::spawn(async move {
            tokio::join!(
                controller.dispatch(&halted, tasks),
                controller.refill(enabled, started),
                controller.resync(),
                halted.waits.run_until_cancelled(Box::pin(controller.route_changes()).instrument(span))
            );
        });
        Loop {
            controller: kept,
            _listeners: listeners,
            halt,
            _dispatcher: AbortOnDropHandle::new(dispatcher),
        }
    }

    /// Stops taking keys from the queue. Changes are still enqueued until the loop is dropped.
    pub fn halt(&self) {
        *self.halt.is_set.lock() = true;
        self.halt.waits.cancel();
    }
}

impl Controller {
    /// With one worker, each reconcile sees the writes of every earlier one.
    fn is_serial(&self) -> bool {
        self.plugin.spec.limits.workers == 1
    }

    async fn dispatch(self: &Arc<Self>, halt: &Halt, tasks: TaskTracker) {
        let mut enabled = self.enabled.clone();
        loop {
            self.state.queue.ready(if self.is_serial() { 1 } else { usize::MAX }).await;
            if enabled.wait_for(|enabled| *enabled).await.is_err() {
                return;
            }
            self.view.ready().await;
            if self.is_starting.swap(false, Ordering::Relaxed) {
                first_pass::wait_for_turn(&self.plugin.throttle.first_passes, &self.state.queue).await;
                continue;
            }
            // The key is chosen last, so that a fresh change can still go ahead while all workers are busy.
            let Ok(permit) = self.plugin.throttle.workers.clone().acquire_owned().await else { return };
            let halted = halt.is_set.lock();
            if *halted {
                return;
            }
            let is_enabled = *enabled.borrow();
            if let Some(item) = is_enabled.then(|| self.state.queue.take()).flatten() {
                tasks.spawn(self.version_for(&item.key).process(item, permit, halt.waits.clone()));
            }
        }
    }

    /// Queues every object each time that the controller becomes able to run.
    async fn refill(&self, mut enabled: watch::Receiver<bool>, mut started: bool) {
        loop {
            if !std::mem::take(&mut started) {
                if enabled.wait_for(|enabled| *enabled).await.is_err() {
                    return;
                }
                self.view.ready().await;
                self.enqueue_all(Cause::Start);
            }
            tokio::select! {
                _ = enabled.changed() => {}
                () = self.view.wait_changed(None) => {}
            }
        }
    }

    async fn resync(&self) {
        let Some(period) = self.view.config.controller.resync else { return };
        loop {
            tokio::time::sleep(period.0).await;
            self.enqueue_all(Cause::Resync);
        }
    }

    /// A panic in the host fails only one reconcile. What that reconcile wrote is unknown, so the next one
    /// is delayed to let the caches catch up.
    fn after_panic(&self, item: &Item, object_state: &mut ObjectState) -> Timer {
        let failure = Failure::crashed("the host failed during the reconcile: its log has the panic");
        object_state.attempts = object_state.attempts.saturating_add(1);
        self.state
            .failures
            .lock()
            .insert(item.key.clone(), LastFailure::new(&failure, object_state.attempts));
        self.plugin.telemetry.note_failure(&failure, object_state.attempts);
        self.state.metrics.note(ReconcileResult::Error, Duration::ZERO);
        Timer::Set(AFTER_PANIC.delay(object_state.attempts))
    }

    /// The reconcile of `item` in the trace and in the log.
    fn spans(&self, item: &Item) -> (Span, tracing::Span) {
        let (plugin, kind, key) = (&self.plugin, self.view.config.kind(), &item.key);
        let trace = Span::after_wait(|| format!("reconcile {}/{kind}", plugin.name), item.waited);
        trace.note("tholepin.plugin", || plugin.name.clone());
        trace.note("tholepin.module.digest", || plugin.digest.clone());
        trace.note("tholepin.reconcile.id", || item.id as i64);
        trace.note("tholepin.object.name", || key.name.to_string());
        key.namespace().inspect(|namespace| trace.note("k8s.namespace.name", || namespace.to_string()));
        let log = tracing::error_span!(
            parent: None,
            "reconcile",
            plugin = plugin.name,
            object = %format_args!("{kind} {key}"),
            namespace = key.namespace(),
            name = &*key.name,
            reconcileID = item.id,
            digest = plugin.digest,
            traceID = trace.trace_id(),
        );
        (trace, log)
    }

    /// Reconciles one key, or waits for the caches to show its last writes.
    async fn process(
        self: Arc<Self>,
        mut item: Item,
        permit: OwnedSemaphorePermit,
        halted: CancellationToken,
    ) {
        let (queue, metrics) = (&self.state.queue, &self.state.metrics);
        let mut object_state = self.state.recall(&item.key);
        if self.is_serial() {
            object_state.expectations.extend(self.state.writes_of_all());
        }
        object_state.expectations.retain(|expected| !self.view.shows(expected));
        let timer = if object_state.expectations.is_empty() {
            let began = Instant::now();
            metrics.queue_seconds.observe(item.waited.as_secs_f64());
            metrics.active.inc();
            item.id = self.plugin.telemetry.recorder.new_id();
            let (trace, log) = self.spans(&item);
            let work = trace.around(reconcile(&self, &item, &mut object_state)).instrument(log.clone());
            let reconciled = AssertUnwindSafe(work).catch_unwind().await;
            let timer =
                reconciled.unwrap_or_else(|_| log.in_scope(|| self.after_panic(&item, &mut object_state)));
            self.canary().inspect(|canary| canary.trial.end(&item.key));
            metrics.active.dec();
            metrics.work_seconds.observe(began.elapsed().as_secs_f64());
            timer
        } else {
            // The key is queued again but stays busy, so it waits without occupying a worker.
            item.causes.iter().for_each(|cause| queue.add(&item.key, item.lane, cause.clone()));
            drop(permit);
            let caught_up = self.view.catch_up(&object_state.expectations);
            halted.run_until_cancelled(caught_up).await;
            Timer::Keep
        };
        object_state.expectations.retain(|expected| !self.view.shows(expected));
        if self.is_serial() {
            self.state.share_writes(std::mem::take(&mut object_state.expectations));
        }
        self.state.remember(&item.key, object_state, || self.must_remember(&item.key));
        queue.done(&item.key, timer);
    }
}
