//! Loads a file's bytes as a [`Module`]. There is one per digest, taken from memory, the cache or the
//! compiler.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, WeakShared};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tholepin_model::source_section;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use wasmtime::Engine;
use wasmtime::component::{Component, Linker};

use crate::cache::Cache;
use crate::code::Code;
use crate::compile::Compiler;
use crate::engine::{Engines, LARGE_MODULE_BYTES};
use crate::error::{Error, one_line};
use crate::limits::MODULE_BYTES;
use crate::module::Module;
use crate::settings::Settings;
use crate::state::State;
use crate::{contract, wasi};

type Load = BoxFuture<'static, Result<Arc<Module>, Error>>;

/// Both are weak: a module goes with its last user, and a load stops when nobody waits for it.
enum ModuleSlot {
    Loading(WeakShared<Load>),
    Loaded(Weak<Module>),
}

impl ModuleSlot {
    fn join(&self) -> Option<Shared<Load>> {
        match self {
            ModuleSlot::Loading(load) => load.upgrade(),
            ModuleSlot::Loaded(module) => Some(std::future::ready(Ok(module.upgrade()?)).boxed().shared()),
        }
    }
}

pub(crate) struct Loader {
    small_linker: Arc<Linker<State>>,
    large_linker: Arc<Linker<State>>,
    compiler: Compiler,
    cache: Option<Cache>,
    runtime: Handle,
    entries: Mutex<HashMap<String, ModuleSlot>>,
}

impl Loader {
    pub(crate) fn new(engines: &Engines, settings: Settings, runtime: Handle) -> Result<Self, Error> {
        let linker = |engine| {
            let mut linker = Linker::new(engine);
            let linked = wasi::link(&mut linker).and_then(|()| contract::link(&mut linker));
            linked.map(|()| Arc::new(linker)).map_err(|error| Error::Start(one_line(error)))
        };
        Ok(Loader {
            small_linker: linker(&engines.small)?,
            large_linker: linker(&engines.large)?,
            compiler: Compiler::new(settings.compiler, engines.layout)?,
            cache: settings.cache_dir.and_then(|dir| Cache::open(dir, &engines.small)),
            runtime,
            entries: Mutex::default(),
        })
    }

    pub(crate) async fn load(self: &Arc<Self>, wasm: Bytes) -> Result<Arc<Module>, Error> {
        if wasm.is_empty() {
            return Err(Error::Empty);
        } else if !wasm.starts_with(b"\0asm") {
            return Err(Error::NotWasm);
        } else if wasm.len() > MODULE_BYTES {
            return Err(Error::TooBig(wasm.len()));
        }
        self.join_or_start(self.digest(wasm.clone()).await?, wasm).await
    }

    async fn digest(self: &Arc<Self>, bytes: Bytes) -> Result<String, Error> {
        self.blocking(move |_| format!("sha256:{}", hex::encode(Sha256::digest(bytes)))).await
    }

    fn join_or_start(self: &Arc<Self>, digest: String, wasm: Bytes) -> Shared<Load> {
        let mut entries = self.entries.lock();
        if let Some(load) = entries.get(&digest).and_then(ModuleSlot::join) {
            return load;
        }
        if entries.len() == entries.capacity() {
            entries.retain(|_, entry| entry.join().is_some());
        }
        let task = Arc::clone(self).build(digest.clone(), wasm).in_current_span();
        let task = AbortOnDropHandle::new(self.runtime.spawn(task));
        let load = task.map(|joined| joined.map_err(interrupted)?).boxed().shared();
        entries.extend(load.downgrade().map(|load| (digest, ModuleSlot::Loading(load))));
        load
    }

    async fn build(self: Arc<Self>, digest: String, wasm: Bytes) -> Result<Arc<Module>, Error> {
        let linker = if wasm.len() < LARGE_MODULE_BYTES { &self.small_linker } else { &self.large_linker };
        let size = wasm.len() as u64;
        let (code_digest, source, wasm) = match source_section::split(&wasm) {
            Some((interpreter, source)) => {
                let interpreter = wasm.slice_ref(interpreter);
                (self.digest(interpreter.clone()).await?, Some(source.into()), interpreter)
            }
            None => (digest.clone(), None, wasm),
        };
        let (key, engine) = (code_digest.clone(), linker.engine().clone());
        let cached = self.blocking(move |loader| loader.cached(&key, &engine)).await?;
        let image = match cached {
            Some(image) => image,
            None => {
                tracing::debug!(%digest, bytes = wasm.len(), "compiling a module");
                let code = Code::from_compiler(self.compiler.compile(&wasm).await?);
                let (key, engine) = (code_digest, linker.engine().clone());
                self.blocking(move |loader| loader.keep(&key, code, &engine)).await??
            }
        };
        let module = Arc::new(Module::new(linker, image, digest.clone(), size, source)?);
        self.entries.lock().insert(digest, ModuleSlot::Loaded(Arc::downgrade(&module)));
        Ok(module)
    }

    fn cached(&self, digest: &str, engine: &Engine) -> Option<(Code, Component)> {
        let mut code = self.cache.as_ref()?.get(digest)?;
        let component = code.load(engine).ok()?;
        Some((code, component))
    }

    fn keep(&self, digest: &str, mut code: Code, engine: &Engine) -> Result<(Code, Component), Error> {
        if let Some(cache) = &self.cache {
            self.sweep();
            code = cache.put(digest, code);
        }
        let component = code.load(engine).map_err(|error| {
            Error::Unfit(format!("the module does not fit the sandbox: {}", one_line(error)))
        })?;
        Ok((code, component))
    }

    pub(crate) fn sweep(&self) {
        let Some(cache) = &self.cache else { return };
        let in_use: Vec<_> = {
            let mut entries = self.entries.lock();
            entries.retain(|_, entry| entry.join().is_some());
            entries.keys().cloned().collect()
        };
        cache.sweep(&in_use);
    }

    async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Loader) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (loader, span) = (Arc::clone(self), tracing::Span::current());
        self.runtime.spawn_blocking(move || span.in_scope(|| work(&loader))).await.map_err(interrupted)
    }
}

fn interrupted(error: tokio::task::JoinError) -> Error {
    Error::Compiler(one_line(error))
}
