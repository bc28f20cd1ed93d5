//! The lints and native tests of the Rust SDK and guests, which form the workspace in `plugins`.

use std::process::Command;

use anyhow::Result;
use tholepin_devkit::language::rust::cargo;
use xtask::repository;

use super::clippy;
use super::step::{Lane, Step};

/// A run that `lints` compiles the tests with Clippy, so that both share one build.
pub fn steps(lints: bool) -> Vec<Step> {
    vec![
        step("rust/fmt", Lane::Lints, "fmt --all --check"),
        Step::new("rust/test", Lane::Cargo, move |output| output.run(&mut test(lints)?)),
        Step::new("rust/clippy", Lane::Cargo, |_| clippy::deny_warnings(test(true)?.arg("--no-run"))),
        // The bindings exist only on this target. The release profile has their generator built already.
        step(
            "rust/clippy-wasm",
            Lane::Cargo,
            "clippy --locked -p tholepin-sdk --no-default-features --release --target wasm32-unknown-unknown -- -D warnings",
        ),
    ]
}

fn in_guests() -> Result<Command> {
    cargo(&repository::root().join("plugins"), Some(&repository::guest_target_dir()))
}

fn test(lints: bool) -> Result<Command> {
    let mut cargo = if lints { clippy::linting(in_guests()?)? } else { in_guests()? };
    cargo.args(["test", "--locked", "--workspace"]);
    Ok(cargo)
}

fn step(name: &str, lane: Lane, arguments: &'static str) -> Step {
    Step::new(name, lane, move |output| {
        let mut cargo = in_guests()?;
        output.run(cargo.args(arguments.split(' ')))
    })
}
