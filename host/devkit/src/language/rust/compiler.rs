//! Finds a Rust compiler that has the Wasm target: the author's own if it can be, else conda-forge's.

use std::{path::Path, process::Command};

use anyhow::{Context, Result};

use crate::{
    disk, process, progress,
    tools::{self, Tool},
};

pub const TARGET: &str = "wasm32-unknown-unknown";

/// The SDK's `rust-version` is 1.95.
const LEAST_MINOR_VERSION: u32 = 95;

const CONDA_PACKAGES: [&str; 2] = ["rust=1.96.0", "rust-std-wasm32-unknown-unknown=1.96.0"];

/// A `cargo` command in `dir`, whose `rust-toolchain.toml` has its say.
pub fn cargo(dir: &Path) -> Result<Command> {
    let mut command = match own(dir)? {
        Some(cargo) => cargo.command(),
        None => {
            let prefix = tools::conda("rust", &CONDA_PACKAGES).with_context(|| {
                format!(
                    "there is no Rust 1.{LEAST_MINOR_VERSION} or later with the Wasm target on PATH: install \
                     one with rustup, then run `rustup target add {TARGET}`"
                )
            })?;
            let mut command = Tool::at(prefix.join("bin/cargo")).command();
            command.env("RUSTC", prefix.join("bin/rustc")).env("RUSTDOC", prefix.join("bin/rustdoc"));
            command.env_remove("CARGO").env_remove("RUSTUP_TOOLCHAIN");
            command
        }
    };
    command.current_dir(dir);
    Ok(command)
}

fn own(dir: &Path) -> Result<Option<Tool>> {
    let Some(cargo) = tools::which("cargo") else { return Ok(None) };
    let ask = |arguments: &[&str]| {
        let mut rustc = Command::new("rustc");
        cargo.add_to_path(&mut rustc);
        process::run(rustc.args(arguments).current_dir(dir)).unwrap_or_default()
    };
    let version = ask(&["--version"]);
    if version.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or(0) < LEAST_MINOR_VERSION {
        return Ok(None);
    }
    let libraries = ask(&["--print", "target-libdir", "--target", TARGET]);
    let libraries = Path::new(libraries.trim());
    if !libraries.is_dir() {
        add_target(dir, &version)?;
    }
    Ok(libraries.is_dir().then_some(cargo))
}

/// Asks rustup once for each compiler: where it has no server, every build would wait for it.
fn add_target(dir: &Path, version: &str) -> Result<()> {
    let Some(rustup) = tools::which("rustup") else { return Ok(()) };
    let folder = tools::cache_dir()?.join("tools");
    let _lock = disk::lock(&folder.join("rustup.lock"), "another install of the Wasm target")?;
    let refused = folder.join(format!("rustup-refused-{}", disk::fingerprint([version])));
    if !refused.exists() {
        let _step = progress::step(format!("Adding Rust's {TARGET} target (first use only)"));
        if let Err(error) = process::run(rustup.command().args(["target", "add", TARGET]).current_dir(dir)) {
            progress::note(
                "rustup could not add the Wasm target, so plugins are built with conda-forge's Rust",
            );
            disk::write(&refused, format!("{error:#}\n"))?;
        }
    }
    Ok(())
}
