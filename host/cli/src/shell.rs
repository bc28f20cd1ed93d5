//! What several subcommands share: their flags for a cluster and for output, and their threads.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use tholepin_cluster::{Cluster, Connection};
use tholepin_model::names;

/// Which cluster to talk to.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ClusterOptions {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl ClusterOptions {
    pub fn connection(&self) -> Connection {
        Connection { kubeconfig: self.kubeconfig.clone(), context: self.context.clone() }
    }

    /// A client for that cluster.
    pub async fn connect(&self) -> Result<Cluster> {
        Ok(Cluster::connect(&self.connection()).await?)
    }
}

/// Refuses a value of `flag` that is not a DNS label.
pub fn check_labels<'a>(flag: &str, values: impl IntoIterator<Item = &'a String>) -> Result<()> {
    for name in values {
        ensure!(
            names::is_dns_label(name),
            "{flag}: {name:?} must be at most 63 lower-case letters, digits and dashes"
        );
    }
    Ok(())
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error).context("cannot print"),
        _ => Ok(()),
    }
}

/// Runs an async command to its end.
pub fn block_on<T>(command: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    // A start with many plugins takes many threads for a moment, and each holds its stack while it stays.
    let mut threads = tokio::runtime::Builder::new_multi_thread();
    threads.enable_all().thread_keep_alive(std::time::Duration::from_secs(1));
    let runtime = threads.build().context("cannot start threads")?;
    let result = runtime.block_on(command);
    // A blocking task, such as a name lookup, must not hold up the exit.
    runtime.shutdown_background();
    result
}
