//! One call, in a fresh instance. [`Call::store`] is the whole policy that it runs under.

use std::sync::Arc;
use std::time::Duration;

use tholepin_model::failure::{Failure, LIMIT_EXCEEDED};
use tholepin_model::inputs::Entropy;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store, UpdateDeadline};

use crate::exports::Export;
use crate::limits::{ARGUMENT_BYTES, HANDLES, Limits};
use crate::memory::{Meter, Share};
use crate::module::Module;
use crate::output::LogLine;
use crate::scheduler::{BRIEF_CALL, LONG_CALL, Lane, Scheduler};
use crate::state::{State, Waits};
use crate::verdict;
use crate::wasi_context::Wasi;

/// A cached read never takes this long, however busy the machine.
const LONG_WAIT: Duration = Duration::from_millis(250);

/// The result of a call, with its log and resource usage.
#[derive(Debug)]
pub struct Outcome<T> {
    /// What the plugin returned, or why it did not.
    pub result: Result<T, Failure>,
    /// What it logged and printed, also if it failed.
    pub log: Vec<LogLine>,
    /// How long it ran on a thread. Time spent waiting for a slot, a core or a reply does not count.
    pub guest_time: Duration,
    /// Bytes in its memories and tables at the end.
    pub peak_memory: u64,
}

impl<T> Outcome<T> {
    /// The outcome of a call that the host could not make.
    pub(crate) fn failed(failure: Failure) -> Self {
        Outcome { result: Err(failure), log: Vec::new(), guest_time: Duration::ZERO, peak_memory: 0 }
    }
}

/// Facts about a call that decide how its plugin's next calls are scheduled.
#[derive(Default)]
pub(crate) struct CallStats {
    /// It ran out of time, or was long and passed another limit, by its own doing.
    pub(crate) overran: bool,
    pub(crate) was_brief: bool,
    pub(crate) was_long: bool,
    /// It held its slot while it slept, or waited for the network.
    pub(crate) waited: bool,
    pub(crate) wanted_memory: u64,
}

/// A call that has its slot.
pub(crate) struct Call {
    pub(crate) module: Arc<Module>,
    pub(crate) limits: Limits,
    pub(crate) lane: Lane,
    pub(crate) likely_long: bool,
    pub(crate) entropy: Entropy,
    pub(crate) share: Option<Share>,
}

impl Call {
    fn store(&mut self, engine: &Engine) -> Store<State> {
        let output = Arc::default();
        let mut table = ResourceTable::new();
        table.set_max_capacity(HANDLES);
        let state = State {
            snapshot: None,
            source: self.module.source.clone(),
            entropy: self.entropy.clone(),
            table,
            wasi: Wasi::new(&self.entropy, &output),
            output,
            waits: Waits::default(),
            built: 0,
            memory: Meter::new(self.limits.memory, self.share.take()),
        };
        let mut store = Store::new(engine, state);
        store.limiter(|state| &mut state.memory);
        store.set_max_component_handles(HANDLES);
        store.set_hostcall_fuel(ARGUMENT_BYTES);
        // The next tick may be a moment away, and most calls need less than a whole one.
        store.set_epoch_deadline(2);
        store.epoch_deadline_callback(|_| {
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        store
    }

    pub(crate) async fn run<E: Export>(
        mut self,
        export: E,
        scheduler: &Scheduler,
    ) -> (Outcome<E::Output>, CallStats) {
        let (linked, _running) = match self.module.wake(scheduler.runtime()) {
            Ok(woken) => woken,
            Err(failure) => return (Outcome::failed(failure), CallStats::default()),
        };
        let mut store = self.store(linked.pre.engine());
        // It has 10 KB, which would be copied with each future around it.
        let work = Box::pin(async {
            let instance = linked.pre.instantiate_async(&mut store).await?;
            export.call((&linked, instance), &mut store).await
        });
        // A guest yields at each tick, so this one timeout stops loops, sleeps and host calls alike.
        let (ended, guest_time) = scheduler
            .drive(self.lane, self.likely_long, tokio::time::timeout(self.limits.timeout, work))
            .await;

        let state = store.into_data();
        let (log, last_words) = std::mem::take(&mut *state.output.lock()).finish();
        let waited = state.waits.total() > self.limits.timeout / 2;
        let (timed_out, was_long) = (ended.is_err(), guest_time > LONG_CALL);
        let result = match ended {
            Ok(Ok(returned)) => returned,
            Ok(Err(error)) => Err(verdict::aborted(&error, &last_words, state.memory.refused, self.limits)),
            Err(_) => Err(verdict::timed_out(state.waits.current.map(|(method, _)| method), self.limits)),
        };
        let passed_limit = result.as_ref().is_err_and(|failure| failure.reason == LIMIT_EXCEEDED)
            && !state.memory.crowded_out;
        let stats = CallStats {
            overran: if timed_out { !waited } else { was_long && passed_limit },
            was_brief: guest_time < BRIEF_CALL,
            was_long,
            waited: state.waits.total().max(state.wasi.longest_sleep) > LONG_WAIT,
            wanted_memory: state.memory.wanted,
        };
        (Outcome { result, log, guest_time, peak_memory: state.memory.used }, stats)
    }
}
