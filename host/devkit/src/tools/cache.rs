//! The per-user cache that tools are installed into.

use std::{
    env,
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};

use crate::{disk, progress};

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
