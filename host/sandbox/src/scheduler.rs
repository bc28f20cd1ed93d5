//! The threads that guests run on, and the slots that limit how many calls run at once.
//!
//! Guests never run on the host's threads, so none can delay a watch or a Lease renewal. A running guest is
//! made to yield at every tick, and slots are given first come, first served. Long calls share all cores
//! but one, which stays free for the host and for short calls.
//!
//! Webhooks are served on threads of their own, so that a request waits for no reconcile. A webhook whose calls
//! are brief begins each on the thread that read the request, since waking another would take as long as the call.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::Engine;

use crate::engine::Engines;
use crate::error::Error;
use crate::limits::{DEMOTED_SLOTS, DEMOTED_WEBHOOK_SLOTS, IO_SLOTS, SLOTS, WEBHOOK_SLOTS};
use crate::priority::{GivingWay, lower_priority, wake_promptly};
use crate::threads::Threads;

/// The longest that a guest keeps a thread from the others.
const TICK: Duration = Duration::from_millis(2);

/// The time between ticks while they find no guest running. Calls come and go between two of them
/// without waking the ticker, which costs as much as a short call.
const SLOW_TICK: Duration = Duration::from_millis(10);

/// After so many of those with no call, the ticker waits for one.
const SLOW_TICKS: u32 = 50;

/// A call that has been on a thread for this long is a long one.
pub(crate) const LONG_CALL: Duration = Duration::from_millis(20);

/// A call that ends within this time is a brief one.
pub(crate) const BRIEF_CALL: Duration = Duration::from_millis(1);

/// Threads beyond one for each core, for the calls that have not yet been made to yield.
const SPARE_THREADS: usize = 2;

/// Which threads a call runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Normal,
    /// One low-priority thread, for plugins that keep overrunning.
    Demoted,
}

/// A permit to hold an instance. It must outlive the instance, or the instance pool could be exhausted.
pub(crate) type Slot = [Option<OwnedSemaphorePermit>; 3];

pub(crate) struct Scheduler {
    runtime: Detached,
    webhook_runtime: OnceLock<Detached>,
    normal: Threads,
    demoted: Threads,
    slots: Arc<Semaphore>,
    io_slots: Arc<Semaphore>,
    demoted_slots: Arc<Semaphore>,
    webhook_slots: Arc<Semaphore>,
    demoted_webhook_slots: Arc<Semaphore>,
    long_turns: Semaphore,
    ticks: Arc<Ticks>,
    ticker: Thread,
}

#[derive(Default)]
struct Ticks {
    /// Guests that are on a thread right now. Those that wait need no ticks.
    running: AtomicUsize,
    /// Whether a guest has run since the last tick.
    ran: AtomicBool,
    stopped: AtomicBool,
}

impl Scheduler {
    pub(crate) fn start(engines: &Engines) -> Result<Scheduler, Error> {
        let cores = cores();
        let runtime = Detached::start("sandbox", 1, 4, || {})?;
        let normal =
            Threads::start("guest", (cores, SPARE_THREADS), &runtime.handle, || {}).map_err(cannot)?;
        let demoted =
            Threads::start("guest-demoted", (1, 0), &runtime.handle, lower_priority).map_err(cannot)?;
        let ticks = Arc::new(Ticks::default());
        let (engines, shared) = ([engines.small.clone(), engines.large.clone()], Arc::clone(&ticks));
        let ticker =
            thread::Builder::new().name("guest-ticker".into()).spawn(move || tick(&engines, &shared));
        Ok(Scheduler {
            runtime,
            webhook_runtime: OnceLock::new(),
            normal,
            demoted,
            slots: Arc::new(Semaphore::new(SLOTS)),
            io_slots: Arc::new(Semaphore::new(IO_SLOTS)),
            demoted_slots: Arc::new(Semaphore::new(DEMOTED_SLOTS)),
            webhook_slots: Arc::new(Semaphore::new(WEBHOOK_SLOTS)),
            demoted_webhook_slots: Arc::new(Semaphore::new(DEMOTED_WEBHOOK_SLOTS)),
            long_turns: Semaphore::new((cores - 1).max(1)),
            ticks,
            ticker: ticker.map_err(cannot)?.thread().clone(),
        })
    }

    /// For loads and timers. No guest runs on it.
    pub(crate) fn runtime(&self) -> &Handle {
        &self.runtime.handle
    }

    /// The runtime that serves webhooks. It starts at the first use.
    pub(crate) fn webhook_runtime(&self) -> Result<&Handle, Error> {
        if let Some(runtime) = self.webhook_runtime.get() {
            return Ok(&runtime.handle);
        }
        let started = Detached::start("webhook", cores(), WEBHOOK_SLOTS, wake_promptly)?;
        Ok(&self.webhook_runtime.get_or_init(|| started).handle)
    }

