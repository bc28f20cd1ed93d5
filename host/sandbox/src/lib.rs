//! Compiles, limits and calls plugins. This is the only crate that knows wasmtime.
//!
//! Every call runs in a fresh instance, on threads that the sandbox owns. A guest has no files,
//! sockets, arguments or environment, and its clocks and randomness come from its snapshot. Whatever
//! it does, its call ends in an [`Outcome`], within its [`Limits`].
//!
//! [`Sandbox::load`] turns a file's bytes into a [`Module`], and a [`Guest`] calls one.

mod cache;
mod call;
mod code;
mod compile;
mod contract;
mod engine;
mod error;
mod guest;
pub mod limits;
mod loader;
mod memory;
mod module;
mod output;
mod scheduler;
mod threads;
mod verdict;
mod wasi;
mod wrap;

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

pub use crate::call::Outcome;
pub use crate::compile::compile_main;
pub use crate::error::Error;
pub use crate::guest::Guest;
pub use crate::limits::Limits;
pub use crate::module::Module;
pub use crate::output::LogLine;
pub use crate::wrap::component;

use crate::loader::Loader;
use crate::memory::Budget;
use crate::scheduler::Scheduler;

/// What holds for all the guests of a sandbox.
#[derive(Clone, Debug)]
pub struct Settings {
    /// A folder of the sandbox's own, for compiled modules. Without one, every start compiles again.
    pub cache_dir: Option<PathBuf>,
    /// The command that runs [`compile_main`]. The sandbox appends that function's arguments.
    pub compiler: Vec<OsString>,
    /// A bound on the memory of all running calls together, in bytes.
    pub total_memory: Option<u64>,
}

/// The engine, threads and cache that guests share. It is cheap to clone, and safe to drop anywhere.
#[derive(Clone)]
pub struct Sandbox {
    loader: Arc<Loader>,
    scheduler: Arc<Scheduler>,
    budget: Option<Budget>,
}

impl Sandbox {
    /// Starts the threads. A cache folder that cannot be used is a warning, not an error.
    pub fn new(settings: Settings) -> Result<Sandbox, Error> {
        let (engine, layout) = engine::for_calls()?;
        let budget = settings.total_memory.map(Budget::new);
        let scheduler = Arc::new(Scheduler::start(&engine)?);
        let loader = Arc::new(Loader::new(&engine, layout, settings, scheduler.runtime().clone())?);
        Ok(Sandbox { loader, scheduler, budget })
    }

    /// Makes a component or a core module ready to call.
    ///
    /// The same bytes give the same [`Module`] for as long as it is in use, and concurrent loads
    /// share one compilation, which stops when the last of them is dropped.
    pub async fn load(&self, wasm: bytes::Bytes) -> Result<Arc<Module>, Error> {
        self.loader.load(wasm).await
    }

    /// Deletes the least recently used compiled modules while the cache is past its bounds, sparing
    /// those in use. It blocks on the disk. Every compilation does this too.
    pub fn sweep(&self) {
        self.loader.sweep();
    }
}
