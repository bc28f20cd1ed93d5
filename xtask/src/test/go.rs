//! The lints and native tests of the Go SDK and plugins.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tholepin_devkit::{
    language::{
        Language,
        go::{for_sandbox, go},
    },
    process, tools,
};
use xtask::repository;

use super::step::{Lane, Output, Step};

pub fn steps() -> Vec<Step> {
    vec![
        Step::new("go/gofmt", Lane::Lints, |_| {
            modules()?.iter().try_for_each(|dir| check_format(dir))?;
            check_format(&repository::root().join("host/cli/tests/it"))
        }),
        Step::new("go/vet", Lane::Lints, |output| in_each_module(output, "vet")),
        // The bindings exist only for the sandbox.
        Step::new("go/vet-wasm", Lane::Lints, |output| {
            output.run(for_sandbox(&sdk(), "vet")?.args([".", "./internal/abi"]))
        }),
        Step::new("go/test", Lane::Lints, |output| in_each_module(output, "test")),
    ]
}

pub fn check_format(dir: &Path) -> Result<()> {
    let untidy = process::run(tools::go()?.sibling("gofmt").command().arg("-l").arg(dir))?;
    ensure!(untidy.is_empty(), "run `gofmt -w` on these files:\n{}", untidy.trim_end());
    Ok(())
}

fn in_each_module(output: &Output, subcommand: &str) -> Result<()> {
    modules()?.iter().try_for_each(|dir| output.run(go(dir, subcommand)?.arg("./...")))
}

fn sdk() -> PathBuf {
    repository::root().join("sdk/go")
}

fn modules() -> Result<Vec<PathBuf>> {
    let plugins = repository::projects_in(Language::Go)?.into_iter().map(|project| project.dir);
    Ok([sdk()].into_iter().chain(plugins).collect())
}