    /// Runs `call` on the threads of `lane`. One that is `likely_brief`, and made on a thread that serves webhooks,
    /// stays there until it first waits or is made to yield.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        likely_brief: bool,
        call: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let is_current =
            |runtime: &Detached| Handle::try_current().is_ok_and(|it| it.id() == runtime.handle.id());
        if !(likely_brief && lane == Lane::Normal && self.webhook_runtime.get().is_some_and(is_current)) {
            return self.threads(lane).spawn(call).await;
        }
        let mut call = Box::pin(call);
        match futures::poll!(call.as_mut()) {
            Poll::Ready(output) => output,
            Poll::Pending => self.threads(lane).spawn(call).await,
        }
    }

    fn threads(&self, lane: Lane) -> &Threads {
        match lane {
            Lane::Normal => &self.normal,
            Lane::Demoted => &self.demoted,
        }
    }

    /// Waits for a slot. The narrowest share is taken first, so that a call holds no room that
    /// others could use while it waits for its own kind. A plugin that is not known to wait has `own` slots,
    /// each of which will do in place of one for waiting calls.
    pub(crate) async fn slot(&self, lane: Lane, own: Option<&Arc<Semaphore>>) -> Slot {
        [
            take(&self.demoted_slots, lane == Lane::Demoted).await,
            match own {
                Some(own) => tokio::select! {
                    biased;
                    permit = take(own, true) => permit,
                    permit = take(&self.io_slots, true) => permit,
                },
                None => take(&self.io_slots, true).await,
            },
            take(&self.slots, true).await,
        ]
    }

    /// Waits for a slot that no reconcile can take.
    pub(crate) async fn webhook_slot(&self, lane: Lane) -> Slot {
        [
            take(&self.demoted_webhook_slots, lane == Lane::Demoted).await,
            None,
            take(&self.webhook_slots, true).await,
        ]
    }

    /// Drives guest code with the ticks running, and returns how long it was on a thread.
    pub(crate) async fn drive<T>(
        &self,
        lane: Lane,
        likely_long: bool,
        guest: impl Future<Output = T>,
    ) -> (T, Duration) {
        let mut guest = pin!(guest);
        let mut busy = Duration::ZERO;
        loop {
            // The low-priority thread may itself be starved, so it must not hold a permit for long calls.
            let is_long = (likely_long || busy > LONG_CALL) && lane == Lane::Normal;
            let turn = if is_long { self.long_turns.acquire().await.ok() } else { None };
            let giving_way = (likely_long || busy > TICK).then(GivingWay::begin);
            let (running, started) = (Running::enter(self), Instant::now());
            let poll = futures::poll!(guest.as_mut());
            busy += started.elapsed();
            drop((running, giving_way, turn));
            match poll {
                Poll::Ready(output) => return (output, busy),
                Poll::Pending => futures::pending!(),
            }
        }
    }
}

fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(32)
}

fn cannot(error: std::io::Error) -> Error {
    Error::Start(format!("cannot start a thread: {error}"))
}

async fn take(share: &Arc<Semaphore>, applies: bool) -> Option<OwnedSemaphorePermit> {
    if applies { Arc::clone(share).acquire_owned().await.ok() } else { None }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.ticks.stopped.store(true, Ordering::SeqCst);
        self.ticker.unpark();
    }
}

struct Running<'a>(&'a Ticks);

impl<'a> Running<'a> {
    fn enter(scheduler: &'a Scheduler) -> Self {
        scheduler.ticks.running.fetch_add(1, Ordering::SeqCst);
        if !scheduler.ticks.ran.swap(true, Ordering::SeqCst) {
            scheduler.ticker.unpark();
        }
        Running(&scheduler.ticks)
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.running.fetch_sub(1, Ordering::SeqCst);
    }
}

fn tick(engines: &[Engine], ticks: &Ticks) {
    let (mut busy, mut idle) = (0, SLOW_TICKS);
    while !ticks.stopped.load(Ordering::SeqCst) {
        let ran = ticks.ran.swap(false, Ordering::SeqCst);
        let running = ticks.running.load(Ordering::SeqCst) > 0;
        // A tick may fall between two time slices of a guest, so one idle tick does not slow the ticker.
        busy = if running { 2 } else { u32::saturating_sub(busy, 1) };
        idle = if ran || running { 0 } else { idle + 1 };
        if idle > SLOW_TICKS {
            idle = SLOW_TICKS;
            thread::park();
            continue;
        }
        thread::sleep(if busy > 0 { TICK } else { SLOW_TICK });
        engines.iter().for_each(Engine::increment_epoch);
    }
}

/// A runtime that can be dropped inside async code, its own included.
struct Detached {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Detached {
    fn start(name: &str, workers: usize, blocking_threads: usize, on_start: fn()) -> Result<Detached, Error> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(workers)
            .max_blocking_threads(blocking_threads)
            .thread_name(name)
            .on_thread_start(on_start)
            .enable_all()
            .build()
            .map_err(cannot)?;
        Ok(Detached { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }
}

impl Drop for Detached {
    fn drop(&mut self) {
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
