//! Python's virtual environments, in the cache.

use std::path::PathBuf;

use anyhow::Result;

use super::{
    cache::install,
    tool::Tool,
    version::{Version, recent},
};
use crate::process;

pub fn system_python(least: Version) -> Option<Tool> {
    // Debian ships Python without ensurepip, and that one cannot make an environment.
    let probe = ["-c", "import ensurepip, sys, venv; print(sys.version)"];
    ["python3", "python"].into_iter().find_map(|name| recent(name, &probe, least))
}

pub fn venv_of(python: &Tool, name: &str, requirements: &[&str]) -> Result<PathBuf> {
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
