//! TypeScript plugins. The work is done by the Node.js program in `sdk/typescript/toolchain`; this
//! installs it, gives a project its SDK and its npm dependencies, and runs it.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;

use super::toolchain::{Build, Interpreted, Toolchain, VENDORED_SDK};
use crate::{
    assets::{self, Asset},
    disk, process, progress, tools, tree,
};

pub const SDK: &str = "sdk/typescript";

pub(super) struct TypeScript;

impl Toolchain for TypeScript {
    fn marker(&self) -> &'static str {
        "package.json"
    }

    fn other_sources(&self, dir: &Path) -> Vec<PathBuf> {
        let package = read_package(dir).unwrap_or_default();
        let versions = package["dependencies"].as_object().into_iter().flat_map(|all| all.values());
        versions
            .filter_map(|version| version.as_str()?.strip_prefix("file:"))
            .filter(|path| Path::new(path).is_absolute() || path.starts_with(".."))
            .map(|path| dir.join(path))
            .collect()
    }

    fn build(&self, build: &Build) -> Result<PathBuf> {
        prepare(build.dir)?;
        let wit = build.work_dir.join("controller.wit");
        disk::write(&wit, assets::text("wit/controller.wit")?)?;
        run(toolchain("build")?.arg(build.dir).arg(wit).arg(build.work_dir))?;
        Ok(build.work_dir.join("plugin.wasm"))
    }

    fn build_interpreted(&self, build: &Build) -> Result<Option<Interpreted>> {
        prepare(build.dir)?;
        Interpreted::made_by(build, |paths| run(toolchain("interpret")?.arg(build.dir).args(paths)))
    }

    fn check(&self, build: &Build) -> Result<()> {
        run(toolchain("check")?.arg(build.dir)).map(drop)
    }
}

/// Brings a project's copy of the SDK and its `node_modules` up to date.
pub fn prepare(dir: &Path) -> Result<()> {
    let package = read_package(dir)?;
    let sdk = package["dependencies"]["@tholepin/sdk"].as_str();
    if sdk.is_some_and(|source| source.ends_with(VENDORED_SDK)) {
        assets::mirror(&sdk_package()?, &dir.join(VENDORED_SDK))?;
    }
    install_dependencies(dir)
}

pub fn read_package(dir: &Path) -> Result<Value> {
    let path = dir.join("package.json");
    serde_json::from_str(&disk::read_text(&path)?)
        .map_err(|error| anyhow!("{} is not valid JSON: {error}", path.display()))
}

/// Runs `npm install` if what it depends on has changed. Another package manager's folder is left to it.
pub fn install_dependencies(dir: &Path) -> Result<()> {
    let others = [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun")];
    if let Some((lock, manager)) = others.into_iter().find(|(lock, _)| dir.join(lock).exists()) {
        ensure!(
            dir.join("node_modules").is_dir(),
            "this folder has {lock} and no node_modules: run `{manager} install`"
        );
        return Ok(());
    }

    let _lock = disk::lock(&dir.join("node_modules/.tholepin.lock"), "another npm install")?;
    let stamp = dir.join("node_modules/.tholepin.stamp");
    let inputs = || {
        let files = ["package.json", "package-lock.json", &format!("{VENDORED_SDK}/package.json")];
        disk::fingerprint(files.map(|file| fs::read(dir.join(file)).unwrap_or_default()))
    };
    if fs::read_to_string(&stamp).is_ok_and(|recorded| recorded == inputs()) {
        return Ok(());
    }
    let _step = progress::step("Installing npm dependencies");
    process::run(&mut npm_install("install", dir)?)
        .context("cannot install the dependencies in package.json: check their names, and npm's registry")?;
    disk::write(&stamp, inputs()).map(drop)
}

pub fn npm(dir: &Path) -> Result<Command> {
    let mut command = tools::node()?.sibling("npm").command();
    command.current_dir(dir).env("npm_config_update_notifier", "false");
    Ok(command)
}

/// Install scripts only build native code, which no module can hold.
pub fn npm_install(subcommand: &str, dir: &Path) -> Result<Command> {
    let mut command = npm(dir)?;
    command.args([subcommand, "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]);
    Ok(command)
}

/// A subcommand of the SDK's toolchain, to give to [`run`].
pub fn toolchain(subcommand: &str) -> Result<Command> {
    let mut command = tools::node()?.command();
    command.arg(compiled_sdk()?.join("toolchain/dist/main.js")).arg(subcommand);
    Ok(command)
}

/// The toolchain explains its own failures, so the line that says that `node` failed is dropped.
pub fn run(toolchain: &mut Command) -> Result<String> {
    process::run(toolchain).map_err(|error| match error.to_string().split_once('\n') {
        Some((_, printed)) if !printed.is_empty() => anyhow!("{printed}"),
        _ => error,
    })
}

/// The SDK's folder in the cache, with the SDK and the toolchain compiled. The toolchain's packages
/// are large, so they are installed apart and outlive a change of the SDK.
fn compiled_sdk() -> Result<PathBuf> {
    let read = |name| assets::text(&format!("{SDK}/toolchain/{name}"));
    let (package, lock) = (read("package.json")?, read("package-lock.json")?);
    let packages = tools::install("the TypeScript toolchain", &[&package, &lock], |folder| {
        disk::write(&folder.join("package.json"), &package)?;
        disk::write(&folder.join("package-lock.json"), &lock)?;
        process::run(&mut npm_install("ci", folder)?).map(drop)
    })?
    .join("node_modules");

    let sources = assets::files(SDK)?;
    let key = [&assets::fingerprint(&sources), &*packages.to_string_lossy()];
    tools::install("the TypeScript SDK", &key, |folder| {
        assets::mirror(&sources, folder)?;
        symlink(&packages, folder.join("toolchain/node_modules"))?;
        process::run(npm_install("ci", folder)?.arg("--omit=dev"))?;
        for project in ["tsconfig.build.json", "toolchain/tsconfig.build.json"] {
            let mut tsc = tools::node()?.command();
            tsc.arg(packages.join("typescript/bin/tsc")).arg("--typeRoots").arg(packages.join("@types"));
            process::run(tsc.args(["--project", project]).current_dir(folder))?;
        }
        Ok(())
    })
}

/// The files of the SDK's tarball. npm would install the development dependencies of a folder, so
/// those are left out.
fn sdk_package() -> Result<Vec<Asset>> {
    let sdk = compiled_sdk()?;
    let mut package = read_package(&sdk)?;
    if let Some(fields) = package.as_object_mut() {
        fields.retain(|field, _| field != "devDependencies" && field != "scripts");
    }
    let mut files =
        vec![Asset { path: "package.json".into(), contents: format!("{package:#}\n").into_bytes().into() }];
    for entry in package["files"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        let paths = if sdk.join(entry).is_dir() {
            tree::files(&sdk.join(entry))?.iter().map(|file| Path::new(entry).join(file)).collect()
        } else {
            vec![PathBuf::from(entry)]
        };
        for path in paths {
            files.push(Asset { contents: disk::read(&sdk.join(&path))?.into(), path });
        }
    }
    Ok(files)
}
