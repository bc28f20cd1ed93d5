//! What several subcommands share: their flags for a cluster and for output, and their threads.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use tholepin_cluster::{Cluster, Connection};
use tholepin_daemon::signature::Keys;
use tholepin_model::{document, names};
use tholepin_runtime::files::read_up_to;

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

/// The public keys in the files that `flag` names.
pub fn read_keys(flag: &'static str, files: &[PathBuf]) -> Result<Keys> {
    let mut keys = Keys::of(flag);
    for file in files {
        let mut add = || keys.add(&document::decode(&read_up_to(file, document::MAX_BYTES)?)?);
        add().with_context(|| format!("{flag} {}", file.display()))?;
    }
    Ok(keys)
}

/// Fails unless the user agrees.
pub fn confirm(question: &str) -> Result<()> {
    eprint!("{question} [y/N] ");
    let (_, mut answer) = (std::io::stderr().flush(), String::new());
    if std::io::stdin().read_line(&mut answer)? == 0 {
        eprintln!();
    }
    let agreed = ["y", "yes"].contains(&answer.trim().to_lowercase().as_str());
    agreed.then_some(()).ok_or_else(|| anyhow!("nothing was changed: answer y, or pass --yes"))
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
