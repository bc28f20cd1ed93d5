//! `cargo xtask bench`, and the steps of `cargo xtask test` that keep the benchmark alive.

use std::{ffi::OsString, path::PathBuf, process::Command};

use anyhow::{Result, ensure};
use tholepin_devkit::{
    disk,
    language::{Check, python::development_python},
    process::{run, run_visibly},
    repository, tools,
};

use crate::host;

#[derive(clap::Args)]
pub struct Options {
    /// [ROW…] [--quick] [--json] [--rounds N] [--only-tholepin] [--daemon PATH]: see bench/README.md
    #[arg(value_name = "ARGUMENT", trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn measure(options: &Options) -> Result<()> {
    run_visibly(Command::new(host::release_bench()?).args(&options.arguments))
}

/// Runs every row on our own side, in the dev build.
pub fn check_rows() -> Result<()> {
    run_visibly(Command::new(host::bench()?).args(["--tiny", "--only-tholepin"]))
}

/// The formatters, linters and type checkers of the peers.
pub fn check_peers() -> Vec<Check> {
    vec![
        Check::new("peers/gofmt", || {
            let untidy =
                run(tools::go()?.sibling("gofmt").command().arg("-l").arg(peer("controller-runtime")))?;
            ensure!(untidy.is_empty(), "run `gofmt -w` on these files:\n{}", untidy.trim_end());
            Ok(())
        }),
        Check::new("peers/vet", || {
            let mut go = tools::go()?.command();
            go.current_dir(peer("controller-runtime")).env("CGO_ENABLED", "0");
            // Vet compiles every dependency, but needs only its types.
            run_visibly(go.args(["vet", "-gcflags=all=-N -l -dwarf=false"]))
        }),
        Check::new("peers/ruff", || {
            run_visibly(python("ruff")?.args(["format", "--check", "--quiet"]))?;
            run_visibly(python("ruff")?.args(["check", "--quiet"]))
        }),
        Check::new("peers/mypy", || {
            let requirements = disk::read_text(&peer("kopf").join("requirements.txt"))?;
            let packages = tools::venv("kopf", &requirements.lines().collect::<Vec<_>>())?;
            run_visibly(python("mypy")?.arg("--python-executable").arg(packages.join("bin/python")))
        }),
        Check::new("peers/fmt", || {
            run_visibly(host::cargo_with("rustfmt", "fmt")?.current_dir(peer("kube-rs")).arg("--check"))
        }),
        Check::new("peers/clippy", || {
            let mut clippy = host::cargo_with("clippy", "clippy")?;
            clippy.current_dir(peer("kube-rs")).arg("--target-dir").arg(host::target_dir()?);
            run_visibly(clippy.args(["--locked", "--", "--deny", "warnings"]))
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
