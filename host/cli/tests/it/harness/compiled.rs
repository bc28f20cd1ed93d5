//! Saves each test the compiling of modules that another has compiled: a host's cache is a link to
//! the user's own, which `tholepin test` and `inspect` use too. Processes may share one.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};

use parking_lot::Mutex;

use super::command::tholepin;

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

/// Puts a module's machine code into the shared cache, once for each `name`. Without this, tests that
/// start together would each find it missing and compile it.
pub fn precompile(name: &str, module: impl FnOnce() -> Vec<u8>) {
    static COMPILED: Mutex<BTreeMap<String, Arc<Once>>> = Mutex::new(BTreeMap::new());
    let once = COMPILED.lock().entry(name.to_owned()).or_insert_with(|| Arc::new(Once::new())).clone();
    once.call_once(|| {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, module()).unwrap();
        // A plugin that needs a config makes `inspect` fail, but only after it has been compiled.
        tholepin().arg("inspect").arg(file.path()).output().unwrap();
    });
}

pub fn files_in(state: &Path) -> Vec<PathBuf> {
    assert!(!state.join(CACHE).is_symlink(), "these files are every test's: use compiling_alone");
    let files = fs::read_dir(state.join(CACHE)).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "cwasm")).collect()
}
