//! Keeps each plugin's last good version in the state folder: `plugins/NAME.json` holds its digest and
//! spec, `history/NAME.json` what came before it, and `modules/` its bytes and those of the version before. If the
//! folder cannot be used, the host logs a warning and runs without it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, ensure};
use bytes::Bytes;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use crate::history::History;
use crate::record::{FORMAT, Record, digest_of};

/// Writes `path` atomically. Only its owner can read it, because a spec may hold a credential.
pub fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_data()?;
    file.persist(path).map(drop).map_err(|error| error.error)
}

fn files_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

#[derive(Serialize, Deserialize)]
struct HistoryFile {
    format: u32,
    #[serde(flatten)]
    history: History,
}

/// What each `NAME.json` in `folder` holds, by name.
fn read_all<T: serde::de::DeserializeOwned>(
    folder: PathBuf,
    what: &str,
    format: fn(&T) -> u32,
) -> BTreeMap<String, T> {
    let read = |path: &Path| -> anyhow::Result<T> {
        let content: T = serde_json::from_slice(&fs::read(path)?).ok().context("it is damaged")?;
        ensure!(format(&content) == FORMAT, "it was written by a newer host");
        Ok(content)
    };
    let named = |path: PathBuf| {
        let name = path.file_name()?.to_str()?.strip_suffix(".json")?;
        let warn =
            |error| tracing::warn!(plugin = name, %error, "cannot use the {what} in {}", path.display());
        Some((name.to_owned(), read(&path).map_err(warn).ok()?))
    };
    files_in(folder).filter_map(named).collect()
}

/// The last good versions. Its methods block on the disk.
pub struct LastGood {
    folder: PathBuf,
    records: Mutex<BTreeMap<String, Record>>,
    /// The digest of each plugin's version before the last good one.
    previous: Mutex<BTreeMap<String, String>>,
    /// The histories that were there at the start, until their plugins take them.
    histories: Mutex<BTreeMap<String, History>>,
    /// Saves share it, and a sweep excludes them: it would delete a module that has no record yet.
    modules: RwLock<()>,
    swept: AtomicBool,
}

impl LastGood {
    /// Reads what an earlier host left in the state folder.
    pub fn open(folder: &Path) -> Self {
        let records = read_all(folder.join("plugins"), "last good version", |record: &Record| record.format);
        let files = read_all(folder.join("history"), "history", |file: &HistoryFile| file.format);
        let histories: BTreeMap<_, _> = files.into_iter().map(|(name, file)| (name, file.history)).collect();
        let previous =
            histories.iter().filter_map(|(name, it)| Some((name.clone(), it.previous()?.digest.clone())));
        LastGood {
            folder: folder.to_owned(),
            records: Mutex::new(records),
            previous: Mutex::new(previous.collect()),
            histories: Mutex::new(histories),
            modules: RwLock::default(),
            swept: AtomicBool::new(false),
        }
    }

    fn history_path(&self, name: &str) -> PathBuf {
        self.folder.join("history").join(format!("{name}.json"))
    }

    /// The history that an earlier host has left for this plugin.
    pub fn take_history(&self, name: &str) -> History {
        self.histories.lock().remove(name).unwrap_or_default()
    }

    /// Stores a plugin's history. It comes before [`LastGood::save`], which would drop the previous module.
    pub fn save_history(&self, name: &str, history: &History) {
        self.previous
            .lock()
            .extend(history.previous().map(|version| (name.to_owned(), version.digest.clone())));
        let json = serde_json::to_vec_pretty(&HistoryFile { format: FORMAT, history: history.clone() });
        if json
            .map_err(io::Error::from)
            .and_then(|json| write_whole(&self.history_path(name), &json))
            .is_err()
        {
            // `save` warns of a folder that cannot be written.
            let _ = fs::remove_file(self.history_path(name));
        }
    }

    fn signature_path(&self, digest: &str, key: &str) -> PathBuf {
        self.module_path(digest).with_extension(format!("signed-by-{key}"))
    }

    /// Notes that the key with this fingerprint has signed a module, so that a restart needs no registry.
    pub fn note_signature(&self, digest: &str, key: &str) {
        let _ = write_whole(&self.signature_path(digest, key), &[]);
    }

    /// Whether that has been noted.
    pub fn has_signature(&self, digest: &str, key: &str) -> bool {
        self.signature_path(digest, key).exists()
    }

    fn record_path(&self, name: &str) -> PathBuf {
        self.folder.join("plugins").join(format!("{name}.json"))
    }

