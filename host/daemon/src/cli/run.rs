//! `tholepin run`: the daemon.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use tholepin_cluster::{Backoff, Cluster, Connection, Informers};
use tholepin_model::names;
use tholepin_model::units::{Size, Span};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use crate::host::Host;
use crate::plugin::allowed::{Allowed, Privilege};
use crate::plugin::folder::Folder;
use crate::plugin::last_good::LastGood;
use crate::plugin::{Origin, Plugins, cluster, folder_watch};
use crate::recorder::Recorder;
use crate::telemetry::{LogFormat, Metrics, server, start_logging};
use crate::{leader, state};

/// How long a stop waits for reconciles in flight: within a pod's usual grace period.
const DRAIN: Duration = Duration::from_secs(25);
const LEASE_DURATION: Span = Span(Duration::from_secs(15));
const RECORDER_SIZE: Size = Size(8 << 20);
const RESIGN: Duration = Duration::from_secs(3);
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
    #[arg(long, value_name = "DIR", required_unless_present = "cluster_plugins")]
    pub plugins: Option<PathBuf>,
    /// Run the cluster's Plugin objects
    #[arg(long)]
    pub cluster_plugins: bool,
    /// What of the host's own those may use [default: nothing]
    #[arg(long, value_name = "WHAT", value_enum, value_delimiter = ',', requires = "cluster_plugins")]
    pub allow_host: Vec<Privilege>,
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
    /// Act only while holding a Lease, and stand by otherwise
    #[arg(long)]
    pub leader_elect: bool,
    /// The Lease's namespace [default: the pod's, or the context's]
    #[arg(long, value_name = "NAME")]
    pub leader_elect_namespace: Option<String>,
    /// How long a leader that has vanished is waited for, in whole seconds [default: 15s]
    #[arg(long, value_name = "DURATION")]
    pub leader_elect_lease_duration: Option<Span>,
    /// Run the plugins labelled tholepin.dev/shard=NAME, under a Lease of that shard's [default: the unlabelled ones]
    #[arg(long, value_name = "NAME")]
    pub shard: Option<String>,
    /// The most memory of all plugins' calls together, such as 1Gi [default: no limit]
    #[arg(long, value_name = "SIZE")]
    pub max_guest_memory: Option<Size>,
    /// The most memory of one kind's cache; past it, that kind's readers wait [default: no limit]
    #[arg(long, value_name = "SIZE")]
    pub max_cache_size: Option<Size>,
    /// The most memory of the flight recorder; 0 turns it off [default: 8Mi]
    #[arg(long, value_name = "SIZE")]
    pub recorder_size: Option<Size>,
    /// Also record the headers and bodies of HTTP replies, which may hold what no one has marked as secret
    #[arg(long)]
    pub record_http_bodies: bool,
    /// Where compiled modules are kept, if not in the state folder.
    #[arg(skip)]
    pub cache_dir: Option<PathBuf>,
    /// Let every new version through.
    #[arg(skip)]
    pub ungated: bool,
}

