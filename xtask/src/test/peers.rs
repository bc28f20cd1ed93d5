//! The formatters, linters and type checkers of the benchmark's peers. The step `host/clippy` lints the kube-rs one.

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
            go::on_controller_runtime(output, "vet", &peer("controller-runtime"))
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
