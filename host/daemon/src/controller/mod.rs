//! A controller's loop: take a key, wait until the caches show its last writes, reconcile it.
//!
//! The [`Work`] outlives reloads and a [`Loop`] does not, so no key runs on two versions at once,
//! and no timer or tombstone is lost between them.

mod breaker;
mod outcome;
mod reconcile;
mod step;
mod wake;
mod work;

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
pub use step::Stepper;
use tholepin_model::plan::Stamps;
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tracing::Instrument;
pub use work::Work;

use crate::live::View;
use crate::plugin::Version;
use crate::queue::{Cause, Item, Timer};

/// One controller of one version, with the work that it serves.
struct Controller {
    version: Arc<Version>,
    view: Arc<View>,
    work: Arc<Work>,
    stamps: Mutex<Stamps>,
    go: watch::Receiver<bool>,
    halted: Mutex<bool>,
}

/// A controller at work. Dropping it stops it; reconciles in flight finish.
pub struct Loop {
    _listeners: Vec<Arc<wake::Waker>>,
    controller: Arc<Controller>,
    _dispatcher: AbortOnDropHandle<()>,
}

impl Loop {
    /// Serves `work` with `version` whenever `go` is true. Every object is reconciled once first.
    pub fn start(
        version: &Arc<Version>,
        view: &Arc<View>,
        work: &Arc<Work>,
        go: watch::Receiver<bool>,
        tasks: &TaskTracker,
    ) -> Loop {
        let (version, view, work) = (version.clone(), view.clone(), work.clone());
        work.metrics.workers.set(version.spec.limits.workers.into());
        let controller = Arc::new(Controller {
            version,
            view,
            work,
            stamps: Mutex::new(Stamps::ALL),
            go,
            halted: Mutex::new(false),
        });
        let listeners = wake::listen(&controller);
        let mut go = controller.go.clone();
        let started = *go.borrow_and_update() && controller.view.wait().is_none();
        if started {
            controller.enqueue_all(Cause::Start);
        }
        let (running, tasks) = (controller.clone(), tasks.clone());
        let dispatcher = tokio::spawn(async move {
            tokio::join!(running.dispatch(tasks), running.refill(go, started), running.resync());
        });
        Loop { _listeners: listeners, controller, _dispatcher: AbortOnDropHandle::new(dispatcher) }
    }

    /// Takes no key after this returns, and goes on noting changes until it is dropped.
    pub fn halt(&self) {
        *self.controller.halted.lock() = true;
    }
}

impl Controller {
    /// With one worker, each reconcile sees the writes of every earlier one.
    fn is_serial(&self) -> bool {
        self.version.spec.limits.workers == 1
    }

    async fn dispatch(self: &Arc<Self>, tasks: TaskTracker) {
        let mut go = self.go.clone();
        loop {
            self.work.queue.ready(if self.is_serial() { 1 } else { usize::MAX }).await;
            if go.wait_for(|go| *go).await.is_err() {
                return;
            }
            self.view.ready().await;
            // The key is chosen last, so that a fresh change can still go ahead while all workers are busy.
            let Ok(permit) = self.version.workers.clone().acquire_owned().await else { return };
            let halted = self.halted.lock();
            if *halted {
                return;
            }
            let may_go = *go.borrow();
            if let Some(item) = may_go.then(|| self.work.queue.take()).flatten() {
                let object = format_args!("{} {}", self.view.setup.kind(), item.key);
                let span = tracing::error_span!("reconcile", plugin = self.version.name, %object);
                tasks.spawn(self.clone().turn(item, permit).instrument(span));
            }
        }
    }

    /// Queues every object each time that the controller becomes able to run.
    async fn refill(&self, mut go: watch::Receiver<bool>, mut started: bool) {
        loop {
            if !std::mem::take(&mut started) {
                if go.wait_for(|go| *go).await.is_err() {
                    return;
                }
                self.view.ready().await;
                self.enqueue_all(Cause::Start);
            }
            tokio::select! {
                _ = go.changed() => {}
                () = self.view.wait_changed(None) => {}
            }
        }
    }

    async fn resync(&self) {
        let Some(period) = self.view.setup.controller.resync else { return };
        loop {
            tokio::time::sleep(period.0).await;
            self.enqueue_all(Cause::Resync);
        }
    }

    /// One key's turn: its reconcile, or the wait for the caches that must come first.
    async fn turn(self: Arc<Self>, item: Item, permit: OwnedSemaphorePermit) {
        let (queue, metrics) = (&self.work.queue, &self.work.metrics);
        let mut memory = self.work.recall(&item.key);
        if self.is_serial() {
            memory.written.extend(self.work.writes_of_all());
        }
        memory.written.retain(|written| !self.view.shows(written));
        let timer = if memory.written.is_empty() {
            let began = Instant::now();
            metrics.queue_seconds.observe(item.waited.as_secs_f64());
            metrics.active.inc();
            let timer = self.reconcile(&item, &mut memory).await;
            metrics.active.dec();
            metrics.work_seconds.observe(began.elapsed().as_secs_f64());
            timer
        } else {
            // Due again, and still busy: it waits without a worker.
            item.causes.iter().for_each(|cause| queue.add(&item.key, item.lane, cause.clone()));
            drop(permit);
            let caught_up = self.view.catch_up(&memory.written);
            self.version.retired.run_until_cancelled(caught_up).await;
            Timer::Keep
        };
        memory.written.retain(|written| !self.view.shows(written));
        if self.is_serial() {
            self.work.share_writes(std::mem::take(&mut memory.written));
        }
        self.work.remember(&item.key, memory);
        queue.done(&item.key, timer);
    }
}
