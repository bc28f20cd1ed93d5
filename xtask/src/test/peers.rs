//! The formatters, linters and type checkers of the benchmark's peers.

use std::{path::PathBuf, process::Command};

use anyhow::Result;
use tholepin_devkit::{disk, tools};
use xtask::{python::development_python, repository};

use super::{
    go,
    step::{Lane, Step},
};
use crate::host;

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("peers/gofmt", Lane::Lints, |_| go::check_format(&peer("controller-runtime"))),
        Step::new("peers/vet", Lane::Lints, |output| {
            let mut go = tools::go()?.command();
            go.current_dir(peer("controller-runtime")).env("CGO_ENABLED", "0");
            // With fewer collections, the compiler trades memory for time.
            go.env("GOGC", "400");
            // Vet compiles every dependency, but needs only its types.
            output.run(go.args(["vet", "-gcflags=all=-N -l -dwarf=false"]))
        }),
        Step::new("peers/ruff", Lane::Lints, |output| {
            output.run(python("ruff")?.args(["format", "--check", "--quiet"]))?;
            output.run(python("ruff")?.args(["check", "--quiet"]))
        }),
        Step::new("peers/mypy", Lane::Lints, |output| {
            let requirements = disk::read_text(&peer("kopf").join("requirements.txt"))?;
            let packages = tools::venv("kopf", &requirements.lines().collect::<Vec<_>>())?;
            output.run(python("mypy")?.arg("--python-executable").arg(packages.join("bin/python")))
        }),
        Step::new("peers/fmt", Lane::Lints, |output| {
            output.run(host::cargo_with("rustfmt", "fmt")?.current_dir(peer("kube-rs")).arg("--check"))
        }),
        Step::new("peers/clippy", Lane::Cargo, |output| {
            let mut clippy = host::cargo_with("clippy", "clippy")?;
            clippy.current_dir(peer("kube-rs")).arg("--target-dir").arg(host::target_dir()?);
            output.run(clippy.args(["--locked", "--", "--deny", "warnings"]))
        }),
    ]
}

fn peer(name: &str) -> PathBuf {
    repository::root().join("bench").join(name)
}

fn python(module: &str) -> Result<Command> {
    let mut command = development_python()?.command();
    command.current_dir(peer("kopf")).args(["-m", module]);
    Ok(command)
}
