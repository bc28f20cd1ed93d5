//! Supplies the machine code for a module's bytes, from the cache or the compiler.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use bytes::Bytes;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::cache::Cache;
use crate::code::Code;
use crate::compile::Compiler;
use crate::error::{Error, one_line};
use crate::shared_code::SharedCode;
use crate::split::{Split, split};
use crate::usable::{Compiled, Usable};

/// The first load that needs a shared module fills its cell, and the others wait for that.
type SharedCell = OnceCell<Arc<SharedCode>>;

/// Keeps a file in the cache, and a shared module findable by its digest.
type Claim = Arc<SharedCell>;

/// A plugin's code in memory, and the shared modules that it imports.
pub(crate) type Mapped = (Component, Arc<[Arc<wasmtime::Module>]>);

/// All the machine code of one plugin.
pub(crate) struct Supply {
    code: Usable<Component>,
    /// What `code` imports, in order.
    shared: Vec<Arc<SharedCode>>,
    claims: Vec<Claim>,
}

impl Supply {
    /// It may block on the disk.
    pub(crate) fn map(&mut self, engine: &Engine) -> wasmtime::Result<Mapped> {
        let shared = self.shared.iter().map(|code| code.load(engine)).collect::<Result<_, _>>()?;
        Ok((self.code.map(engine)?, shared))
    }
}

pub(crate) struct Supplier {
    compiler: Compiler,
    cache: Option<Cache>,
    runtime: Handle,
    /// By digest.
    claims: Mutex<HashMap<String, Weak<SharedCell>>>,
}

pub(crate) fn digest(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

impl Supplier {
    pub(crate) fn new(compiler: Compiler, cache: Option<Cache>, runtime: Handle) -> Arc<Supplier> {
        Arc::new(Supplier { compiler, cache, runtime, claims: Mutex::default() })
    }

    fn claim(&self, digest: &str) -> Claim {
        let mut claims = self.claims.lock();
        if claims.len() == claims.capacity() {
            claims.retain(|_, claim| claim.strong_count() > 0);
        }
        let known = claims.entry(digest.to_owned()).or_default();
        let claim = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&claim);
        claim
    }

    /// Whether the module with this digest has been compiled in one piece before.
    pub(crate) async fn has_whole(self: &Arc<Self>, digest: String) -> Result<bool, Error> {
        self.blocking(move |it| it.cache.as_ref().is_some_and(|cache| cache.has(&digest))).await
    }

    /// The code of `wasm`, whose digest that is, in one piece.
    pub(crate) async fn whole(
        self: &Arc<Self>,
        digest: String,
        wasm: &[u8],
        engine: &Engine,
    ) -> Result<Supply, Error> {
        let claim = self.claim(&digest);
        Ok(Supply { code: self.code(digest, wasm, engine).await?, shared: Vec::new(), claims: vec![claim] })
    }

    /// The code of `wasm` with its runtime shared, if it has one that can be.
    pub(crate) async fn in_parts(
        self: &Arc<Self>,
        wasm: Bytes,
        engine: &Engine,
    ) -> Result<Option<Supply>, Error> {
        let with_digest = |part: Vec<u8>| (digest(&part), part);
        let parts = self.blocking(move |_| {
            let Split { rest, shared } = split(&wasm)?;
            Some((with_digest(rest), shared.into_iter().map(with_digest).collect::<Vec<_>>()))
        });
        let Some(((digest, rest), shared)) = parts.await? else { return Ok(None) };
        let shared = shared.into_iter().map(|(digest, wasm)| async move {
            // The same core module compiles to something else as a plugin of its own.
            let digest = format!("{digest}-shared");
            let claim = self.claim(&digest);
            let supply = async || Ok(Arc::new(SharedCode::new(self.code(digest, &wasm, engine).await?)));
            Ok::<_, Error>((claim.get_or_try_init(supply).await?.clone(), claim.clone()))
        });
        let (shared, mut supply) =
            futures::try_join!(futures::future::try_join_all(shared), self.whole(digest, &rest, engine))?;
        for (code, claim) in shared {
            supply.shared.push(code);
            supply.claims.push(claim);
        }
        Ok(Some(supply))
    }

    /// A cached file that wasmtime refuses is compiled again.
    async fn code<T: Compiled>(
        self: &Arc<Self>,
        digest: String,
        wasm: &[u8],
        engine: &Engine,
    ) -> Result<Usable<T>, Error> {
        let engine = engine.clone();
        let check = move |code| Usable::check(code, &engine);
        let (key, checks) = (digest.clone(), check.clone());
        if let Some(code) = self.blocking(move |it| checks(it.cache.as_ref()?.get(&key)?).ok()).await? {
            return Ok(code);
        }
        tracing::debug!(%digest, bytes = wasm.len(), "compiling a module");
        let mut code = Code::from_compiler(self.compiler.compile(wasm, T::TARGET).await?);
        let kept = self.blocking(move |supplier| {
            if let Some(cache) = &supplier.cache {
                supplier.sweep();
                code = cache.put(&digest, code);
            }
            check(code)
        });
        kept.await?.map_err(|error| {
            Error::Unfit(format!("the module does not fit the sandbox: {}", one_line(error)))
        })
    }

    pub(crate) fn sweep(&self) {
        let Some(cache) = &self.cache else { return };
        let in_use: Vec<_> = {
            let mut claims = self.claims.lock();
            claims.retain(|_, claim| claim.strong_count() > 0);
            claims.keys().cloned().collect()
        };
        cache.sweep(&in_use);
    }

    pub(crate) async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Supplier) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (supplier, span) = (Arc::clone(self), tracing::Span::current());
        self.runtime.spawn_blocking(move || span.in_scope(|| work(&supplier))).await.map_err(interrupted)
    }
}

pub(crate) fn interrupted(error: tokio::task::JoinError) -> Error {
    Error::Compiler(one_line(error))
}
