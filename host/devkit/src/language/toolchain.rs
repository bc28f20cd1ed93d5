//! What a project asks of its language's toolchain.

use std::path::{Path, PathBuf};

use anyhow::Result;

/// Builds the plugins of one language.
pub trait Toolchain: Sync {
    /// The file that marks a folder as a plugin in this language, such as `Cargo.toml`.
    fn marker(&self) -> &'static str;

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
}

/// One request to compile a plugin. All paths are absolute.
pub struct Build<'a> {
    /// The plugin's folder.
    pub dir: &'a Path,
    /// A folder for this plugin's intermediate files, kept between builds.
    pub work_dir: &'a Path,
    /// For a plugin of this repository, the target folder that all its Rust guests share.
    pub guest_target_dir: Option<&'a Path>,
}

/// Where a project keeps its copy of the SDK, relative to its folder. See [`crate::assets::mirror`].
pub const VENDORED_SDK: &str = ".tholepin/sdk";