    /// Where the module with this digest is kept.
    pub fn module_path(&self, digest: &str) -> PathBuf {
        let name: String =
            digest.trim_start_matches("sha256:").chars().filter(char::is_ascii_hexdigit).collect();
        self.folder.join("modules").join(format!("{name}.wasm"))
    }

    /// Every record, by plugin.
    pub fn records(&self) -> BTreeMap<String, Record> {
        self.records.lock().clone()
    }

    /// One plugin's record.
    pub fn record(&self, name: &str) -> Option<Record> {
        self.records.lock().get(name).cloned()
    }

    /// The module with this digest, if it is here and whole.
    pub fn module(&self, digest: &str) -> Option<Bytes> {
        fs::read(self.module_path(digest)).ok().filter(|bytes| digest_of(bytes) == digest).map(Bytes::from)
    }

    /// Makes `record`, whose module is `bytes`, the plugin's last good version.
    pub fn save(&self, name: &str, record: Record, bytes: &[u8]) {
        let saving = self.modules.read();
        let write = || -> anyhow::Result<()> {
            if fs::read(self.module_path(&record.digest)).ok().as_deref() != Some(bytes) {
                write_whole(&self.module_path(&record.digest), bytes)?;
            }
            if self.record(name).as_ref() != Some(&record) {
                write_whole(&self.record_path(name), &serde_json::to_vec_pretty(&record)?)?;
            }
            Ok(())
        };
        if let Err(error) = write() {
            let folder = self.folder.display();
            tracing::warn!(%error, "cannot write to the state folder {folder}: a restart will have no last good version");
            // An older record would bring back a version that has been replaced.
            let _ = fs::remove_file(self.record_path(name));
        }
        let digest = record.digest.clone();
        let old = self.records.lock().insert(name.to_owned(), record);
        drop(saving);
        // A sweep takes time in proportion to the number of plugins, so it must not run for each one at
        // start-up.
        if !self.swept.swap(true, Ordering::Relaxed) || old.is_some_and(|old| old.digest != digest) {
            self.sweep();
        }
    }

    /// Drops the record of a plugin that was removed.
    pub fn forget(&self, name: &str) {
        self.records.lock().remove(name);
        self.previous.lock().remove(name);
        let _ = fs::remove_file(self.history_path(name));
        let _ = fs::remove_file(self.record_path(name));
        self.sweep();
    }

    fn sweep(&self) {
        let _no_save = self.modules.write();
        let mut used: BTreeSet<PathBuf> =
            self.records.lock().values().map(|record| self.module_path(&record.digest)).collect();
        used.extend(self.previous.lock().values().map(|digest| self.module_path(digest)));
        let is_unused = |path: &PathBuf| !used.contains(&path.with_extension("wasm"));
        for unused in files_in(self.folder.join("modules")).filter(is_unused) {
            let _ = fs::remove_file(unused);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;
    use std::sync::mpsc;
    use std::thread;
    use std::time::Duration;

    use super::*;

    fn save(store: &LastGood, name: &str, module: &str) {
        let record = Record::new("a.yaml", &digest_of(module.as_bytes()), &Default::default());
        store.save(name, record, module.as_bytes());
    }

    #[test]
    fn save_that_waits_for_the_disk_holds_up_no_other_plugin() {
        let folder = tempfile::tempdir().unwrap();
        let (store, (done, is_done)) = (LastGood::open(folder.path()), mpsc::channel());
        save(&store, "first", "first");
        let pipe = store.module_path(&digest_of(b"slow"));
        assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());

        thread::scope(|scope| {
            scope.spawn(|| save(&store, "slow", "slow"));
            // It opens when that save reads the pipe, which then lasts until it is closed.
            let _held = fs::File::create(&pipe).unwrap();
            scope.spawn(|| {
                save(&store, "quick", "quick");
                done.send(store.record("quick").is_some())
            });
            assert_eq!(is_done.recv_timeout(Duration::from_secs(60)), Ok(true));
        });
        assert_eq!(store.module(&digest_of(b"slow")).unwrap(), "slow");
    }

    #[test]
    fn plugins_that_save_at_once_keep_their_last_modules_and_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let (store, names) = (&LastGood::open(folder.path()), ["a", "b", "c", "d"]);
        thread::scope(|scope| {
            for name in names {
                scope.spawn(move || {
                    for module in (0..20).map(|version| format!("{name}{version}")) {
                        save(store, name, &module);
                        assert_eq!(store.module(&digest_of(module.as_bytes())).unwrap(), module);
                    }
                });
            }
        });
        assert_eq!(files_in(folder.path().join("modules")).count(), names.len());
    }
}
