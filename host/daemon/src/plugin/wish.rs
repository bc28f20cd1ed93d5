//! What the operator asks of one plugin, from whichever source.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tholepin_model::spec::Spec;
use tholepin_model::units::Size;

use super::folder::Stamp;
use super::last_good::Record;

/// By plugin.
pub type Wishes = BTreeMap<String, Wish>;

/// One plugin as its source has it. A plugin is loaded again whenever this changes.
#[derive(Clone, Debug)]
pub struct Wish {
    /// What defines it, such as a file's name.
    pub origin: String,
    /// What it asks for, or why that cannot be read.
    pub wanted: Result<Wanted, String>,
    /// Which state of its source it is.
    pub revision: Revision,
    /// It comes from a cluster object, not from the operator's folder.
    pub from_cluster: bool,
    /// The last good version, as the object's status has it.
    pub inherited: Option<Record>,
    /// Another host runs it, and this one only keeps `inherited` warm.
    pub mirrors: bool,
}

/// What tells one state of a `Plugin` from the next, beside its spec.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Revision {
    /// A cluster object's generation.
    pub generation: i64,
    /// Its `reconcile-at` annotation.
    pub reconcile_at: Option<String>,
}

impl Wish {
    /// A wish from a file.
    pub fn new(origin: String, wanted: Result<Wanted, String>) -> Self {
        Wish {
            origin,
            wanted,
            revision: Revision::default(),
            from_cluster: false,
            inherited: None,
            mirrors: false,
        }
    }
}

/// A leader's own status writes change `inherited`, and are no reason to load anything.
impl PartialEq for Wish {
    fn eq(&self, other: &Self) -> bool {
        (&self.origin, self.mirrors) == (&other.origin, other.mirrors)
            && match self.mirrors {
                true => self.inherited == other.inherited,
                false => (&self.wanted, &self.revision) == (&other.wanted, &other.revision),
            }
    }
}

/// A spec, and where its module is.
#[derive(Clone, Debug, PartialEq)]
pub struct Wanted {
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
        /// Tells one state of it from the next.
        stamp: Option<Stamp>,
    },
    /// In a registry, under this reference.
    Registry(String),
}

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

impl Wanted {
    /// `spec`, with its module at `module`.
    pub fn new(spec: Spec, module: ModuleAt) -> Self {
        Wanted { spec, module }
    }

    /// Where the module is, for a message.
    pub fn place(&self) -> String {
        match &self.module {
            ModuleAt::File { path, .. } => path.display().to_string(),
            ModuleAt::Registry(reference) => reference.clone(),
        }
    }
}
