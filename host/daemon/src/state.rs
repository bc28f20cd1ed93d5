//! The state folder: compiled modules, and the last good version of each plugin. The host runs
//! without it, with a warning, when it cannot be used.

use std::path::PathBuf;

use anyhow::Context;
use tholepin_sandbox::{Sandbox, Settings};

/// The folder for compiled modules that commands share when no state folder is named.
pub fn user_cache() -> Option<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let base = || {
        Some(
            variable("XDG_CACHE_HOME")
                .or_else(|| Some(std::env::home_dir()?.join(".cache")))?
                .join("tholepin"),
        )
    };
    Some(variable("THOLEPIN_CACHE_DIR").or_else(base)?.join("compiled"))
}

/// A sandbox that compiles by running this program again, into `cache_dir`.
pub fn sandbox(cache_dir: Option<PathBuf>, total_memory: Option<u64>) -> anyhow::Result<Sandbox> {
    let program = std::env::current_exe().context("cannot find this program's own file")?;
    Ok(Sandbox::new(Settings { cache_dir, compiler: vec![program.into(), "compile".into()], total_memory })?)
}
