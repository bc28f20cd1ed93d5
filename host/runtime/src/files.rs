//! Reads a file within a limit, and finds the user's folders.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tholepin_model::units::Size;

/// A file's bytes, unless it has more than `limit`.
pub fn read_up_to(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    let too_large = || io::Error::other(format!("it is larger than the limit of {}", Size(limit as u64)));
    let file = std::fs::metadata(path)?;
    if !file.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    if file.len() > limit as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(file.len() as usize + 1);
    std::fs::File::open(path)?.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit { Err(too_large()) } else { Ok(bytes) }
}

/// The absolute path that an environment variable holds, unless it is unset or empty.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    std::path::absolute(std::env::var_os(name)?).ok()
}

/// The folder for compiled modules that commands share when no state folder is named.
pub fn user_cache() -> Option<PathBuf> {
    let cache = path_variable("THOLEPIN_CACHE_DIR")
        .or_else(|| Some(path_variable("XDG_CACHE_HOME")?.join("tholepin")))
        .or_else(|| Some(std::env::home_dir()?.join(".cache/tholepin")));
    Some(cache?.join("compiled"))
}
