//! The handle on everything that guests share.

use std::sync::Arc;

use tokio::runtime::Handle;

use crate::engine;
use crate::error::Error;
use crate::loader::Loader;
use crate::memory::Budget;
use crate::module::Module;
use crate::scheduler::Scheduler;
use crate::settings::Settings;

/// The engine, threads and cache that guests share. It is cheap to clone, and safe to drop anywhere.
#[derive(Clone)]
pub struct Sandbox {
    pub(crate) loader: Arc<Loader>,
    pub(crate) scheduler: Arc<Scheduler>,
    pub(crate) budget: Option<Budget>,
}

impl Sandbox {
    /// Starts the threads. A cache folder that cannot be used is a warning, not an error.
    pub fn new(settings: Settings) -> Result<Sandbox, Error> {
        let engines = engine::for_calls()?;
        let budget = settings.total_memory.map(Budget::new);
        let scheduler = Arc::new(Scheduler::start(&engines)?);
        let loader = Arc::new(Loader::new(&engines, settings, scheduler.runtime().clone())?);
        Ok(Sandbox { loader, scheduler, budget })
    }

    /// Makes a component or a core module ready to call.
    ///
    /// The same bytes give the same [`Module`] for as long as it is in use, and concurrent loads
    /// share one compilation, which stops when the last of them is dropped.
    pub async fn load(&self, wasm: bytes::Bytes) -> Result<Arc<Module>, Error> {
        self.loader.load(wasm).await
    }

    /// The threads to serve webhooks on. A brief call that is made on one of them runs there, and wakes no other.
    pub fn webhook_threads(&self) -> Result<&Handle, Error> {
        self.scheduler.webhook_runtime()
    }

    /// Deletes the least recently used compiled modules while the cache is past its bounds, sparing
    /// those in use. It blocks on the disk. Every compilation does this too.
    pub fn sweep(&self) {
        self.loader.sweep();
    }
}
