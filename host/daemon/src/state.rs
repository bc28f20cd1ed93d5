//! The state folder: compiled modules, and the last good version of each plugin. The host runs
//! without it, with a warning, when it cannot be used.

use std::path::{Path, PathBuf};

use anyhow::Context;
use sha2::{Digest, Sha256};
use tholepin_devkit::tools;
use tholepin_sandbox::{Sandbox, Settings};

/// The folder for compiled modules that commands share when no state folder is named.
pub fn user_cache() -> Option<PathBuf> {
    Some(tools::cache_dir().ok()?.join("compiled"))
}

/// The state folder when none is named. Each combination of a server, a plugins folder and a shard
/// has its own, so that one's last good version never runs in another.
pub fn default_folder(server: &str, plugins: Option<&Path>, shard: Option<&str>) -> PathBuf {
    let plugins = plugins.and_then(|folder| std::path::absolute(folder).ok()).unwrap_or_default();
    let plugins: PathBuf = plugins.components().collect();
    let combination =
        Sha256::digest(format!("{server}\n{}\n{}", plugins.display(), shard.unwrap_or_default()));
    let states =
        tools::path_variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let base = states.map_or_else(|| ".tholepin".into(), |states| states.join("tholepin"));
    base.join(hex::encode(&combination[..8]))
}

/// A sandbox that compiles by running this program again, into `cache_dir`.
pub fn sandbox(cache_dir: Option<PathBuf>, total_memory: Option<u64>) -> anyhow::Result<Sandbox> {
    // This link outlives the file, which an upgrade may replace while the host runs.
    let own = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
    let program =
        own.map_or_else(std::env::current_exe, Ok).context("cannot find this program's own file")?;
    Ok(Sandbox::new(Settings { cache_dir, compiler: vec![program.into(), "compile".into()], total_memory })?)
}
