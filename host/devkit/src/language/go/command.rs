//! The `go` command.

use std::{path::Path, process::Command};

use anyhow::Result;

use crate::tools;

/// `go SUBCOMMAND` in `dir`, for this machine.
pub fn go(dir: &Path, subcommand: &str) -> Result<Command> {
    let mut command = tools::go()?.command();
    command.current_dir(dir).env("CGO_ENABLED", "0").arg(subcommand);
    Ok(command)
}

/// The same sources give the same module, wherever they lie and whatever their history.
pub fn for_sandbox(dir: &Path, subcommand: &str) -> Result<Command> {
    let mut command = go(dir, subcommand)?;
    command.env("GOOS", "wasip1").env("GOARCH", "wasm").args(["-trimpath", "-buildvcs=false"]);
    Ok(command)
}
