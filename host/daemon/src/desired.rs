//! The desired state of each plugin, whether it comes from a file or from a cluster object.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tholepin_model::spec::Spec;

use crate::history::History;
use crate::record::Record;

/// The desired plugins, by name.
pub type DesiredPlugins = BTreeMap<String, DesiredPlugin>;

/// One plugin as its source has it. A plugin is loaded again whenever this changes.
#[derive(Clone, Debug)]
pub struct DesiredPlugin {
    /// What defines it, such as a file's name.
    pub origin: String,
    /// What it asks for, or why that cannot be read.
    pub wanted: Result<DesiredVersion, String>,
    /// The revision of the source that this was read from.
    pub revision: Revision,
    /// It comes from a cluster object, not from the operator's folder.
    pub from_cluster: bool,
    /// The last good version, as the object's status has it.
    pub inherited: Option<Record>,
    /// Its history, from the same place.
    pub inherited_history: History,
    /// Another host runs the plugin. This one only keeps the `inherited` version loaded, ready for a
    /// failover.
    pub mirrors: bool,
    /// The status of the `Plugin` says that its leader runs a module.
    pub leader_runs: bool,
    /// The `Plugin` is being deleted, and stays only for the clean-up of its objects.
    pub deleting: bool,
}

/// Distinguishes revisions of a `Plugin`, in addition to its spec.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    /// A cluster object's generation.
    pub generation: i64,
    /// Its `reconcile-at` annotation.
    pub reconcile_at: Option<String>,
}

impl DesiredPlugin {
    /// A desired plugin that comes from a file.
    pub fn new(origin: String, wanted: Result<DesiredVersion, String>) -> Self {
        DesiredPlugin {
            origin,
            wanted,
            revision: Revision::default(),
            from_cluster: false,
            inherited: None,
            inherited_history: History::default(),
            mirrors: false,
            leader_runs: false,
            deleting: false,
        }
    }
}

/// A leader's own status writes change `inherited`, and are no reason to load anything.
impl PartialEq for DesiredPlugin {
    fn eq(&self, other: &Self) -> bool {
        (&self.origin, self.mirrors) == (&other.origin, other.mirrors)
            && match self.mirrors {
                true => (&self.inherited, self.leader_runs) == (&other.inherited, other.leader_runs),
                false => {
                    (&self.wanted, &self.revision, self.deleting)
                        == (&other.wanted, &other.revision, other.deleting)
                }
            }
    }
}

/// A spec, and where its module is.
#[derive(Clone, Debug, PartialEq)]
pub struct DesiredVersion {
    /// The spec.
    pub spec: Spec,
    /// The module.
    pub module: ModuleAt,
}

/// Where a module is.
#[derive(Clone, Debug, PartialEq)]
pub enum ModuleAt {
    /// In a file.
    File {
        /// Its path.
        path: PathBuf,
        /// Changes whenever the file does.
        stamp: Option<Stamp>,
    },
    /// In a registry, under this reference.
    Registry(String),
}

impl DesiredVersion {
    /// `spec`, with its module at `module`.
    pub fn new(spec: Spec, module: ModuleAt) -> Self {
        DesiredVersion { spec, module }
    }

    /// Where the module is, for a message.
    pub fn place(&self) -> String {
        match &self.module {
            ModuleAt::File { path, .. } => path.display().to_string(),
            ModuleAt::Registry(reference) => reference.clone(),
        }
    }
}

/// Changes whenever a file does, through any links.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp([i64; 6]);

impl Stamp {
    pub fn of(path: &Path) -> Option<Stamp> {
        let file = std::fs::metadata(path).ok().filter(|file| file.is_file())?;
        Some(Stamp([
            file.ino() as i64,
            file.len() as i64,
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
        ]))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Module,
    Plugin,
}

/// What a file of this name is, and its stem. None for anything else, such as an editor's leftovers.
pub fn classify(name: &str) -> Option<(FileKind, &str)> {
    let (stem, extension) = name.rsplit_once('.').filter(|_| !name.starts_with(['.', '#', '~']))?;
    match extension.to_ascii_lowercase().as_str() {
        "wasm" => Some((FileKind::Module, stem)),
        "yaml" | "yml" | "json" => Some((FileKind::Plugin, stem)),
        _ => None,
    }
}
