//! `tholepin dev`: runs a plugin on a throwaway control plane as its author saves it.

use std::path::PathBuf;

use tholepin_daemon::log::LogFormat;
use tholepin_tools::dev;

use crate::shell::block_on;

#[derive(clap::Args)]
pub struct Args {
    /// The plugin's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Also run this module; repeat it for several
    #[arg(long, value_name = "MODULE")]
    with: Vec<PathBuf>,
    /// Run this folder of modules and Plugin files instead, and build nothing
    #[arg(long, value_name = "DIR", conflicts_with_all = ["dir", "with"])]
    plugins: Option<PathBuf>,
    /// Where to serve /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:0")]
    metrics_addr: String,
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    log_format: LogFormat,
    /// Simulate no node, so that pods stay Pending
    #[arg(long)]
    no_node: bool,
    /// Build each version of a Python or TypeScript plugin as `tholepin build` does, which is much slower
    #[arg(long, conflicts_with = "plugins")]
    full_builds: bool,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let Args { dir, with, plugins, metrics_addr, log_format, no_node, full_builds } = args;
    block_on(dev::run(dev::Options {
        dir,
        with,
        plugins,
        metrics_addr,
        log_format,
        with_node: !no_node,
        full_builds,
    }))
}
