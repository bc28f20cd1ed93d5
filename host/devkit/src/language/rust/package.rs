//! What Cargo knows of a plugin's package: where its module appears, and what else it is made from.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use serde::Deserialize;

use super::compiler::TARGET;
use crate::process;

pub struct Package {
    pub name: String,
    /// Where a release build leaves the module.
    pub module: PathBuf,
    /// The folders of its direct path dependencies.
    pub dependencies: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Workspace {
    packages: Vec<Member>,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Member {
    name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    crate_types: Vec<String>,
}

#[derive(Deserialize)]
struct Dependency {
    path: Option<PathBuf>,
}

impl Package {
    /// Asks `cargo`, a command that runs in `dir`.
    pub fn read(mut cargo: Command, dir: &Path) -> Result<Self> {
        let text = process::run(cargo.args(["metadata", "--no-deps", "--format-version=1"]))?;
        let workspace: Workspace = serde_json::from_str(&text).context("cannot read `cargo metadata`")?;
        let manifest = dir.join("Cargo.toml");
        let member = workspace.packages.into_iter().find(|member| member.manifest_path == manifest);
        let member = member.with_context(|| {
            format!("{} is a workspace, not a plugin: build in the folder of one member", manifest.display())
        })?;
        let library =
            member.targets.iter().find(|target| target.crate_types.iter().any(|kind| kind == "cdylib"));
        let library = library.with_context(|| {
            format!("{} builds no module: add `crate-type = [\"cdylib\"]` under [lib]", manifest.display())
        })?;
        let file = format!("{TARGET}/release/{}.wasm", library.name.replace('-', "_"));
        Ok(Self {
            name: member.name,
            module: workspace.target_directory.join(file),
            dependencies: member.dependencies.into_iter().filter_map(|dependency| dependency.path).collect(),
        })
    }
}
