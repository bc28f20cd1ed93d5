//! Runs Clippy as the compiler of a workspace's own crates. `cargo clippy` would check every dependency
//! a second time, which takes minutes, while this reuses what the tests have compiled.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;
use tholepin_devkit::{process, tools};

/// The program `clippy-driver` of the toolchain that `cargo` belongs to, which is installed if need be.
fn driver(cargo: &Command) -> Result<PathBuf> {
    let cargo = PathBuf::from(cargo.get_program());
    let driver = cargo.with_file_name("clippy-driver");
    let works = || process::run(Command::new(&driver).arg("--version")).is_ok();
    if let Some(rustup) = tools::which("rustup").filter(|_| !works()) {
        process::run_visibly(rustup.command().args(["component", "add", "clippy"]))?;
    }
    ensure!(works(), "{} has no Clippy: install it, or pass `--skip clippy`", cargo.display());
    Ok(driver)
}

/// Makes `cargo`, which has no arguments yet, lint the workspace's crates as it compiles them.
pub fn linting(mut cargo: Command) -> Result<Command> {
    let driver = Value::from(driver(&cargo)?.to_string_lossy());
    // Not a variable of the environment, which the tests would pass on to their own builds.
    cargo.arg("--config").arg(format!("build.rustc-workspace-wrapper={driver}"));
    Ok(cargo)
}

/// Runs a build, and fails if it has a warning. Cargo repeats those of the crates that it has built before.
pub fn deny_warnings(build: &mut Command) -> Result<()> {
    let output = build.arg("--message-format=json").output()?;
    let findings = findings(&String::from_utf8_lossy(&output.stdout));
    ensure!(findings.is_empty(), "{findings}");
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

fn findings(messages: &str) -> String {
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    messages.filter_map(|message| Some(message["message"]["rendered"].as_str()?.to_owned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lint_fails_the_build_also_when_nothing_is_compiled_again() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        let lint = || {
            let mut cargo = linting(crate::host::cargo()).unwrap();
            deny_warnings(cargo.current_dir(folder.path()).args(["build", "--target-dir=target"]))
        };
        write("Cargo.toml", "[package]\nname = 'a'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n");
        write("lib.rs", "pub fn one() -> u8 { return 1; }");

        for _ in 0..2 {
            assert!(lint().unwrap_err().to_string().contains("needless_return"));
        }
        write("lib.rs", "pub fn one() -> u8 { 1 }");
        lint().unwrap();
    }
}
