//! Saves each test the compiling of modules that another has compiled: a host's cache is a link to
//! the user's own, which `tholepin test` and `inspect` use too. Processes may share one.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// Where a host keeps compiled modules, below its state folder.
const CACHE: &str = "cache";

pub fn share_with(state: &Path) {
    let shared = tholepin_devkit::tools::cache_dir().unwrap().join("compiled");
    fs::create_dir_all(&shared).unwrap();
    fs::create_dir_all(state).unwrap();
    if !state.join(CACHE).exists() {
        symlink(shared, state.join(CACHE)).unwrap();
    }
}

pub fn files_in(state: &Path) -> Vec<PathBuf> {
    assert!(!state.join(CACHE).is_symlink(), "these files are every test's: use compiling_alone");
    let files = fs::read_dir(state.join(CACHE)).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "cwasm")).collect()
}
