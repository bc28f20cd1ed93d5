//! Lets other commands find a `dev` that runs. Each holds a lock on a file with its address, so one that was killed
//! is not found.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tholepin_devkit::{disk, tools};

/// A `dev` that runs.
#[derive(Serialize, Deserialize)]
pub struct Running {
    /// Its `--metrics-addr`.
    pub address: String,
    pub(super) kubeconfig: PathBuf,
    /// The plugin's folder, or the plugins folder.
    pub dir: PathBuf,
}

fn folder() -> Result<PathBuf> {
    Ok(tools::cache_dir()?.join("dev"))
}

impl Running {
    /// It can be found until the result is dropped.
    pub(super) fn announce(&self) -> Result<NamedTempFile> {
        disk::create_dir(&folder()?)?;
        let mut file = NamedTempFile::new_in(folder()?)?;
        file.as_file().lock()?;
        file.write_all(&serde_json::to_vec(self)?)?;
        Ok(file)
    }

    fn read(path: &Path) -> Option<Running> {
        let file = File::open(path).ok()?;
        let running = serde_json::from_reader(&file).ok()?;
        if file.try_lock_shared().is_ok() {
            let _ = fs::remove_file(path);
            return None;
        }
        Some(running)
    }

    /// The one whose cluster `KUBECONFIG` names. With that unset, the one for the current folder, or else the only one.
    pub fn find() -> Option<Running> {
        let entries = fs::read_dir(folder().ok()?).ok()?.flatten();
        let mut all: Vec<Running> = entries.filter_map(|entry| Running::read(&entry.path())).collect();
        let here = std::env::current_dir().unwrap_or_default();
        match tools::path_variable("KUBECONFIG") {
            Some(named) => all.retain(|running| running.kubeconfig == named),
            None if all.len() > 1 => all.retain(|running| here.starts_with(&running.dir)),
            None => {}
        }
        all.pop().filter(|_| all.is_empty())
    }
}
