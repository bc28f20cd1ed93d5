//! The languages that plugins are written in, and the toolchain of each.
//!
//! A toolchain only runs its tools. Locking, skipping unchanged builds and placing the module are
//! [`crate::project`]'s job.

pub mod go;
pub mod python;
pub mod rust;
mod toolchain;
pub mod typescript;

use std::path::Path;

use anyhow::{Context, Result};

pub(crate) use self::toolchain::{Build, Toolchain};
pub use self::toolchain::{Interpreted, VENDORED_SDK};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    Go,
    Python,
    TypeScript,
}

impl Language {
    /// Every language, in the order in which a folder is tried against them.
    pub const ALL: [Self; 4] = [Self::Rust, Self::Go, Self::Python, Self::TypeScript];

    /// As `--lang` takes it, and as its folders in `sdk` and `templates` are named.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Go => "go",
            Self::Python => "python",
            Self::TypeScript => "typescript",
        }
    }

    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|language| language.name() == name).with_context(|| {
            format!(
                "{name} is not a supported language: choose one of {}",
                Self::ALL.map(Self::name).join(", ")
            )
        })
    }

    /// The language of the plugin in `dir`.
    pub fn detect(dir: &Path) -> Result<Self> {
        let marker = |language: Self| language.toolchain().marker();
        Self::ALL.into_iter().find(|&language| dir.join(marker(language)).is_file()).with_context(|| {
            format!(
                "{} is not a plugin's folder, since it has none of {}: start one with `tholepin new NAME --lang LANGUAGE`",
                dir.display(),
                Self::ALL.map(marker).join(", "),
            )
        })
    }

    pub(crate) fn toolchain(self) -> &'static dyn Toolchain {
        match self {
            Self::Rust => &rust::Rust,
            Self::Go => &go::Go,
            Self::Python => &python::Python,
            Self::TypeScript => &typescript::TypeScript,
        }
    }
}
