//! What the operator asks of one plugin, from whichever source.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Context;
use bytes::Bytes;
use tholepin_model::spec::Spec;
use tholepin_model::units::Size;
use tholepin_sandbox::limits::MODULE_BYTES;

use super::folder::Stamp;

/// By plugin.
pub type Wishes = BTreeMap<String, Wish>;

/// One plugin as its source has it. A plugin is loaded again whenever this changes.
#[derive(Clone, Debug, PartialEq)]
pub struct Wish {
    /// What defines it, such as a file's name.
    pub origin: String,
    /// What it asks for, or why that cannot be read.
    pub wanted: Result<Wanted, String>,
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
    /// Where `spec.module.oci` says.
    Registry,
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
            ModuleAt::Registry => self.spec.module.oci.clone().unwrap_or_default(),
        }
    }

    /// The module's bytes.
    pub async fn obtain(&self) -> anyhow::Result<Bytes> {
        match &self.module {
            ModuleAt::File { path, .. } => {
                let path = path.clone();
                let bytes = tokio::task::spawn_blocking(move || read_up_to(&path, MODULE_BYTES)).await?;
                bytes.map(Bytes::from).context("cannot read the module")
            }
            ModuleAt::Registry => anyhow::bail!("spec.module.oci is not supported yet: use spec.module.file"),
        }
    }
}
