//! Saves each test the compiling of modules that another has compiled: hosts' compiled files are
//! hard-linked into one folder, and from there into every new state folder. Their names carry the
//! digest and the engine's hash, so a stale one is never used.

use std::fs;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

/// Where a host keeps compiled modules, below its state folder.
const CACHE: &str = "cache";

pub fn lend_to(state: &Path) {
    link_all(&stock(), &state.join(CACHE));
}

pub fn collect_from(state: &Path) {
    link_all(&state.join(CACHE), &stock());
}

fn stock() -> PathBuf {
    super::plane::scratch().join("compiled")
}

/// Best effort: a file that is not linked is compiled again.
fn link_all(from: &Path, to: &Path) {
    let Ok(entries) = fs::read_dir(from) else { return };
    fs::DirBuilder::new().recursive(true).mode(0o700).create(to).ok();
    for entry in entries.flatten() {
        // A name with a leading dot is a file that is still being written.
        if !entry.file_name().to_string_lossy().starts_with('.') {
            fs::hard_link(entry.path(), to.join(entry.file_name())).ok();
        }
    }
}
