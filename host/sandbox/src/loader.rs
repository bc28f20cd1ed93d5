//! Loads a file's bytes as a [`Module`]. There is one per digest.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, OptionFuture, Shared, WeakShared};
use parking_lot::Mutex;
use tholepin_model::source_section;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use wasmtime::component::Linker;

use crate::cache::Cache;
use crate::compile::Compiler;
use crate::engine::{Engines, LARGE_MODULE_BYTES};
use crate::error::{Error, one_line};
use crate::limits::MODULE_BYTES;
use crate::mappings::Mappings;
use crate::module::Module;
use crate::settings::Settings;
use crate::state::State;
use crate::supplier::{self, Supplier, interrupted};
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
    supplier: Arc<Supplier>,
    mappings: Arc<Mappings>,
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
            supplier: Supplier::new(
                Compiler::new(settings.compiler, engines.layout)?,
                settings.cache_dir.and_then(|dir| Cache::open(dir, &engines.small)),
                runtime.clone(),
            ),
            mappings: Arc::default(),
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
        self.supplier.blocking(move |_| supplier::digest(&bytes)).await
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
        let (size, is_large) = (wasm.len() as u64, wasm.len() >= LARGE_MODULE_BYTES);
        let linker = if is_large { &self.large_linker } else { &self.small_linker };
        let (code, source) = source_section::split(&wasm)
            .map_or((wasm.clone(), None), |(interpreter, source)| {
                (wasm.slice_ref(interpreter), Some(Arc::from(source)))
            });
        let link = async |supply| {
            let (linker, digest, source) = (linker.clone(), digest.clone(), source.clone());
            let mappings = self.mappings.clone();
            self.supplier
                .blocking(move |_| Module::new(&linker, mappings, supply, digest, size, source))
                .await?
        };
        let code_digest = if source.is_some() { self.digest(code.clone()).await? } else { digest.clone() };
        // A large module is compiled whole only if it does not work in parts, so that is not tried again.
        let tries_parts = is_large && !self.supplier.has_whole(code_digest.clone()).await?;
        let in_parts = async {
            let supply =
                if tries_parts { self.supplier.in_parts(code.clone(), linker.engine()).await? } else { None };
            OptionFuture::from(supply.map(&link)).await.transpose()
        };
        let module = match in_parts.await {
            Ok(Some(module)) => module,
            // Only the module as it was written can show that it is unfit.
            Ok(None) | Err(Error::Unfit(_)) => {
                link(self.supplier.whole(code_digest, &code, linker.engine()).await?).await?
            }
            Err(error) => return Err(error),
        };
        let module = Arc::new(module);
        self.entries.lock().insert(digest, ModuleSlot::Loaded(Arc::downgrade(&module)));
        Ok(module)
    }

    pub(crate) fn sweep(&self) {
        self.supplier.sweep();
    }
}
