//! `tholepin test --converge`: a case on a real API server, reconciled by the daemon's own code
//! until nothing is written, and then disturbed. A case that cannot be put there is said to be skipped.

mod compare;
mod endpoints;
mod settle;
mod stage;
mod trials;

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use anyhow::{Result, bail};
use bytes::Bytes;
use serde_json::json;
use tholepin_cluster::Fence;
use tholepin_devkit::control_plane::{self, ControlPlane};
use tholepin_model::inputs::{Setup, State};
use tholepin_model::manifest::Manifest;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;
use tracing::instrument::WithSubscriber;

use self::settle::Run;
use self::stage::{Refused, Stage};
use super::Verdict;
use super::expect::Observed;
use super::format::{Case, Given};
use super::run::PLUGIN_NAME;
use super::scene::Scene;
use super::world::Kinds;
use crate::cli::run::{ClusterOptions, Options};
use crate::host::Host;
use crate::plugin::Reach;
use crate::plugin::prepared::Prepared;
use crate::state;

/// The most differences that one finding lists.
const SHOWN: usize = 10;

/// The lines that say how a plugin failed a trial.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
struct Unsettled(Vec<String>);

/// A control plane with no controllers, and a host that is joined to it.
struct Bench {
    host: Arc<Host>,
    /// After this many more writes, the host is cut off from the cluster.
    writes_left: Arc<AtomicI64>,
    plane: ControlPlane,
}

impl Bench {
    async fn start() -> Result<Bench> {
        let bare = control_plane::Options { controllers: Vec::new(), ..Default::default() };
        let plane = tokio::task::block_in_place(|| ControlPlane::start(&bare))?;
        let cluster =
            ClusterOptions { kubeconfig: Some(plane.admin_kubeconfig()), context: None }.connect().await?;
        let writes_left = Arc::new(AtomicI64::new(i64::MAX));
        let (left, fenced) = (writes_left.clone(), cluster.clone());
        // A plan's writes are all patches and deletes. The first observer is the one that is kept.
        cluster.observe(move |method, _| {
            if ["PATCH", "DELETE"].contains(&method) && left.fetch_sub(1, Ordering::SeqCst) == 1 {
                fenced.set_fence(Fence::Closed);
            }
        });
        let state_dir = Some(plane.dir().join("state"));
        let options = Options { state_dir, cache_dir: state::user_cache(), ..Options::default() };
        Ok(Bench { host: options.host(cluster, CancellationToken::new())?, writes_left, plane })
    }
}

/// Runs cases of one module on one control plane, which starts when the first needs it.
pub struct Converger {
    module: Bytes,
    bench: OnceCell<Result<Bench, String>>,
}

impl Converger {
    /// One for the module with these bytes.
    pub fn new(module: Bytes) -> Converger {
        Converger { module, bench: OnceCell::new() }
    }

    /// The verdict on a case whose one call gave `observed`, as the case expects.
    pub(super) async fn judge(&self, case: &Case, observed: &Observed) -> Verdict {
        let skipped = |why: &str| Verdict::Skipped(why.to_owned());
        let (manifest, object) = match (&observed.manifest, &case.object, &observed.result) {
            (_, _, Some(Err(_))) => return skipped("it expects a failure"),
            _ if case.state == Some(State::Gone) => return skipped("its object is gone"),
            (Some(manifest), Some(object), _) => (manifest, object),
            _ => return skipped("it has no object"),
        };
        let start = async || Bench::start().await.map_err(|error| format!("{error:#}"));
        let bench = match self.bench.get_or_init(start).await {
            Ok(bench) => bench,
            Err(cause) => return Verdict::Broken(cause.clone()),
        };
        // An interrupted reconcile fails by design, and its log line would only alarm.
        let unlogged = tracing::subscriber::NoSubscriber::default();
        match self.converge(bench, case, manifest, object).with_subscriber(unlogged).await {
            Ok(verdict) => verdict,
            Err(error) if error.is::<Refused>() => Verdict::Skipped(error.to_string()),
            Err(error) => match error.downcast::<Unsettled>() {
                Ok(Unsettled(lines)) => Verdict::Unsettled(lines),
                Err(error) => Verdict::Broken(format!("{error:#}")),
            },
        }
    }

    async fn converge(
        &self,
        bench: &Bench,
        case: &Case,
        manifest: &Manifest,
        object: &Given,
    ) -> Result<Verdict> {
        let (host, server) = (&bench.host, endpoints::Server::start().await?);
        let mut spec = case.spec().map_err(anyhow::Error::msg)?;
        spec.limits.writes_per_second = u32::MAX;
        for name in manifest.endpoints.iter().map(|endpoint| &endpoint.name) {
            let endpoint = json!({"url": format!("{}/{name}", server.url), "timeout": "1m"});
            spec.endpoints.insert(name.clone(), serde_json::from_value(endpoint)?);
        }
        let setups = Setup::all(PLUGIN_NAME, manifest, &spec);
        let scene = Scene::new(case, object, manifest, &setups).await.map_err(anyhow::Error::msg)?;
        if scene.setup.standing(&scene.subject.object) != Some(scene.subject.state) {
            return Ok(Verdict::Skipped(format!(
                "no stored object is {} as this one is",
                scene.subject.state.name()
            )));
        }
        for absent in
            case.kinds.iter().filter(|facts| facts.installed == Some(false)).map(|facts| facts.kind())
        {
            if host.cluster.discover(&absent).await?.is_some() {
                return Ok(Verdict::Skipped(format!("it needs {absent} not to be installed: run it alone")));
            }
        }

        // The plugin's own definitions come first, and stand-ins before any cache finds a kind missing.
        let prepare = async |reach| {
            let prepared = Prepared::new(host, PLUGIN_NAME, &spec, self.module.clone(), reach).await;
            prepared.map_err(|refusal| refusal.error)
        };
        if !manifest.crds.is_empty() {
            prepare(Some(Reach::All)).await?;
        }
        let known = Kinds::new(case, manifest).map_err(anyhow::Error::msg)?;
        let declared = scene.setup.accesses.iter().map(|access| access.kind.clone());
        let kinds = declared.chain(scene.world.objects().map(|object| object.kind()));
        let stage =
            Stage::new(bench.plane.api(), &host.cluster, kinds.filter_map(|it| known.get(&it)).collect());
        let stage = stage.await?;
        let prepared = prepare(None).await?;
        let (version, view) = (&prepared.version, &prepared.views[scene.setup.index]);
        if tokio::time::timeout(std::time::Duration::from_secs(120), view.ready()).await.is_err() {
            bail!("{}", view.wait().map(|wait| wait.to_string()).unwrap_or_default());
        }

        let (scene, stage, server, now, played) = (&scene, &stage, &server, Default::default(), Vec::new());
        let mut run = Run { bench, case, scene, stage, server, version, view, now, played };
        let outcome = trials::all(&mut run).await;
        stage.clear().await?;
        run.look().await?;
        outcome.map(Verdict::Converged)
    }
}
