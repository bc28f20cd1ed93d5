//! `tholepin run`: the daemon.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tholepin_cluster::{Backoff, Cluster, Connection, Informers};
use tholepin_model::names;
use tholepin_model::units::Size;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::host::Host;
use crate::plugin::folder::Folder;
use crate::plugin::last_good::LastGood;
use crate::plugin::{Plugins, folder_watch};
use crate::state;
use crate::telemetry::{LogFormat, Metrics, server, start_logging};

/// How long a stop waits for reconciles in flight: within a pod's usual grace period.
const DRAIN: Duration = Duration::from_secs(25);
const RECONNECT: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };

/// Which cluster to talk to.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct ClusterOptions {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context [default: its current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl ClusterOptions {
    /// A client for that cluster.
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        Ok(Cluster::connect(&Connection {
            kubeconfig: self.kubeconfig.clone(),
            context: self.context.clone(),
        })
        .await?)
    }
}

/// The daemon's options.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// The folder of modules (NAME.wasm) and Plugin files (NAME.yaml), reloaded as they change
    #[arg(long, value_name = "DIR", required = true)]
    pub plugins: Option<PathBuf>,
    #[command(flatten)]
    pub cluster: ClusterOptions,
    /// Serve only this namespace; repeat it for several [default: all]
    #[arg(long, short, value_name = "NAME", value_delimiter = ',')]
    pub namespace: Vec<String>,
    /// Where compiled modules and last good versions are kept [default: below ~/.local/state/tholepin]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,
    /// Where to serve /healthz, /readyz and /metrics; port 0 picks a free one [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS")]
    pub metrics_addr: Option<String>,
    /// How log lines are written
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub log_format: LogFormat,
    /// The most memory of all plugins' calls together, such as 1Gi [default: no limit]
    #[arg(long, value_name = "SIZE")]
    pub max_guest_memory: Option<Size>,
    /// The most memory of one kind's cache; past it, that kind's readers wait [default: no limit]
    #[arg(long, value_name = "SIZE")]
    pub max_cache_size: Option<Size>,
    /// Where compiled modules are kept, if not in the state folder.
    #[arg(skip)]
    pub cache_dir: Option<PathBuf>,
}

/// Runs the daemon until SIGTERM or Ctrl-C.
pub fn main(options: Options) -> anyhow::Result<ExitCode> {
    super::block_on(async { serve(options, stop_on_signal()?).await }).map(|()| ExitCode::SUCCESS)
}

/// A token that SIGTERM and Ctrl-C cancel. A second Ctrl-C ends the process at once.
pub fn stop_on_signal() -> anyhow::Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => drop(guard),
            _ = interrupt.recv() => drop(guard),
        }
        interrupt.recv().await;
        std::process::exit(130);
    });
    Ok(stop)
}

async fn listen(address: Option<&str>) -> anyhow::Result<TcpListener> {
    let Some(address) = address else {
        let free = async |_| TcpListener::bind("127.0.0.1:0").await;
        return Ok(futures::TryFutureExt::or_else(TcpListener::bind("127.0.0.1:8080"), free).await?);
    };
    // `:8080` is how other controllers spell every interface.
    let whole = if address.starts_with(':') { format!("0.0.0.0{address}") } else { address.to_owned() };
    TcpListener::bind(whole)
        .await
        .with_context(|| format!("cannot listen on {address} (--metrics-addr takes a free HOST:PORT)"))
}

/// Returns once the API server answers. Each new reason why it does not is one warning.
async fn reach(cluster: &Cluster) {
    let mut said = String::new();
    for attempt in 1.. {
        let error = match cluster.version().await {
            Ok(version) => return tracing::info!(server = cluster.server(), version, "connected"),
            // It answered, and only keeps its version to itself.
            Err(error) if error.code() == Some(403) => return,
            Err(error) => error,
        };
        if said != error.to_string() {
            said = error.to_string();
            tracing::warn!(server = cluster.server(), %error, "waiting for the API server");
        }
        tokio::time::sleep(RECONNECT.delay(attempt).max(error.retry_after().unwrap_or_default())).await;
    }
}

/// Runs the daemon until `stop` is cancelled, then lets the reconciles in flight finish.
pub async fn serve(options: Options, stop: CancellationToken) -> anyhow::Result<()> {
    let folder = options.plugins.clone().context("pass --plugins DIR")?;
    let missing = || {
        format!("cannot read the plugins folder {} (--plugins takes a folder that exists)", folder.display())
    };
    std::fs::read_dir(&folder).with_context(missing)?;
    for name in &options.namespace {
        ensure!(names::is_dns_label(name), "--namespace: {name:?} cannot name a namespace");
    }
    let cluster = options.cluster.connect().await?;
    let listener = listen(options.metrics_addr.as_deref()).await?;
    start_logging(options.log_format);

    let (state_dir, cache_dir) = match &options.state_dir {
        Some(folder) => (folder.clone(), Some(folder.join("cache"))),
        None => (state::default_folder(cluster.server(), &folder), state::user_cache()),
    };
    let metrics = Arc::new(Metrics::default());
    let counting = metrics.clone();
    cluster.observe(move |method, status| counting.note_request(method, status));
    let host = Arc::new(Host {
        informers: Informers::new(cluster.clone(), options.max_cache_size.map(|size| size.0 as usize)),
        cluster,
        sandbox: state::sandbox(
            options.cache_dir.or(cache_dir),
            options.max_guest_memory.map(|size| size.0),
        )?,
        metrics,
        namespaces: Some(options.namespace).filter(|names| !names.is_empty()),
        last_good: LastGood::open(&state_dir),
        tasks: TaskTracker::new(),
        stopping: stop.clone(),
    });
    let plugins = Plugins::new(host.clone());
    tracing::info!(address = %listener.local_addr()?, "serving probes and metrics");
    let _server =
        AbortOnDropHandle::new(tokio::spawn(server::serve(listener, host.clone(), plugins.clone())));

    let run = async {
        reach(&host.cluster).await;
        folder_watch::watch(Folder::new(folder, host.last_good.records()), |wishes| plugins.set(wishes))
            .await;
    };
    stop.run_until_cancelled(run).await;

    tracing::info!("stopping");
    host.tasks.close();
    if tokio::time::timeout(DRAIN, host.tasks.wait()).await.is_err() {
        tracing::warn!(
            reconciles = host.tasks.len(),
            "stopped without waiting longer; the next start takes them up"
        );
    }
    Ok(())
}
