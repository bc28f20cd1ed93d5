//! The lints and native tests of the Rust SDK and guests, which form the workspace in `plugins`.

use tholepin_devkit::language::rust::cargo;
use xtask::repository;

use super::step::{Lane, Step};

pub fn steps() -> Vec<Step> {
    vec![
        step("rust/fmt", Lane::Lints, "fmt --all --check"),
        step("rust/test", Lane::Cargo, "test --locked --workspace"),
        step("rust/clippy", Lane::Cargo, "clippy --locked --workspace --all-targets -- -D warnings"),
        // The bindings exist only on this target. The release profile has their generator built already.
        step(
            "rust/clippy-wasm",
            Lane::Cargo,
            "clippy --locked -p tholepin-sdk --no-default-features --release --target wasm32-unknown-unknown -- -D warnings",
        ),
    ]
}

fn step(name: &str, lane: Lane, arguments: &'static str) -> Step {
    Step::new(name, lane, move |output| {
        let mut cargo = cargo(&repository::root().join("plugins"), Some(&repository::guest_target_dir()))?;
        output.run(cargo.args(arguments.split(' ')))
    })
}
