//! Opens a module for a command that runs it outside the daemon. Compiled code is kept in the user's
//! cache, so only the first run after a build waits for the compiler.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tholepin_devkit::progress;
use tholepin_sandbox::limits::MODULE_BYTES;
use tholepin_sandbox::{Module, Sandbox};

use tholepin_runtime::files::user_cache;
use tholepin_runtime::shared::sandbox;

/// A load that takes longer than this is compiling, and the user is told so.
const PATIENCE: Duration = Duration::from_secs(1);

pub async fn open(path: &Path) -> Result<(Sandbox, Arc<Module>)> {
    load(read(path)?, path).await
}

/// The bytes of a module's file.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut wasm = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MODULE_BYTES as u64 + 1).read_to_end(&mut wasm))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(wasm.len() <= MODULE_BYTES, "{} is past the limit of {} MiB", path.display(), MODULE_BYTES >> 20);
    Ok(wasm)
}

/// As [`open`], for bytes that came from `path`.
pub async fn load(wasm: Vec<u8>, path: &Path) -> Result<(Sandbox, Arc<Module>)> {
    // The sandbox warns if its cache cannot be used, which is why every run would be slow.
    let warnings =
        tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(std::io::stderr);
    let _ = warnings.without_time().with_target(false).with_ansi(false).try_init();
    let sandbox = sandbox(user_cache(), None)?;
    let module = {
        let mut load = std::pin::pin!(sandbox.load(wasm.into()));
        match tokio::time::timeout(PATIENCE, &mut load).await {
            Ok(loaded) => loaded,
            Err(_) => {
                let _step = progress::step(format!("Compiling {} for this machine", path.display()));
                load.await
            }
        }
    };
    Ok((sandbox, module.with_context(|| path.display().to_string())?))
}
