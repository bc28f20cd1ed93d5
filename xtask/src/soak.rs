//! `cargo xtask soak`: runs the soak of `host/cli/tests/it/soak`, with the seeds and length given.

use anyhow::{Result, ensure};
use tholepin_devkit::process;

use crate::host;

const TEST: &str = "soak::long_run";

#[derive(clap::Args)]
pub struct Options {
    /// Chooses the edits and the faults, but not their timing
    #[arg(long, value_name = "N")]
    seed: u32,
    /// Run this many seeds from N on, one after another on one control plane
    #[arg(long, value_name = "COUNT", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    seeds: u32,
    /// The length of each seed. A step is one fault and a few edits
    #[arg(long, value_name = "COUNT", default_value_t = 80, value_parser = clap::value_parser!(u32).range(1..))]
    steps: u32,
}

pub fn run(options: &Options) -> Result<()> {
    let test = || {
        let mut command = host::cargo();
        command.args(["test", "--workspace", "--locked", "--test", "it", "--", "--ignored", "--exact", TEST]);
        command
    };
    process::run_visibly(host::cargo().args([
        "test",
        "--workspace",
        "--locked",
        "--test",
        "it",
        "--no-run",
    ]))?;
    // A name that matches no test would pass.
    ensure!(process::run(test().arg("--list"))?.contains(TEST), "there is no test named {TEST}");
    process::run_visibly(
        test()
            .arg("--nocapture")
            .env("THOLEPIN_SOAK_SEED", options.seed.to_string())
            .env("THOLEPIN_SOAK_SEEDS", options.seeds.to_string())
            .env("THOLEPIN_SOAK_STEPS", options.steps.to_string()),
    )
}
