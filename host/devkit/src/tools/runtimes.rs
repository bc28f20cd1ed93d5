//! Python, Node.js and Go: the user's own if it is recent enough, else conda-forge's.

use std::{path::PathBuf, sync::OnceLock};

use anyhow::{Context, Result};

use super::{Tool, conda, install, which};
use crate::{disk, process};

type Version = [u32; 2];

/// Python 3.11 or later, able to make virtual environments.
pub fn python() -> Result<Tool> {
    static FOUND: OnceLock<Option<Tool>> = OnceLock::new();
    let found = FOUND.get_or_init(|| system_python([3, 11]));
    or_install(found, "Python 3.11", "python3", &["python=3.12", "pip"])
}

/// Node.js 20 or later, with `npm` beside it.
pub fn node() -> Result<Tool> {
    static FOUND: OnceLock<Option<Tool>> = OnceLock::new();
    let found = FOUND.get_or_init(|| {
        recent("node", &["--version"], [20, 0]).filter(|node| node.sibling("npm").path().exists())
    });
    or_install(found, "Node.js 20", "node", &["nodejs=22"])
}

/// Go 1.26 or later, with `gofmt` beside it.
pub fn go() -> Result<Tool> {
    static FOUND: OnceLock<Option<Tool>> = OnceLock::new();
    let found = FOUND.get_or_init(|| recent("go", &["version"], [1, 26]));
    or_install(found, "Go 1.26", "go", &["go-nocgo>=1.26"])
}

fn or_install(found: &Option<Tool>, least: &str, program: &str, packages: &[&str]) -> Result<Tool> {
    if let Some(tool) = found {
        return Ok(tool.clone());
    }
    let prefix = conda(program, packages)
        .with_context(|| format!("{least} or later is not on PATH. Install it yourself, or mend this"))?;
    Ok(Tool::at(prefix.join("bin").join(program)))
}

pub(super) fn system_python(least: Version) -> Option<Tool> {
    // Debian ships Python without ensurepip, and that one cannot make an environment.
    let probe = ["-c", "import ensurepip, sys, venv; print(sys.version)"];
    ["python3", "python"].into_iter().find_map(|name| recent(name, &probe, least))
}

fn recent(name: &str, arguments: &[&str], least: Version) -> Option<Tool> {
    let tool = which(name)?;
    let printed = process::run(tool.command().args(arguments)).ok()?;
    (version_in(&printed)? >= least).then_some(tool)
}

fn version_in(text: &str) -> Option<Version> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    Some([numbers.next()?, numbers.next()?])
}

/// A virtual environment with these arguments of `pip install`. Its programs are in `bin` under the
/// folder returned.
pub fn venv(name: &str, requirements: &[&str]) -> Result<PathBuf> {
    venv_of(&python()?, name, requirements)
}

pub(super) fn venv_of(python: &Tool, name: &str, requirements: &[&str]) -> Result<PathBuf> {
    // An environment breaks when its interpreter is upgraded or removed, so each has its own.
    let identity = ["-c", "import sys; print(sys.base_prefix, sys.version_info[:2])"];
    let interpreter = process::run(python.command().args(identity))?;
    install(name, &[&[interpreter.as_str()], requirements].concat(), |folder| {
        process::run(python.command().args(["-m", "venv"]).arg(folder))?;
        if !requirements.is_empty() {
            let mut pip = Tool::at(folder.join("bin/python")).command();
            pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-input"]);
            process::run(pip.args(requirements))?;
        }
        Ok(())
    })
}

/// A folder whose `node_modules` has these packages, such as `["prettier@3.6.2"]`.
pub fn npm_packages(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let npm = node()?.sibling("npm");
    install(name, packages, |folder| {
        disk::write(&folder.join("package.json"), r#"{"private": true, "type": "module"}"#)?;
        let mut command = npm.command();
        command.args(["install", "--no-audit", "--no-fund", "--loglevel=error"]).args(packages);
        process::run(command.current_dir(folder)).map(drop)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_each_runtime_prints_them() {
        assert_eq!(version_in("v20.20.2\n"), Some([20, 20]));
        assert_eq!(version_in("go version go1.26rc1 linux/amd64"), Some([1, 26]));
        assert_eq!(version_in("3.9.2 (default, Feb 28 2021)"), Some([3, 9]));
        assert_eq!(version_in("command not found"), None);
    }
}
