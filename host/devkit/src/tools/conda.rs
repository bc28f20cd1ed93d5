//! Installs conda-forge packages, with a conda client if there is one, else with py-rattler.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{
    cache::{cache_dir, install},
    tool::{Tool, which},
    venv,
};
use crate::{disk, process};

const CHANNEL: &str = "conda-forge";
const RATTLER: &str = "py-rattler>=0.20,<1";

/// An environment with these packages, such as `["etcd", "kubernetes-server=1.34"]`. Its programs
/// are in `bin` under the folder returned. `name` is what the user is told.
pub fn conda(name: &str, packages: &[&str]) -> Result<PathBuf> {
    install(name, packages, |prefix| match ["micromamba", "mamba", "conda"].into_iter().find_map(which) {
        Some(client) => with_client(&client, prefix, packages),
        None => with_rattler(prefix, packages),
    })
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

fn with_client(client: &Tool, prefix: &Path, packages: &[&str]) -> Result<()> {
    // A client refuses a folder that it did not make.
    disk::remove_dir(prefix)?;
    let downloads = cache_dir()?.join("conda");
    let _lock = disk::lock(&downloads.join("tholepin.lock"), "another install from conda-forge")?;
    let mut command = client.command();
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", CHANNEL, "--prefix"]);
    command.arg(prefix).args(packages);
    command.env("CONDA_PKGS_DIRS", downloads.join("pkgs")).env("MAMBA_ROOT_PREFIX", &downloads);
    process::run(&mut command).map(drop)
}

fn with_rattler(prefix: &Path, packages: &[&str]) -> Result<()> {
    let python = venv::system_python([3, 10]).context(
        "fetching it from conda-forge takes micromamba, mamba, conda, or Python 3.10 or later with its \
         venv module, and none of them is on PATH",
    )?;
    let rattler = venv::venv_of(&python, "py-rattler", &[RATTLER])?;
    let mut command = Tool::at(rattler.join("bin/python")).command();
    command.args(["-I", "-c", include_str!("rattler_install.py"), CHANNEL]);
    command.arg(prefix).arg(cache_dir()?.join("rattler")).args(packages);
    process::run(&mut command).map(drop)
}
