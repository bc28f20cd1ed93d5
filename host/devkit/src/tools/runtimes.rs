//! Python, Node.js and Go: the user's own if it is recent enough, else conda-forge's.

use std::{path::PathBuf, sync::OnceLock};

use anyhow::{Context, Result};

use super::{
    cache::install,
    conda::conda,
    tool::Tool,
    venv::{system_python, venv_of},
    version::recent,
};
use crate::{disk, process};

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

/// A virtual environment with these arguments of `pip install`. Its programs are in `bin` under the
/// folder returned.
pub fn venv(name: &str, requirements: &[&str]) -> Result<PathBuf> {
    venv_of(&python()?, name, requirements)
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
