//! Keeps each plugin's last good version in the state folder: `plugins/NAME.json` holds its digest and
//! spec, and `modules/` its bytes. If the folder cannot be used, the host logs a warning and runs without
//! it.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, ensure};
use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tholepin_model::spec::Spec;

const FORMAT: u32 = 1;

/// One plugin's last good version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    format: u32,
    /// The file that defined the plugin.
    pub origin: String,
    /// Its module's digest.
    pub digest: String,
    /// Its spec.
    pub spec: Spec,
    /// Where its module is, if that is a registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<Pin>,
}

/// What a reference in a registry was resolved to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pin {
    /// The same reference, by its manifest's digest.
    pub reference: String,
    /// A hash of the spec and the `reconcile-at` annotation at the time.
    pub resolved_for: String,
}

impl Record {
    /// A record in the current format.
    pub fn new(origin: &str, digest: &str, spec: &Spec) -> Self {
        Record {
            format: FORMAT,
            origin: origin.to_owned(),
            digest: digest.to_owned(),
            spec: spec.clone(),
            pin: None,
        }
    }
}

/// The digest of a module.
pub fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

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

/// The last good versions. Its methods block on the disk.
pub struct LastGood {
    folder: PathBuf,
    records: Mutex<BTreeMap<String, Record>>,
    swept: AtomicBool,
}

impl LastGood {
    /// Reads what an earlier host left in the state folder.
    pub fn open(folder: &Path) -> Self {
        let read = |path: &Path| -> anyhow::Result<Record> {
            let record: Record = serde_json::from_slice(&fs::read(path)?).ok().context("it is damaged")?;
            ensure!(record.format == FORMAT, "it was written by a newer host");
            Ok(record)
        };
        let mut records = BTreeMap::new();
        for path in files_in(folder.join("plugins")) {
            let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".json")) else {
                continue;
            };
            match read(&path) {
                Ok(record) => drop(records.insert(name.to_owned(), record)),
                Err(error) => {
                    tracing::warn!(plugin = name, %error, "cannot use the last good version in {}", path.display())
                }
            }
        }
        LastGood { folder: folder.to_owned(), records: Mutex::new(records), swept: AtomicBool::new(false) }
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
        let mut records = self.records.lock();
        let write = || -> anyhow::Result<()> {
            if fs::read(self.module_path(&record.digest)).ok().as_deref() != Some(bytes) {
                write_whole(&self.module_path(&record.digest), bytes)?;
            }
            if records.get(name) != Some(&record) {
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
        let replaced = records.insert(name.to_owned(), record).is_some_and(|old| old.digest != digest);
        // A sweep takes time in proportion to the number of plugins, so it must not run for each one at
        // start-up.
        if !self.swept.swap(true, Ordering::Relaxed) || replaced {
            self.sweep(&records);
        }
    }

    /// Drops the record of a plugin that was removed.
    pub fn forget(&self, name: &str) {
        let mut records = self.records.lock();
        records.remove(name);
        let _ = fs::remove_file(self.record_path(name));
        self.sweep(&records);
    }

    fn sweep(&self, records: &BTreeMap<String, Record>) {
        let used: std::collections::BTreeSet<PathBuf> =
            records.values().map(|record| self.module_path(&record.digest)).collect();
        for unused in files_in(self.folder.join("modules")).filter(|path| !used.contains(path)) {
            let _ = fs::remove_file(unused);
        }
    }
}
