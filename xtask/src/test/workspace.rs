//! The build, the lints and the tests of the host's workspace.

use std::{env, process::Command, thread};

use anyhow::Result;
use tholepin_devkit::tools::{self, Tool};
use xtask::repository;

use super::clippy;
use super::step::{Lane, Output, Step};
use crate::host;

const TEST: [&str; 3] = ["test", "--workspace", "--locked"];

/// The integration tests mostly wait for the API server, so this many more run than there are processors.
const WAITING_TESTS: usize = 5;

/// A run that `lints` compiles with Clippy, so that the lints and the tests share one build.
fn cargo(lints: bool) -> Result<Command> {
    if lints { clippy::linting(host::cargo()) } else { Ok(host::cargo()) }
}

pub fn build(lints: bool) -> Step {
    Step::new("host/build", Lane::Cargo, move |output| output.run(cargo(lints)?.args(TEST).arg("--no-run")))
}

pub fn clippy() -> Step {
    Step::new("host/clippy", Lane::Cargo, |_| {
        // This is the binary of the image. With the whole workspace selected, every dependency
        // keeps its features, so only the package `tholepin` is compiled again.
        let image =
            ["build", "--workspace", "--locked", "--examples", "--bin=tholepin", "--no-default-features"];
        clippy::deny_warnings(cargo(true)?.args(image))?;
        clippy::deny_warnings(cargo(true)?.args(TEST).arg("--no-run"))
    })
}

pub fn test(long: bool, lints: bool, arguments: Vec<String>) -> Step {
    Step::new("host/test", Lane::Tests, move |output| {
        let mut command = cargo(lints)?;
        command.args(TEST).arg("--no-fail-fast");
        if arguments.first().is_some_and(|filter| is_area(filter)) {
            // No crate's unit tests are then compiled or linked.
            command.args(["--test", "it"]);
        }
        command.arg("--").args(long.then_some("--include-ignored")).args(&arguments);
        if env::var_os("RUST_TEST_THREADS").is_none() {
            let processors = thread::available_parallelism().map_or(1, usize::from);
            command.env("RUST_TEST_THREADS", (processors + WAITING_TESTS).to_string());
        }
        // The API servers and the Go compiler then collect garbage less often.
        output.run(command.env("GOGC", "300"))
    })
}

/// Whether a filter starts with a top module of the integration tests, as `daemon::reload` does.
fn is_area(filter: &str) -> bool {
    let module = filter.split("::").next().unwrap_or_default();
    let path = repository::root().join("host/cli/tests/it").join(module);
    !module.is_empty() && (path.is_dir() || path.with_extension("rs").is_file())
}

pub fn lints() -> Vec<Step> {
    // The guests use only some of the licences and duplicates that the host does.
    let unused = ["--allow=license-not-encountered", "--allow=unmatched-skip", "--allow=unnecessary-skip"];
    vec![
        Step::new("host/fmt", Lane::Lints, |output| {
            output.run(host::cargo_with("rustfmt", "fmt")?.args(["--all", "--check"]))
        }),
        Step::new("host/deny", Lane::Lints, |output| deny(output, "Cargo.toml", &[])),
        Step::new("plugins/deny", Lane::Lints, move |output| deny(output, "plugins/Cargo.toml", &unused)),
    ]
}

/// Checks a workspace's licences, duplicate versions and sources. Advisories would need the network.
fn deny(output: &Output, manifest: &str, flags: &[&str]) -> Result<()> {
    let tool = Tool::at(tools::conda("cargo-deny", &["cargo-deny=0.19"])?.join("bin/cargo-deny"));
    let mut command = tool.command();
    command.current_dir(repository::root()).args(["--locked", "--manifest-path", manifest, "check"]);
    command.arg("--config").arg(repository::root().join("deny.toml"));
    output.run(command.args(flags).args(["licenses", "bans", "sources"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_area_is_a_top_module_of_the_integration_tests() {
        assert!(["contract", "cases", "daemon::reload"].into_iter().all(is_area));
        assert!(!["reload", "", "--nocapture"].into_iter().any(is_area));
    }
}
