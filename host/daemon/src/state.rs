//! The state folder: compiled modules, and the last good version of each plugin. The host runs
//! without it, with a warning, when it cannot be used.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use tholepin_runtime::files::path_variable;

/// The default state folder. Each combination of a server, a plugins folder and a shard has its own, so
/// that one host never runs another's last good version.
pub fn default_folder(server: &str, plugins: Option<&Path>, shard: Option<&str>) -> PathBuf {
    let plugins = plugins.and_then(|folder| std::path::absolute(folder).ok()).unwrap_or_default();
    let plugins: PathBuf = plugins.components().collect();
    let combination =
        Sha256::digest(format!("{server}\n{}\n{}", plugins.display(), shard.unwrap_or_default()));
    let states = path_variable("XDG_STATE_HOME").or_else(|| Some(std::env::home_dir()?.join(".local/state")));
    let base = states.map_or_else(|| ".tholepin".into(), |states| states.join("tholepin"));
    base.join(hex::encode(&combination[..8]))
}
