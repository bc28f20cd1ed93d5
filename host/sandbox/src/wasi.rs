//! Links WASI to a call's context. The monotonic clock is ours, so that it follows the guest's sleeps.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, Pollable};
use wasmtime_wasi::{WasiCtxView, WasiView};

use crate::state::State;

pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    monotonic_clock::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    linker.allow_shadowing(false);
    Ok(())
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi.context, table: &mut self.table }
    }
}

impl monotonic_clock::Host for State {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(self.wasi.monotonic.load(Ordering::Relaxed))
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, when: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let sleep = Duration::from_nanos(when.saturating_sub(self.wasi.monotonic.load(Ordering::Relaxed)));
        self.wasi.longest_sleep = self.wasi.longest_sleep.max(sleep);
        let timer = self.table.push(Timer { clock: Arc::clone(&self.wasi.monotonic), when })?;
        wasmtime_wasi::p2::subscribe(&mut self.table, timer)
    }

    fn subscribe_duration(&mut self, duration: u64) -> wasmtime::Result<Resource<DynPollable>> {
        let now = self.now()?;
        self.subscribe_instant(now.saturating_add(duration))
    }
}

struct Timer {
    clock: Arc<AtomicU64>,
    when: u64,
}

#[async_trait::async_trait]
impl Pollable for Timer {
    /// The wait is real, or a plugin that pauses between requests would hammer its endpoint.
    async fn ready(&mut self) {
        let left = Duration::from_nanos(self.when.saturating_sub(self.clock.load(Ordering::Relaxed)));
        // The timer would round a runtime's short pauses up to a millisecond.
        if left >= Duration::from_millis(1) {
            tokio::time::sleep(left).await;
        }
        self.clock.fetch_max(self.when, Ordering::Relaxed);
    }
}
