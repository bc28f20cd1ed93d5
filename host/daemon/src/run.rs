//! Wires the daemon together, runs it, and shuts it down gracefully.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::future::OptionFuture;
use socket2::{Domain, Socket, Type};
use tholepin_cluster::{Backoff, Cluster, Connection};
use tholepin_model::names;
use tholepin_model::units::Size;
use tholepin_runtime::files::user_cache;
use tholepin_runtime::shared::{Runtime, RuntimeOptions};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::allowed::Allowed;
use crate::host::Host;
use crate::last_good::LastGood;
use crate::log::{self, LogFormat, start_logging};
use crate::plugins::{Origin, Plugins};
use crate::signature::Keys;
use crate::sources::folder::Folder;
use crate::sources::{cluster, folder_watch};
use crate::traces::Traces;
use crate::webhooks::{Site, WebhookOptions, Webhooks};
use crate::{leader, server, state};

/// How long a stop waits for reconciles in flight: within a pod's usual grace period.
const DRAIN: Duration = Duration::from_secs(25);
const RESIGN: Duration = Duration::from_secs(4);
const LOG_BUFFER: Size = Size(512 << 10);
const RECONNECT: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };

/// How the daemon runs.
#[derive(Clone, Default)]
pub struct Options {
    /// Which cluster to talk to.
    pub connection: Connection,
    /// The folder of modules and `Plugin` files.
    pub plugins: Option<PathBuf>,
    /// Whether to run the cluster's `Plugin` objects.
    pub cluster_plugins: bool,
    /// Which of the host's own resources those may use.
    pub allowed: Allowed,
    /// The state folder. None for the default.
    pub state_dir: Option<PathBuf>,
    /// Where to serve probes and metrics. None for the default.
    pub metrics_addr: Option<String>,
    /// How log lines are written.
    pub log_format: LogFormat,
    /// The memory of the lines that `tholepin logs` shows. None for the default.
    pub log_buffer_size: Option<Size>,
    /// One of these must have signed each module, unless there are none.
    pub required_keys: Keys,
    /// Set if it may act only while it holds a Lease.
    pub election: Option<ElectionOptions>,
    /// The shard whose plugins it runs.
    pub shard: Option<String>,
    /// Set if it serves webhooks.
    pub webhooks: Option<WebhookOptions>,
    /// Lets every new version through.
    pub ungated: bool,
    /// The settings of the runtime. Without a `cache_dir`, compiled modules go with the state folder.
    pub runtime: RuntimeOptions,
}

/// The Lease of a host that holds an election.
#[derive(Clone, Debug)]
pub struct ElectionOptions {
    /// Its namespace. None for the pod's, or the context's.
    pub namespace: Option<String>,
    /// How long a standby waits after the leader's last renewal before it takes the Lease.
    pub lease_duration: Duration,
}

impl Options {
    /// The namespace of its Lease, its pod or its context.
    fn namespace<'a>(&'a self, cluster: &'a Cluster) -> &'a str {
        self.election
            .as_ref()
            .and_then(|lease| lease.namespace.as_deref())
            .unwrap_or(cluster.default_namespace())
    }

    /// The host, which serves webhooks on `listener` if there is one.
    fn host(
        &self,
        cluster: Cluster,
        listener: Option<TcpListener>,
        stopping: CancellationToken,
    ) -> anyhow::Result<Arc<Host>> {
        let (state_dir, cache_dir) = match &self.state_dir {
            Some(folder) => (folder.clone(), Some(folder.join("cache"))),
            None => (
                state::default_folder(cluster.server(), self.plugins.as_deref(), self.shard.as_deref()),
                user_cache(),
            ),
        };
        let cache_dir = self.runtime.cache_dir.clone().or(cache_dir);
        let site = Site {
            namespace: self.namespace(&cluster).to_owned(),
            lease: leader::lease_name(self.shard.as_deref()),
            has_election: self.election.is_some(),
            has_tenants: self.allowed.tenants.is_some(),
            state_dir: std::path::absolute(&state_dir)?,
        };
        let settings =
            RuntimeOptions { cache_dir, without_admission: listener.is_none(), ..self.runtime.clone() };
        let runtime = Runtime::new(cluster, settings, stopping)?;
        let leading = tokio::sync::watch::Sender::new(self.election.is_none());
        let serve =
            |(options, listener)| Webhooks::start(&runtime, (options, &site), listener, leading.subscribe());
        Ok(Arc::new(Host {
            webhooks: self.webhooks.as_ref().zip(listener).map(serve).transpose()?,
            runtime,
            last_good: LastGood::open(&state_dir),
            shard: self.shard.clone(),
            leading,
            allowed: self.allowed.clone(),
            election: Default::default(),
            required_keys: self.required_keys.clone(),
            gates: !self.ungated,
        }))
    }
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

/// Listens on every IPv6 and IPv4 address, whatever the system's default for an IPv6 socket is.
fn listen_dual_stack(port: u16) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::IPV6, Type::STREAM, None)?;
    socket.set_only_v6(false)?;
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)).into())?;
    socket.listen(1024)?;
    TcpListener::from_std(socket.into())
}

