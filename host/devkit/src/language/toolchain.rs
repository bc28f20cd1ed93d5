//! What a project asks of its language's toolchain.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;

use crate::{assets, disk, tools};

/// An interpreter is deleted once it has not been used for this long.
const KEPT_UNUSED: Duration = Duration::from_secs(30 * 24 * 3600);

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

    /// For an interpreted language, gives the plugin's source and an interpreter for it. That is built only if
    /// the cache lacks it.
    fn build_interpreted(&self, _build: &Build) -> Result<Option<Interpreted>> {
        Ok(None)
    }

    /// Makes the slow checks that [`Toolchain::build_interpreted`] leaves out.
    fn check(&self, _build: &Build) -> Result<()> {
        Ok(())
    }
}

/// The two parts of a module for development.
pub struct Interpreted {
    pub interpreter: Vec<u8>,
    pub source: String,
}

impl Interpreted {
    /// Runs `tool`, which is given a WIT file with the world `interpreter`, the folder in which interpreters are
    /// kept, and a file to write the source to. It prints the name of its interpreter.
    pub(super) fn made_by(
        build: &Build,
        tool: impl FnOnce([&Path; 3]) -> Result<String>,
    ) -> Result<Option<Interpreted>> {
        let (wit, source) = (build.work_dir.join("interpreter.wit"), build.work_dir.join("source.json"));
        disk::write(&wit, assets::text("wit/controller.wit")? + include_str!("source.wit"))?;
        let kept = tools::cache_dir()?.join("interpreters");
        disk::create_dir(&kept)?;
        let interpreter = take_interpreter(&kept, tool([&wit, &kept, &source])?.trim())?;
        Ok(Some(Interpreted { interpreter, source: disk::read_text(&source)? }))
    }
}

/// Reads an interpreter, and deletes the unused ones beside it. A cache that cannot be changed is still usable.
fn take_interpreter(kept: &Path, name: &str) -> Result<Vec<u8>> {
    let (interpreter, now) = (disk::read(&kept.join(name))?, SystemTime::now());
    let _ = File::open(kept.join(name)).and_then(|file| file.set_modified(now));
    for entry in fs::read_dir(kept)?.flatten() {
        if entry.metadata().and_then(|it| it.modified()).is_ok_and(|used| used < now - KEPT_UNUSED) {
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(interpreter)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpreter_goes_only_after_it_has_long_been_unused() {
        let kept = tempfile::tempdir().unwrap();
        for (name, age) in [("used", KEPT_UNUSED * 2), ("recent", KEPT_UNUSED / 2), ("old", KEPT_UNUSED * 2)]
        {
            fs::write(kept.path().join(name), name).unwrap();
            File::open(kept.path().join(name)).unwrap().set_modified(SystemTime::now() - age).unwrap();
        }

        assert_eq!(take_interpreter(kept.path(), "used").unwrap(), b"used");

        assert_eq!(
            ["used", "recent", "old"].map(|name| kept.path().join(name).exists()),
            [true, true, false]
        );
    }
}
