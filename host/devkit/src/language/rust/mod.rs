//! Rust: `cargo build` for `wasm32-unknown-unknown` gives a core module, which the host wraps itself.

mod advice;
mod compiler;
mod package;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use self::{compiler::TARGET, package::Package};
use super::toolchain::{Build, Toolchain, VENDORED_SDK};
use crate::{assets, disk, process, text};

pub(super) struct Rust;

impl Toolchain for Rust {
    fn marker(&self) -> &'static str {
        "Cargo.toml"
    }

    fn is_source(&self, file: &Path) -> bool {
        // A build may write the lock file, and must not set off another.
        file != Path::new("Cargo.lock") && !file.starts_with("cases") && !file.starts_with("tests")
    }

    fn other_sources(&self, dir: &Path) -> Vec<PathBuf> {
        let manifest = disk::read_text(&dir.join("Cargo.toml")).unwrap_or_default();
        // This is asked often, and most plugins can be answered without starting Cargo.
        if !manifest.lines().any(|line| line.contains("..") && line.contains("path")) {
            return Vec::new();
        }
        let package = compiler::cargo(dir).and_then(|cargo| Package::read(cargo, dir));
        let folders = package.map(|package| package.dependencies).unwrap_or_default();
        folders.into_iter().filter(|folder| !folder.starts_with(dir)).collect()
    }

    fn is_incremental(&self) -> bool {
        true
    }

    fn build(&self, build: &Build) -> Result<PathBuf> {
        if disk::read_text(&build.dir.join("Cargo.toml"))?.contains(VENDORED_SDK) {
            vendor_sdk(build.dir)?;
        }
        let cargo = || cargo(build.dir, build.guest_target_dir);
        let package = Package::read(cargo()?, build.dir)?;

        // Two plugins of one name that share a target folder are one package to Cargo, which then
        // takes the module of one for the other's if its sources are older.
        let _lock = disk::lock(&package.module.with_extension("lock"), "another plugin of this name")?;
        let (origin, dir) =
            (package.module.with_extension("origin"), build.dir.as_os_str().as_encoded_bytes());
        let release = ["--quiet", "--release", "--target", TARGET];
        if package.module.exists() && !disk::read(&origin).is_ok_and(|last| last == dir) {
            process::run(cargo()?.args(["clean", "--package", &package.name]).args(release))?;
        }
        disk::write(&origin, dir)?;

        process::run(cargo()?.args(["build", "--lib"]).args(release)).map_err(advice::explain)?;
        let module = disk::read(&package.module)?;
        advice::check_module(&module)?;
        let copy = build.work_dir.join("plugin.wasm");
        disk::write(&copy, module)?;
        Ok(copy)
    }
}

/// A `cargo` command in `dir` that can build modules, with a target folder that guests share, if given.
pub fn cargo(dir: &Path, target_dir: Option<&Path>) -> Result<Command> {
    let mut cargo = compiler::cargo(dir)?;
    if let Some(target_dir) = target_dir {
        // Flags that are meant for the host's own build would replace those of the guests.
        cargo
            .env("CARGO_TARGET_DIR", target_dir)
            .env_remove("RUSTFLAGS")
            .env_remove("CARGO_ENCODED_RUSTFLAGS");
    }
    Ok(cargo)
}

/// Gives a plugin the SDK of this binary, without its tests and its tie to our workspace.
pub fn vendor_sdk(dir: &Path) -> Result<()> {
    let mut files = assets::files("sdk/rust")?;
    files.retain(|file| !file.path.starts_with("tests"));
    for file in files.iter_mut().filter(|file| file.path == Path::new("Cargo.toml")) {
        let text = text::decode(&file.contents);
        let own: String =
            text.split_inclusive('\n').filter(|line| !line.starts_with("workspace = ")).collect();
        file.contents = own.into_bytes().into();
    }
    assets::mirror(&files, &dir.join(VENDORED_SDK)).map(drop)
}
