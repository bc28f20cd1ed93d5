//! Finds the programs that the devkit needs, and installs the missing ones into a per-user cache.
//!
//! An install happens once, however many threads and processes ask for it, and one that was
//! interrupted is never used. Nothing outside the cache is changed.

mod conda;
mod debian;
mod runtimes;

use std::{
    env,
    os::unix::fs::PermissionsExt,
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

pub use self::{
    conda::conda,
    debian::debian,
    runtimes::{go, node, npm_packages, python, venv},
};
use crate::{disk, progress};

/// An installed program.
#[derive(Clone, Debug)]
pub struct Tool {
    path: PathBuf,
}

impl Tool {
    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Another program of the same folder, such as `npm` beside `node`.
    pub fn sibling(&self, name: &str) -> Self {
        Self::at(self.path.with_file_name(name))
    }

    /// A command that runs it with its folder on PATH, so that it finds its siblings.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        self.add_to_path(&mut command);
        command
    }

    /// Puts its folder first on the PATH of `command`, for a script that starts with `#!/usr/bin/env`.
    pub fn add_to_path(&self, command: &mut Command) {
        let set = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, value)| value);
        let current = set.map(ToOwned::to_owned).or_else(|| env::var_os("PATH")).unwrap_or_default();
        let folders = self.path.parent().map(Path::to_owned).into_iter().chain(env::split_paths(&current));
        if let Ok(path) = env::join_paths(folders.filter(|folder| !folder.as_os_str().is_empty())) {
            command.env("PATH", path);
        }
    }
}

/// `THOLEPIN_CACHE_DIR`, else `tholepin` in `XDG_CACHE_HOME` or `~/.cache`.
pub fn cache_dir() -> Result<PathBuf> {
    let folder = path_variable("THOLEPIN_CACHE_DIR")
        .or_else(|| Some(path_variable("XDG_CACHE_HOME")?.join("tholepin")))
        .or_else(|| Some(env::home_dir()?.join(".cache/tholepin")));
    folder.context("there is no home folder to keep tools in: set THOLEPIN_CACHE_DIR")
}

/// The absolute path that an environment variable holds, unless it is unset or empty.
pub fn path_variable(name: &str) -> Option<PathBuf> {
    path::absolute(env::var_os(name)?).ok()
}

/// Looks for a program on PATH.
pub fn which(name: &str) -> Option<Tool> {
    env::split_paths(&env::var_os("PATH")?).find_map(|folder| executable(&folder.join(name)))
}

pub(crate) fn executable(path: &Path) -> Option<Tool> {
    let runs = path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    runs.then(|| path::absolute(path).ok().map(Tool::at))?
}

/// A program from PATH, else from a conda-forge package: `program("helm", "kubernetes-helm")`.
pub fn program(name: &str, package: &str) -> Result<Tool> {
    match which(name) {
        Some(tool) => Ok(tool),
        None => conda(name, &[package])
            .map(|prefix| Tool::at(prefix.join("bin").join(name)))
            .with_context(|| format!("{name} is not on PATH. Install it yourself, or mend this")),
    }
}

/// The cache folder for `name` as made from `key`. The first time, `fill` gets it empty and fills it.
pub fn install(name: &str, key: &[&str], fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    install_in(
        &cache_dir()?.join("tools"),
        name,
        key,
        || progress::step(format!("Installing {name} (first use only)")),
        fill,
    )
}

/// Environments record their own path, so they cannot be built aside and moved into place. A mark
/// that is written last makes the install atomic instead.
pub(crate) fn install_in<Announcement>(
    parent: &Path,
    name: &str,
    key: &[&str],
    announce: impl FnOnce() -> Announcement,
    fill: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let id =
        format!("{}-{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "-"), disk::fingerprint(key));
    let folder = parent.join(&id);
    let mark = folder.join(".installed");
    if mark.exists() {
        return Ok(folder);
    }
    let _lock = disk::lock(&parent.join(format!("{id}.lock")), &format!("another install of {name}"))?;
    if !mark.exists() {
        let _step = announce();
        disk::remove_dir(&folder)?;
        disk::create_dir(&folder)?;
        fill(&folder).with_context(|| format!("cannot install {name}"))?;
        disk::write(&mark, "")?;
    }
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use std::{
        sync::atomic::{AtomicUsize, Ordering},
        thread,
    };

    use super::*;

    #[test]
    fn simultaneous_requests_install_once() {
        let cache = tempfile::tempdir().unwrap();
        let installs = AtomicUsize::new(0);
        let fill = |folder: &Path| {
            installs.fetch_add(1, Ordering::SeqCst);
            disk::write(&folder.join("tool"), "whole").map(drop)
        };

        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    let folder = install_in(cache.path(), "tool", &["1"], || (), fill).unwrap();
                    assert_eq!(disk::read_text(&folder.join("tool")).unwrap(), "whole");
                });
            }
        });

        assert_eq!(installs.into_inner(), 1);
    }

    #[test]
    fn an_install_that_failed_is_redone_from_nothing() {
        let cache = tempfile::tempdir().unwrap();
        let failure = install_in(
            cache.path(),
            "tool",
            &[],
            || (),
            |folder| {
                disk::write(&folder.join("half"), "")?;
                anyhow::bail!("the network went away")
            },
        );
        assert_eq!(format!("{:#}", failure.unwrap_err()), "cannot install tool: the network went away");

        let folder = install_in(cache.path(), "tool", &[], || (), |_| Ok(())).unwrap();

        assert!(!folder.join("half").exists());
    }
}
