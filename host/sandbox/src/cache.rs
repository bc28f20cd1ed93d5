//! Keeps compiled modules on disk.
//!
//! Loaded machine code runs unchecked, so the folder is private and each file ends in a seal: an HMAC of
//! its name and contents, under a key in that folder. A file without a valid seal is never loaded. If the
//! folder cannot be used, the host logs a warning and compiles the module again.

use std::collections::HashSet;
use std::fs::{self, File, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ring::hmac;
use rustix::fs::{Mode, OFlags};
use tempfile::NamedTempFile;
use wasmtime::Engine;

use crate::code::Code;
use crate::limits::{CACHE_BYTES, CACHE_FILES};
use crate::seal::{Seal, copy_and_hash};
use crate::wrap::WIT;

const KEY_FILE: &str = "key";
const SUFFIX: &str = ".cwasm";
const PARTIAL_PREFIX: &str = ".partial-";

/// A partial file this old has no writer, even in another process that shares the folder.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// The folder of compiled modules. Several processes may share one.
pub(crate) struct Cache {
    dir: PathBuf,
    key: Arc<hmac::Key>,
    /// Differs whenever the same module would compile to something else.
    flavour: String,
}

impl Cache {
    pub(crate) fn open(dir: PathBuf, engine: &Engine) -> Option<Cache> {
        let key = make_private(&dir).and_then(|()| key(&dir)).inspect_err(|error| {
            tracing::warn!(
                "cannot keep compiled modules in {}, so each start compiles them: {error}",
                dir.display()
            );
        });
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        // How a core module is wrapped can change with any release.
        (env!("CARGO_PKG_VERSION"), WIT).hash(&mut hasher);
        Some(Cache { key: Arc::new(key.ok()?), dir, flavour: format!("{:016x}", hasher.finish()) })
    }

    fn name(&self, digest: &str) -> String {
        format!("{}-{}{SUFFIX}", digest.replace(':', "-"), self.flavour)
    }

    /// Whether there is a file for a digest. Its seal may not be valid.
    pub(crate) fn has(&self, digest: &str) -> bool {
        self.dir.join(self.name(digest)).exists()
    }

    /// The code for a digest, if it is cached and its seal is valid.
    pub(crate) fn get(&self, digest: &str) -> Option<Code> {
        let name = self.name(digest);
        let sealed = open_own(&self.dir.join(&name)).and_then(|file| {
            // The sweep evicts files by modification time.
            let _ = file.set_modified(SystemTime::now());
            Code::from_cache(file, self.seal(&name))
        });
        match sealed {
            Ok(code) => Some(code),
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => {
                tracing::warn!("ignoring {}, and compiling again: {error}", self.dir.join(name).display());
                None
            }
        }
    }

    fn seal(&self, name: &str) -> Seal {
        Seal { key: Arc::clone(&self.key), name: name.to_owned() }
    }

    /// Stores the code and returns the stored copy, or else the one that was given.
    pub(crate) fn put(&self, digest: &str, code: Code) -> Code {
        let name = self.name(digest);
        match self.write(&name, code.file()).and_then(|file| Code::from_cache(file, self.seal(&name))) {
            Ok(stored) => stored,
            Err(error) => {
                tracing::warn!(
                    "cannot keep a compiled module in {}, so the next start compiles it again: {error}",
                    self.dir.display()
                );
                code
            }
        }
    }

    /// No `fsync`: a file that a power cut tears has a wrong seal.
    fn write(&self, name: &str, mut code: &File) -> io::Result<File> {
        if !self.dir.exists() {
            make_private(&self.dir)?;
        }
        let mut partial = partial_file(&self.dir)?;
        code.rewind()?;
        let contents = copy_and_hash(code, &mut partial, name)?;
        partial.write_all(hmac::sign(&self.key, contents.as_ref()).as_ref())?;
        Ok(partial.persist(self.dir.join(name))?)
    }

    /// Deletes the oldest files that are not for a digest in `in_use`, down to the cache's bounds.
    pub(crate) fn sweep(&self, in_use: &[String]) {
        let in_use: HashSet<_> = in_use.iter().map(|digest| self.name(digest)).collect();
        let mut unused = Vec::new();
        for entry in fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let Ok(metadata) = entry.metadata() else { continue };
            let age = metadata.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
            if name.starts_with(PARTIAL_PREFIX) && age > ABANDONED_AFTER {
                let _ = fs::remove_file(entry.path());
            } else if name.ends_with(SUFFIX) && !in_use.contains(&name) {
                unused.push((age, metadata.len(), entry.path()));
            }
        }
        unused.sort();
        let mut bytes = 0;
        for (index, (_, length, path)) in unused.into_iter().enumerate() {
            bytes += length;
            if index >= CACHE_FILES || bytes > CACHE_BYTES {
                let _ = fs::remove_file(path);
            }
        }
    }
}

fn make_private(dir: &Path) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    let metadata = fs::metadata(dir)?;
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::Error::other("the folder belongs to another user"));
    }
    if metadata.mode() & 0o077 != 0 {
        fs::set_permissions(dir, Permissions::from_mode(metadata.mode() & 0o700))?;
    }
    Ok(())
}

/// Opens a plain file that is this user's and closed to strangers. The group is tolerated, because
/// Kubernetes opens every file of a volume to the pod's `fsGroup`.
fn open_own(path: &Path) -> io::Result<File> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let metadata = file.metadata()?;
    let own = metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o007 == 0;
    if !metadata.is_file() || !own {
        return Err(io::Error::other("it is not a private file of this user"));
    }
    Ok(file)
}

/// The folder's key. A new one, in place of a damaged one, voids every seal.
fn key(dir: &Path) -> io::Result<hmac::Key> {
    let path = dir.join(KEY_FILE);
    let read = || {
        let mut secret = [0; 32];
        open_own(&path)?.read_exact(&mut secret)?;
        Ok::<_, io::Error>(hmac::Key::new(hmac::HMAC_SHA256, &secret))
    };
    read().or_else(|unreadable| {
        let mut partial = partial_file(dir)?;
        partial.write_all(&rand::random::<[u8; 32]>())?;
        // Of two processes that start at once, both take the first one's key.
        if unreadable.kind() == io::ErrorKind::NotFound {
            match partial.persist_noclobber(&path) {
                Err(lost) if lost.error.kind() != io::ErrorKind::AlreadyExists => return Err(lost.error),
                _ => {}
            }
        } else {
            partial.persist(&path)?;
        }
        read()
    })
}

fn partial_file(dir: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempfile_in(dir)
}