async fn listen(address: Option<&str>) -> anyhow::Result<TcpListener> {
    let Some(address) = address else {
        let free = async |_| TcpListener::bind("127.0.0.1:0").await;
        return Ok(futures::TryFutureExt::or_else(TcpListener::bind("127.0.0.1:8080"), free).await?);
    };
    listen_at(address, "--metrics-addr").await
}

async fn listen_at(address: &str, flag: &str) -> anyhow::Result<TcpListener> {
    // `:8080` is how other controllers spell every interface.
    let listener = match address.strip_prefix(':').and_then(|port| port.parse().ok()) {
        Some(port) => match listen_dual_stack(port) {
            Ok(listener) => Ok(listener),
            // The kernel has no IPv6. If the port is taken, this attempt reports it.
            Err(_) => TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).await,
        },
        None => TcpListener::bind(address).await,
    };
    listener.with_context(|| format!("cannot listen on {address} ({flag} takes a free HOST:PORT)"))
}

/// Returns once the API server answers. Each new reason why it does not is one warning.
async fn reach(cluster: &Cluster) {
    let mut said = String::new();
    for attempt in 1.. {
        let error = match cluster.version().await {
            Ok(version) => return tracing::info!(server = cluster.server(), version, "connected"),
            // The API server is reachable, and only forbids reading its version.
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
    let result = run(options, stop).await;
    if !log::queue::flush().await && result.is_err() {
        // Nobody reads standard error, so the caller would block for ever while it prints the error.
        std::process::exit(1);
    }
    result
}

async fn run(options: Options, stop: CancellationToken) -> anyhow::Result<()> {
    let cluster = Cluster::connect(&options.connection).await?;
    let listener = listen(options.metrics_addr.as_deref()).await?;
    let webhook_listener = match &options.webhooks {
        Some(webhooks) => Some(listen_at(&webhooks.address, "--webhook-addr").await?),
        None => None,
    };
    start_logging(options.log_format, options.log_buffer_size.unwrap_or(LOG_BUFFER).0 as usize);
    let _traces = Traces::start();

    crate::process::allow_all_files();
    let host = options.host(cluster, webhook_listener, stop.clone())?;
    let origins = [
        options.plugins.as_ref().map(|_| Origin::Folder),
        options.cluster_plugins.then_some(Origin::Cluster),
        options.allowed.tenants.as_ref().map(|_| Origin::Tenants),
    ];
    let plugins = Plugins::new(host.clone(), origins.into_iter().flatten());
    let address = listener.local_addr()?;
    tracing::info!(%address, "serving probes and metrics");
    let _server =
        AbortOnDropHandle::new(tokio::spawn(server::serve(listener, host.clone(), plugins.clone())));
    if stop.run_until_cancelled(reach(&host.runtime.cluster)).await.is_none() {
        return Ok(());
    }

    let lingered = async {
        stop.cancelled().await;
        OptionFuture::from(host.webhooks.as_ref().map(Webhooks::linger)).await
    };
    tokio::join!(work(&options, &host, plugins, address.port(), &stop), lingered).0
}

/// Follows the sources of plugins. It returns once the host has stopped, or has lost its Lease and begun to stop.
async fn work(
    options: &Options,
    host: &Arc<Host>,
    plugins: Arc<Plugins>,
    port: u16,
    stop: &CancellationToken,
) -> anyhow::Result<()> {
    let _stop_on_return = stop.drop_guard_ref();
    let namespace = options.namespace(&host.runtime.cluster);
    let election = options.election.as_ref().map(|lease| leader::join(host, namespace, lease.lease_duration));
    if let Some(election) = &election {
        election.announce(names::PORT_ANNOTATION, Some(port.to_string()));
        host.election.get_or_init(|| election.clone());
    }
    // Each source has a task of its own, so that a slow disk cannot hold up the Lease.
    let mut sources = tokio::task::JoinSet::new();
    if let Some(path) = options.plugins.clone() {
        let (folder, plugins) =
            (Folder::new(path, host.shard.clone(), host.last_good.records()), plugins.clone());
        sources.spawn(folder_watch::watch(folder, move |desired_plugins| {
            plugins.set(Origin::Folder, desired_plugins)
        }));
    }
    if options.cluster_plugins {
        sources.spawn(cluster::serve(host.clone(), plugins.clone(), Origin::Cluster));
    }
    if options.allowed.tenants.is_some() {
        sources.spawn(cluster::serve(host.clone(), plugins.clone(), Origin::Tenants));
    }

    let drained = async {
        stop.cancelled().await;
        tracing::info!("stopping");
        sources.abort_all();
        host.runtime.tasks.close();
        if tokio::time::timeout(DRAIN, host.runtime.tasks.wait()).await.is_err() {
            tracing::warn!(
                reconciles = host.runtime.tasks.len(),
                "stopped without waiting longer; the next start takes them up"
            );
        }
    };
    let Some(election) = election else {
        drained.await;
        return Ok(());
    };
    tokio::select! {
        lost = leader::lead(host, &election) => return Err(lost),
        () = drained => {}
    }
    // The Lease is not released while a write is in flight, so that the write finishes before another host
    // leads.
    if host.runtime.tasks.is_empty()
        && !matches!(tokio::time::timeout(RESIGN, election.resign()).await, Ok(Ok(())))
    {
        tracing::warn!("cannot hand the lease over; a standby takes it when it ends");
    }
    Ok(())
}
