//! What differs between the languages that plugins are written in.
//!
//! A language only runs its tools. Locking, skipping unchanged builds and placing the module are
//! [`crate::project`]'s job; the files that every new plugin has are [`crate::scaffold`]'s.

mod go;
pub mod python;
pub mod rust;
mod typescript;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{crd::Crd, scaffold::Scaffold};

/// Every language, in the order in which a folder is tried against them.
pub static ALL: &[&dyn Language] = &[&rust::Rust, &go::Go, &python::Python, &typescript::TypeScript];

pub trait Language: Sync {
    /// As `--lang` takes it, and as its folders in `sdk` and `templates` are named.
    fn name(&self) -> &'static str;

    /// The file that marks a folder as a plugin in this language, such as `Cargo.toml`.
    fn marker(&self) -> &'static str;

    fn detect(&self, dir: &Path) -> bool {
        dir.join(self.marker()).is_file()
    }

    /// Whether a change to this file, relative to the plugin's folder, can change the module.
    /// Build output, hidden files, Markdown, examples and cases are already left out.
    fn is_source(&self, _file: &Path) -> bool {
        true
    }

    /// Files and folders outside `dir` that go into the module, such as path dependencies.
    /// The SDK and the WIT are already counted.
    fn other_sources(&self, _dir: &Path) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether its compiler finds out quickly by itself what is stale. If so, it is always asked.
    fn is_incremental(&self) -> bool {
        false
    }

    /// Installs any missing tool, compiles the plugin, and returns the path of the module, wherever
    /// the compiler left it. The error of a failed compile holds the compiler's own words.
    fn build(&self, build: &Build) -> Result<PathBuf>;

    /// Writes a new plugin's code, its types, a unit test, its project file and `.gitignore`.
    fn scaffold(&self, scaffold: &Scaffold) -> Result<()>;

    /// What an author types in a plugin's folder to run its unit tests.
    fn test_command(&self) -> &'static str;

    /// The source of a file with the types of this kind.
    fn codegen(&self, crd: &Crd) -> Result<String>;

    /// Where that file goes, relative to a plugin's folder.
    fn types_file(&self, crd: &Crd) -> PathBuf;

    /// The formatters, linters, type checkers and unit tests of this repository's own code in this
    /// language. Listing them is quick; each installs what it needs when it runs.
    fn checks(&self) -> Vec<Check>;
}

/// One request to compile a plugin. All paths are absolute.
pub struct Build<'a> {
    pub name: &'a str,
    /// The plugin's folder.
    pub dir: &'a Path,
    /// A folder for this plugin's intermediate files, kept between builds.
    pub work_dir: &'a Path,
    /// For a plugin of this repository, the target folder that all its Rust guests share.
    pub guest_target_dir: Option<&'a Path>,
}

/// Where a project keeps its copy of the SDK, relative to its folder. See [`crate::assets::mirror`].
pub const VENDORED_SDK: &str = ".tholepin/sdk";

/// One step of `cargo xtask test`.
pub struct Check {
    /// Such as `ruff`. It is shown and selected as `python/ruff`.
    pub name: String,
    pub run: Box<dyn FnOnce() -> Result<()>>,
}

impl Check {
    pub fn new(name: impl Into<String>, run: impl FnOnce() -> Result<()> + 'static) -> Self {
        Self { name: name.into(), run: Box::new(run) }
    }
}

pub fn named(name: &str) -> Result<&'static dyn Language> {
    let found = ALL.iter().copied().find(|language| language.name() == name);
    found.with_context(|| {
        format!("{name} is not a supported language: choose one of {}", list(|language| language.name()))
    })
}

/// The language of the plugin in `dir`.
pub fn detect(dir: &Path) -> Result<&'static dyn Language> {
    ALL.iter().copied().find(|language| language.detect(dir)).with_context(|| {
        format!(
            "{} is not a plugin's folder, since it has none of {}: start one with `tholepin new NAME --lang LANGUAGE`",
            dir.display(),
            list(|language| language.marker()),
        )
    })
}

fn list(word: impl Fn(&dyn Language) -> &'static str) -> String {
    ALL.iter().map(|language| word(*language)).collect::<Vec<_>>().join(", ")
}
