//! `tholepin finalizers`: counts the objects that could not be deleted if the hosts were gone. The chart runs it
//! before it is uninstalled.

use std::process::ExitCode;

use anyhow::Result;
use tholepin_daemon::stranded;
use tholepin_model::text::printable;

use crate::shell::{ClusterOptions, block_on, print};

#[derive(clap::Args)]
pub struct Args {
    /// Leave out the Plugins of other shards; repeat it for several, and give "" for the unlabelled ones
    #[arg(long, value_name = "NAME")]
    shard: Vec<String>,
    /// Exit with 1 if there are such objects
    #[arg(long)]
    check: bool,
    #[command(flatten)]
    cluster: ClusterOptions,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let found = block_on(async { stranded::find(&args.cluster.connect().await?, &args.shard).await })?;
    if found.is_empty() {
        return print("No object carries a plugin's finalizer.\n").map(|()| ExitCode::SUCCESS);
    }
    let line = |((plugin, kind), uids): (&(String, String), &std::collections::BTreeSet<_>)| {
        format!("  {} {kind} of the plugin {}\n", uids.len(), printable(plugin))
    };
    print(&format!(
        "Warning: these objects carry a plugin's finalizer, and cannot be deleted while no host runs it:\n{}\
         Delete them while it runs, or run `tholepin uninstall PLUGIN` to keep them.\n",
        found.iter().map(line).collect::<String>()
    ))?;
    Ok(if args.check { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
