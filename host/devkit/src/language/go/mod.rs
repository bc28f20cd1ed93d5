//! Go, with the stock compiler. It writes a WASI reactor, which is warmed here, and which the host wraps by itself.

mod command;
mod imports;
mod warming;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};

pub use self::command::{for_sandbox, go};
use super::toolchain::{Build, Toolchain, VENDORED_SDK};
use crate::{assets, disk, process, progress};

pub(super) struct Go;

impl Toolchain for Go {
    fn marker(&self) -> &'static str {
        "go.mod"
    }

    fn is_source(&self, file: &Path) -> bool {
        !file.to_string_lossy().ends_with("_test.go")
    }

    fn other_sources(&self, dir: &Path) -> Vec<PathBuf> {
        local_modules(dir).into_iter().filter(|module| !module.starts_with(dir.join(VENDORED_SDK))).collect()
    }

    fn is_incremental(&self) -> bool {
        true
    }

    fn build(&self, build: &Build) -> Result<PathBuf> {
        if local_modules(build.dir).contains(&build.dir.join(VENDORED_SDK)) {
            vendor_sdk(build.dir)?;
        }
        let listing = process::run(for_sandbox(build.dir, "list")?.args(imports::LIST_ARGUMENTS))?;
        for advice in imports::review(build.dir, &listing)? {
            progress::note(format!("warning: {advice}"));
        }
        let module = build.work_dir.join("module.wasm");
        let mut compile = for_sandbox(build.dir, "build")?;
        compile.args(warming::BUILD_FLAGS).args(["-buildmode=c-shared", "-o"]).arg(&module).arg(".");
        process::run(&mut compile).map_err(|error| match imports::explain(&error.to_string()) {
            Some(advice) => anyhow!("{error}\n{advice}"),
            None => error,
        })?;
        warming::warm(&module)
    }
}

/// The folders that `go.mod` puts in the place of modules.
fn local_modules(dir: &Path) -> Vec<PathBuf> {
    let text = disk::read_text(&dir.join("go.mod")).unwrap_or_default();
    let targets = text.lines().filter_map(|line| Some(line.split("//").next()?.split_once("=>")?.1));
    let targets = targets.map(|target| target.trim().trim_matches('"'));
    targets.filter(|target| target.starts_with(['.', '/'])).map(|target| dir.join(target)).collect()
}

/// Gives a plugin the SDK of this binary, without its tests.
pub fn vendor_sdk(dir: &Path) -> Result<()> {
    let mut files = assets::files("sdk/go")?;
    files.retain(|file| Go.is_source(&file.path));
    assets::mirror(&files, &dir.join(VENDORED_SDK)).map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn modules_on_disk_are_watched_but_for_the_copy_of_the_sdk() {
        let folder = tempfile::tempdir().unwrap();
        let text = "\u{feff}replace tholepin.dev/sdk => ./.tholepin/sdk\r\nreplace (\r\n\
            \ta => \"../a b\" // near\r\n\tb => example.com/b v1.0.0\r\n\t// c => ../c\r\n)\r\n";
        disk::write(&folder.path().join("go.mod"), text).unwrap();

        assert_eq!(Go.other_sources(folder.path()), [folder.path().join("../a b")]);
    }
}
