//! Runs cargo on the host's workspace, always in a way that reuses what the tests compile.

use std::{env, path::PathBuf, process::Command};

use anyhow::{Context, Result};
use serde_json::Value;
use tholepin_devkit::{
    process,
    tools::{self, Tool},
};
use xtask::repository;

/// The cargo that started this task, in the root of the checkout.
pub fn cargo() -> Command {
    in_workspace(Command::new(env::var_os("CARGO").unwrap_or("cargo".into())))
}

fn in_workspace(mut command: Command) -> Command {
    // `cargo run` describes this package in variables that some build scripts watch. Passed on,
    // they would make those crates rebuild whenever the tasks and plain cargo take turns.
    for (name, _) in env::vars_os() {
        let is_ours = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        if name.to_str().is_some_and(is_ours) {
            command.env_remove(name);
        }
    }
    command.current_dir(repository::root());
    command
}

/// `cargo SUBCOMMAND` from a toolchain that has this component, which is installed if need be.
pub fn cargo_with(component: &str, subcommand: &str) -> Result<Command> {
    let works = || process::run(cargo().args([subcommand, "--version"])).is_ok();
    let add =
        |rustup: Tool| process::run_visibly(rustup.command().args(["component", "add", component])).is_ok();
    let mut command = if works() || (tools::which("rustup").is_some_and(add) && works()) {
        cargo()
    } else {
        // Cargo would prefer rustup's stand-in for the subcommand, so the program is run directly.
        let toolchain = tools::conda("Rust", &["rust=1.96"])?.join("bin");
        let mut command = in_workspace(Tool::at(toolchain.join(format!("cargo-{subcommand}"))).command());
        command.env("CARGO", toolchain.join("cargo"));
        command
    };
    command.arg(subcommand);
    Ok(command)
}

/// Asking for examples gives dependencies the features that they have in tests.
const AS_IN_TESTS: [&str; 2] = ["--workspace", "--examples"];

/// Builds the daemon in the dev profile, and returns its path.
pub fn daemon() -> Result<PathBuf> {
    build("tholepin", &AS_IN_TESTS, "debug")
}

pub fn release_daemon() -> Result<PathBuf> {
    build("tholepin", &["--release", "--package=tholepin"], "release")
}

/// The daemon without the author's subcommands. It takes the place of [`release_daemon`]'s file.
pub fn release_daemon_without_tools() -> Result<PathBuf> {
    // With the tools selected, though not built, the dependencies keep their features and are not compiled again.
    let arguments = ["--release", "--package=tholepin", "--package=tholepin-tools", "--no-default-features"];
    build("tholepin", &arguments, "release")
}

/// Builds the benchmark's driver in the dev profile, with the daemon beside it.
pub fn bench() -> Result<PathBuf> {
    build("tholepin-bench", &[&AS_IN_TESTS[..], &["--bin=tholepin"]].concat(), "debug")
}

pub fn release_bench() -> Result<PathBuf> {
    let arguments = ["--release", "--package=tholepin", "--package=tholepin-bench", "--bin=tholepin"];
    build("tholepin-bench", &arguments, "release")
}

fn build(program: &str, arguments: &[&str], profile_folder: &str) -> Result<PathBuf> {
    process::run_visibly(cargo().args(["build", "--locked", "--bin", program]).args(arguments))?;
    Ok(target_dir()?.join(profile_folder).join(program))
}

pub fn target_dir() -> Result<PathBuf> {
    let metadata = process::run(cargo().args(["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    Ok(metadata["target_directory"].as_str().context("cargo names no target folder")?.into())
}
