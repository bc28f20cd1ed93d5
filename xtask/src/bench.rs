//! `cargo xtask bench`: builds the benchmark's driver, and runs it.

use std::{ffi::OsString, process::Command};

use anyhow::Result;
use tholepin_devkit::process::run_visibly;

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
