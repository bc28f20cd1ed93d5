//! What all the plugins of one process share.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Context;
use tholepin_cluster::{Catalog, Cluster, Informers, Turns};
use tholepin_model::units::Size;
use tholepin_model::webhook::Target;
use tholepin_sandbox::{Sandbox, Settings};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::conflicts::Conflicts;
use crate::metrics::Metrics;
use crate::recorder::Recorder;

const RECORDER_SIZE: Size = Size(8 << 20);
/// Controllers that work on their first pass at once.
pub const FIRST_PASSES: usize = 32;

/// The settings of a [`Runtime`].
#[derive(Clone, Debug, Default)]
pub struct RuntimeOptions {
    /// The namespaces that it serves. Empty for all.
    pub namespaces: Vec<String>,
    /// Where compiled modules are kept.
    pub cache_dir: Option<PathBuf>,
    /// The most memory of all calls together.
    pub max_guest_memory: Option<Size>,
    /// The most memory of one kind's cache.
    pub max_cache_size: Option<Size>,
    /// The most memory of the flight recorder.
    pub recorder_size: Option<Size>,
    /// Whether the recorder keeps the headers and bodies of HTTP replies.
    pub record_http_bodies: bool,
    /// Whether plugins are loaded without their admission webhooks, because nothing would serve them.
    pub without_admission: bool,
}

/// The client, the caches, the sandbox and the telemetry that plugins run on.
pub struct Runtime {
    /// The API server, with the host's own RBAC permissions.
    pub cluster: Cluster,
    /// The shared caches.
    pub informers: Informers,
    /// The kinds that patterns are matched against.
    pub catalog: Catalog,
    /// Where guests run.
    pub sandbox: Sandbox,
    /// The counters behind `/metrics`.
    pub metrics: Arc<Metrics>,
    /// Recent reconciles.
    pub recorder: Arc<Recorder>,
    /// The conflicts between its plugins.
    pub conflicts: Arc<Conflicts>,
    /// The turns of the controllers that start.
    pub first_passes: Turns,
    /// The namespaces that it serves. None for all.
    pub namespaces: Option<Vec<String>>,
    /// How the API server reaches its webhooks. None where they are not served.
    pub webhook_target: watch::Sender<Option<Target>>,
    /// Whether plugins are loaded without their admission webhooks.
    pub without_admission: bool,
    /// The work that a clean stop waits for.
    pub tasks: TaskTracker,
    /// Cancelled when it is to stop.
    pub stopping: CancellationToken,
}

impl Runtime {
    /// A runtime on `cluster`, which starts no new work once `stopping` is cancelled.
    pub fn new(
        cluster: Cluster,
        options: RuntimeOptions,
        stopping: CancellationToken,
    ) -> anyhow::Result<Self> {
        let metrics = Arc::new(Metrics::default());
        let counting = metrics.clone();
        cluster.observe(move |method, _, status| counting.note_request(method, status));
        let recorder_bytes = options.recorder_size.unwrap_or(RECORDER_SIZE).0 as usize;
        Ok(Runtime {
            informers: Informers::new(cluster.clone(), options.max_cache_size.map(|size| size.0 as usize)),
            catalog: Catalog::new(cluster.clone()),
            cluster,
            sandbox: sandbox(options.cache_dir, options.max_guest_memory.map(|size| size.0))?,
            metrics,
            recorder: Arc::new(Recorder::new(recorder_bytes, options.record_http_bodies)),
            namespaces: Some(options.namespaces).filter(|names| !names.is_empty()),
            conflicts: Arc::default(),
            first_passes: Turns::new(FIRST_PASSES),
            webhook_target: watch::Sender::new(None),
            without_admission: options.without_admission,
            tasks: TaskTracker::new(),
            stopping,
        })
    }
}

/// A sandbox that compiles by running this program again, into `cache_dir`.
pub fn sandbox(cache_dir: Option<PathBuf>, total_memory: Option<u64>) -> anyhow::Result<Sandbox> {
    // This link outlives the file, which an upgrade may replace while the host runs.
    let own = Some(PathBuf::from("/proc/self/exe")).filter(|link| link.exists());
    let program =
        own.map_or_else(std::env::current_exe, Ok).context("cannot find this program's own file")?;
    Ok(Sandbox::new(Settings { cache_dir, compiler: vec![program.into(), "compile".into()], total_memory })?)
}
