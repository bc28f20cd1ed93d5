//! Unpacks a program from a Debian package into the cache. It needs no root, and starts no service.

use std::path::Path;

use anyhow::{Context, Result};

use super::{
    cache::install,
    tool::{Tool, which},
};
use crate::{disk, process};

/// A program from PATH, else from the first of these packages that has it.
pub fn debian(name: &str, packages: &[&str]) -> Result<Tool> {
    if let Some(tool) = which(name) {
        return Ok(tool);
    }
    let program = Path::new("usr/bin").join(name);
    let folder = install(name, packages, |folder| {
        let unpacked = |package: &&str| unpack(package, folder).map(|()| folder.join(&program).exists());
        let outcomes: Vec<_> = packages.iter().map(unpacked).collect();
        if outcomes.iter().any(|outcome| matches!(outcome, Ok(true))) {
            return Ok(());
        }
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        anyhow::bail!("no package has it")
    });
    Ok(Tool::at(folder.with_context(|| format!("{name} is not on PATH. Install it yourself"))?.join(program)))
}

fn unpack(package: &str, folder: &Path) -> Result<()> {
    let apt = which("apt-get").context("there is no apt-get to fetch it with")?;
    let scratch = tempfile::tempdir()?;
    let download = |options: &[String]| {
        process::run(apt.command().args(options).args(["download", package]).current_dir(scratch.path()))
    };
    if download(&[]).is_err() {
        // The system's package lists are missing or stale, and only root may renew those.
        let lists = scratch.path().join("lists");
        disk::create_dir(&lists.join("partial"))?;
        let options =
            [format!("-oDir::State::Lists={}", lists.display()), format!("-oDir::Cache={}", lists.display())];
        process::run(apt.command().args(&options).arg("update"))?;
        download(&options)?;
    }
    for entry in std::fs::read_dir(scratch.path())? {
        let file = entry?.path();
        if file.extension().is_some_and(|extension| extension == "deb") {
            process::run(apt.sibling("dpkg-deb").command().arg("--extract").arg(file).arg(folder))?;
        }
    }
    Ok(())
}
