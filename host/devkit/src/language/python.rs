//! Python plugins. The work is done by the SDK's own `_build` and `_codegen` packages; this installs
//! the tools that they need, gives a project its copy of the SDK, and runs them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};

use super::toolchain::{Build, Interpreted, Toolchain, VENDORED_SDK};
use crate::{
    assets, disk, process,
    tools::{self, Tool},
};

pub const SDK: &str = "sdk/python";

pub(super) struct Python;

impl Toolchain for Python {
    fn marker(&self) -> &'static str {
        "pyproject.toml"
    }

    fn is_source(&self, file: &Path) -> bool {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let is_test = name.starts_with("test_") && name.ends_with(".py");
        !is_test && !file.starts_with("tests") && !file.starts_with("cases")
    }

    fn other_sources(&self, dir: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(dir).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        let packages =
            links.filter(|link| self.is_source(Path::new(&link.file_name()))).map(|link| link.path());
        // Requirements such as "mine @ file:///srv/mine".
        let project = disk::read_text(&dir.join(self.marker())).unwrap_or_default();
        let local = project.split("file://").skip(1).filter_map(|rest| rest.split(['"', '\'', ' ']).next());
        packages
            .filter(|path| path.is_dir())
            .chain(local.map(PathBuf::from).filter(|path| path.exists()))
            .collect()
    }

    fn build(&self, build: &Build) -> Result<PathBuf> {
        vendor_sdk(build.dir)?;
        let module = build.work_dir.join("plugin.wasm");
        let mut command = sdk_tool("build", "componentize-py")?;
        command.arg(build.dir).arg("--wit").arg(assets::unpack("wit")?);
        process::run(command.arg("--work").arg(build.work_dir).arg("--output").arg(&module))?;
        Ok(module)
    }

    fn build_interpreted(&self, build: &Build) -> Result<Option<Interpreted>> {
        vendor_sdk(build.dir)?;
        Interpreted::made_by(build, |[wit, kept, source]| {
            let mut command = sdk_tool("build", "componentize-py")?;
            command.arg(build.dir).arg("--wit").arg(wit).arg("--work").arg(build.work_dir);
            process::run(command.arg("--output").arg(source).arg("--interpreters").arg(kept))
        })
    }
}

/// The requirements of one of the SDK's extras, where their versions are pinned.
fn extra(name: &str) -> Result<Vec<String>> {
    let project = assets::text(&format!("{SDK}/pyproject.toml"))?;
    // An array of strings on one line of TOML is JSON too.
    let list = project.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = "));
    let requirements = list.and_then(|list| serde_json::from_str(list).ok());
    requirements.with_context(|| format!("{SDK}/pyproject.toml does not have the extra {name} on one line"))
}

/// The interpreter of a cached environment that has these extras.
pub fn python_with(title: &str, extras: &[&str]) -> Result<Tool> {
    let requirements = extras.iter().map(|name| extra(name)).collect::<Result<Vec<_>>>()?.concat();
    let requirements: Vec<&str> = requirements.iter().map(String::as_str).collect();
    Ok(Tool::at(tools::venv(title, &requirements)?.join("bin/python")))
}

/// Runs the SDK's package `_NAME`, with the extra of that name.
pub fn sdk_tool(name: &str, title: &str) -> Result<Command> {
    let mut command = python_with(title, &[name])?.command();
    command.env("PYTHONPATH", assets::unpack(&format!("{SDK}/src"))?).env_remove("PYTHONHOME");
    // -P keeps the author's modules in the current folder from hiding the tool's.
    command.args(["-P", "-m", &format!("tholepin._{name}")]);
    Ok(command)
}

/// Refreshes the copy of the SDK that a project's tests and editor use, if it asks for one.
pub fn vendor_sdk(dir: &Path) -> Result<()> {
    if disk::read_text(&dir.join("pyproject.toml"))?.contains(VENDORED_SDK) {
        let mut files = assets::files(SDK)?;
        files.retain(|file| {
            ["src", "pyproject.toml", "README.md"].iter().any(|top| file.path.starts_with(top))
        });
        assets::mirror(&files, &dir.join(VENDORED_SDK))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_is_pinned() {
        for requirement in ["build", "codegen", "dev"].map(|name| extra(name).unwrap()).concat() {
            assert!(requirement.contains("=="), "{requirement}");
        }
    }
}
