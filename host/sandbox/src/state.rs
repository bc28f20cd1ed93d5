//! What host functions can reach during one call.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tholepin_model::inputs::Entropy;
use tholepin_model::snapshot::Snapshot;
use wasmtime::component::ResourceTable;

use crate::memory::Meter;
use crate::output::Output;
use crate::wasi_context::Wasi;

/// What host functions reach during a call.
pub(crate) struct State {
    pub(crate) snapshot: Option<Snapshot>,
    /// What an interpreter is to run.
    pub(crate) source: Option<Arc<str>>,
    pub(crate) entropy: Entropy,
    pub(crate) table: ResourceTable,
    pub(crate) output: Arc<Mutex<Output>>,
    pub(crate) wasi: Wasi,
    pub(crate) waits: Waits,
    /// Bytes of plans and failures so far.
    pub(crate) built: usize,
    pub(crate) memory: Meter,
}

/// The time that a call has spent waiting for the host's answers.
#[derive(Default)]
pub(crate) struct Waits {
    past: Duration,
    pub(crate) current: Option<(&'static str, Instant)>,
}

impl Waits {
    pub(crate) async fn on<T>(&mut self, method: &'static str, answer: impl Future<Output = T>) -> T {
        let started = Instant::now();
        self.current = Some((method, started));
        let answer = answer.await;
        self.current = None;
        self.past += started.elapsed();
        answer
    }

    pub(crate) fn total(&self) -> Duration {
        self.past + self.current.map_or(Duration::ZERO, |(_, started)| started.elapsed())
    }
}
