//! Saves each test the compiling of modules that another has compiled: hosts' compiled files are
//! hard-linked into one folder, and from there into every new state folder. They are sealed under
//! a key, so that is shared too.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Where a host keeps compiled modules, below its state folder.
const CACHE: &str = "cache";
const KEY: &str = "key";

static STOCK: LazyLock<PathBuf> = LazyLock::new(|| {
    let stock = super::plane::scratch().join("compiled");
    fs::create_dir(&stock).unwrap();
    let mut key = fs::File::options().write(true).create_new(true).mode(0o600).open(stock.join(KEY)).unwrap();
    key.write_all(&rand::random::<[u8; 32]>()).unwrap();
    stock
});

pub fn lend_to(state: &Path) {
    let cache = state.join(CACHE);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&cache).unwrap();
    link(compiled_in(&STOCK).chain([STOCK.join(KEY)]), &cache);
}

pub fn collect_from(state: &Path) {
    let cache = state.join(CACHE);
    // A host whose state folder was wiped has made a key of its own.
    if fs::read(cache.join(KEY)).ok() == fs::read(STOCK.join(KEY)).ok() {
        link(compiled_in(&cache), &STOCK);
    }
}

pub fn files_in(state: &Path) -> Vec<PathBuf> {
    compiled_in(&state.join(CACHE)).collect()
}

fn compiled_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(|file| file.extension().is_some_and(|extension| extension == "cwasm"))
}

/// Best effort: a file that is not linked is there already, or is compiled again.
fn link(files: impl Iterator<Item = PathBuf>, to: &Path) {
    for file in files {
        fs::hard_link(&file, to.join(file.file_name().unwrap())).ok();
    }
}