/// Runs the daemon until SIGTERM or Ctrl-C.
pub fn main(options: Options) -> anyhow::Result<ExitCode> {
    crate::allocator::configure();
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

impl Options {
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        if let Some(folder) = &self.plugins {
            let missing = || {
                format!(
                    "cannot read the plugins folder {} (--plugins takes a folder that exists)",
                    folder.display()
                )
            };
            std::fs::read_dir(folder).with_context(missing)?;
        }
        let namespaces = self.namespace.iter().map(|name| ("--namespace", name));
        let others = [("--leader-elect-namespace", &self.leader_elect_namespace), ("--shard", &self.shard)];
        for (flag, name) in
            namespaces.chain(others.into_iter().filter_map(|(flag, name)| Some((flag, name.as_ref()?))))
        {
            ensure!(
                names::is_dns_label(name),
                "{flag}: {name:?} must be at most 63 lower-case letters, digits and dashes"
            );
        }
        let Span(duration) = self.leader_elect_lease_duration.unwrap_or(LEASE_DURATION);
        let whole_seconds = duration.subsec_nanos() == 0 && (1..=3600).contains(&duration.as_secs());
        ensure!(whole_seconds, "--leader-elect-lease-duration takes whole seconds, from 1s to 1h");
        Ok(())
    }

    fn elects(&self) -> bool {
        self.leader_elect || self.shard.is_some()
    }

    pub(crate) fn host(&self, cluster: Cluster, stopping: CancellationToken) -> anyhow::Result<Arc<Host>> {
        let (state_dir, cache_dir) = match &self.state_dir {
            Some(folder) => (folder.clone(), Some(folder.join("cache"))),
            None => (
                state::default_folder(cluster.server(), self.plugins.as_deref(), self.shard.as_deref()),
                state::user_cache(),
            ),
        };
        let metrics = Arc::new(Metrics::default());
        let counting = metrics.clone();
        cluster.observe(move |method, status| counting.note_request(method, status));
        Ok(Arc::new(Host {
            informers: Informers::new(cluster.clone(), self.max_cache_size.map(|size| size.0 as usize)),
            cluster,
            sandbox: state::sandbox(
                self.cache_dir.clone().or(cache_dir),
                self.max_guest_memory.map(|size| size.0),
            )?,
            metrics,
            recorder: Arc::new(Recorder::new(
                self.recorder_size.unwrap_or(RECORDER_SIZE).0 as usize,
                self.record_http_bodies,
            )),
            namespaces: Some(self.namespace.clone()).filter(|names| !names.is_empty()),
            last_good: LastGood::open(&state_dir),
            shard: self.shard.clone(),
            leading: tokio::sync::watch::Sender::new(!self.elects()),
            allowed: Allowed(self.allow_host.clone()),
            gates: !self.ungated,
            tasks: TaskTracker::new(),
            stopping,
        }))
    }
}

/// Runs the daemon until `stop` is cancelled, then lets the reconciles in flight finish.
pub async fn serve(options: Options, stop: CancellationToken) -> anyhow::Result<()> {
    options.check()?;
    let cluster = options.cluster.connect().await?;
    let listener = listen(options.metrics_addr.as_deref()).await?;
    start_logging(options.log_format);

    crate::process::allow_all_files();
    let _trimmer = AbortOnDropHandle::new(tokio::spawn(crate::allocator::return_free_pages()));
    let host = options.host(cluster, stop.clone())?;
    let origins = [
        options.plugins.as_ref().map(|_| Origin::Folder),
        options.cluster_plugins.then_some(Origin::Cluster),
    ];
    let plugins = Plugins::new(host.clone(), origins.into_iter().flatten());
    tracing::info!(address = %listener.local_addr()?, "serving probes and metrics");
    let _server =
        AbortOnDropHandle::new(tokio::spawn(server::serve(listener, host.clone(), plugins.clone())));
    if stop.run_until_cancelled(reach(&host.cluster)).await.is_none() {
        return Ok(());
    }

    let namespace = options.leader_elect_namespace.as_deref().unwrap_or(host.cluster.default_namespace());
    let Span(duration) = options.leader_elect_lease_duration.unwrap_or(LEASE_DURATION);
    let election = options.elects().then(|| leader::join(&host, namespace, duration));
    // Each source has a task of its own, so that a slow disk cannot hold up the Lease.
    let mut sources = tokio::task::JoinSet::new();
    if let Some(path) = options.plugins.clone() {
        let (folder, plugins) =
            (Folder::new(path, host.shard.clone(), host.last_good.records()), plugins.clone());
        sources.spawn(folder_watch::watch(folder, move |wishes| plugins.set(Origin::Folder, wishes)));
    }
    if options.cluster_plugins {
        sources.spawn(cluster::serve(host.clone(), plugins.clone(), election.clone()));
    }

    let drained = async {
        stop.cancelled().await;
        tracing::info!("stopping");
        sources.abort_all();
        host.tasks.close();
        if tokio::time::timeout(DRAIN, host.tasks.wait()).await.is_err() {
            tracing::warn!(
                reconciles = host.tasks.len(),
                "stopped without waiting longer; the next start takes them up"
            );
        }
    };
    let Some(election) = election else {
        drained.await;
        return Ok(());
    };
    tokio::select! {
        lost = leader::lead(&host, &election) => return Err(lost),
        () = drained => {}
    }
    // A write that is still under way must have the rest of the Lease to land in.
    if host.tasks.is_empty() && !matches!(tokio::time::timeout(RESIGN, election.resign()).await, Ok(Ok(()))) {
        tracing::warn!("cannot hand the lease over; a standby takes it when it ends");
    }
    Ok(())
}
