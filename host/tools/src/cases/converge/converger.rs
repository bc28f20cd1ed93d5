//! Judges whether a case converges.

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use serde_json::json;
use tholepin_model::inputs::{ControllerConfig, State};
use tholepin_model::manifest::Manifest;
use tholepin_model::object::Kind;
use tholepin_model::{finalizers, singleton};
use tholepin_runtime::plugin::PreparedPlugin;
use tholepin_runtime::plugin::crds::Reach;
use tokio::sync::OnceCell;
use tracing::instrument::WithSubscriber;

use super::bench::Bench;
use super::settle::{Run, Unsettled};
use super::stage::{Refused, Stage};
use super::{endpoints, trials};
use crate::cases::expect::{Answered, Observed};
use crate::cases::finding::Verdict;
use crate::cases::format::{Case, Given, PLUGIN_NAME};
use crate::cases::scene::Scene;
use crate::cases::world::Kinds;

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
    pub(in crate::cases) async fn judge(&self, case: &Case, observed: &Observed) -> Verdict {
        let skipped = |why: &str| Verdict::Skipped(why.to_owned());
        let subject = observed.manifest.as_ref().and_then(|manifest| case.subject(manifest));
        let (manifest, object, actions) = match (&observed.manifest, &subject, &observed.result) {
            _ if case.admission.is_some() || case.convert_to.is_some() => {
                return skipped("it calls a webhook, and only a reconcile can converge");
            }
            (_, _, Some(Err(_))) => return skipped("it expects a failure"),
            _ if case.state == Some(State::Gone) => return skipped("its object is gone"),
            _ if !case.answers.is_empty() => return skipped("a real API server would give other answers"),
            _ if case.replies.iter().any(|reply| reply.url.is_some()) => {
                return skipped("it names a URL that is not served here");
            }
            (Some(manifest), Some(object), Some(Ok(Answered::Actions(actions)))) => {
                (manifest, object, actions)
            }
            _ => return skipped("it has no object"),
        };
        let start = async || Bench::start().await.map_err(|error| format!("{error:#}"));
        let bench = match self.bench.get_or_init(start).await {
            Ok(bench) => bench,
            Err(cause) => return Verdict::Broken(cause.clone()),
        };
        // An interrupted reconcile fails by design, and its log line would only alarm.
        let unlogged = tracing::subscriber::NoSubscriber::default();
        let written = actions.iter().filter_map(|action| Some(action.target()?.to_kind())).collect();
        match self.converge(bench, case, manifest, object, written).with_subscriber(unlogged).await {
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
        written: Vec<Kind>,
    ) -> Result<Verdict> {
        let (runtime, server) = (&bench.runtime, endpoints::Server::start().await?);
        let mut spec = case.spec().map_err(anyhow::Error::msg)?;
        spec.limits.writes_per_second = u32::MAX;
        for name in manifest.endpoints.iter().map(|endpoint| &endpoint.name) {
            let endpoint = json!({"url": format!("{}/{name}", server.url), "timeout": "1m"});
            spec.endpoints.insert(name.clone(), serde_json::from_value(endpoint)?);
        }
        let controllers = ControllerConfig::all(PLUGIN_NAME, manifest, &spec);
        let scene = Scene::new(case, object, manifest, &controllers).await.map_err(anyhow::Error::msg)?;
        if finalizers::lifecycle_state(&scene.config, &scene.subject.object) != Some(scene.subject.state) {
            return Ok(Verdict::Skipped(format!(
                "no stored object is {} as this one is",
                scene.subject.state.name()
            )));
        }
        for absent in
            case.kinds.iter().filter(|facts| facts.installed == Some(false)).map(|facts| facts.kind())
        {
            if runtime.cluster.discover(&absent).await?.is_some() {
                return Ok(Verdict::Skipped(format!("it needs {absent} not to be installed: run it alone")));
            }
        }

        // The plugin's own definitions come first, and stand-ins before any cache finds a kind missing.
        let prepare = async |reach| {
            let prepared = PreparedPlugin::new(runtime, PLUGIN_NAME, &spec, self.module.clone(), reach).await;
            prepared.map_err(|refusal| refusal.error)
        };
        if !manifest.crds.is_empty() {
            prepare(Some(Reach::All)).await?;
        }
        let known = Kinds::new(case, manifest).map_err(anyhow::Error::msg)?;
        let declared = scene.config.accesses.iter().map(|access| access.kind.clone());
        let kinds = declared.chain(written).chain(scene.world.objects().map(|object| object.kind()));
        let kinds = kinds.filter(|kind| *kind != singleton::kind());
        let stage =
            Stage::new(bench.plane.api(), &runtime.cluster, kinds.filter_map(|it| known.get(&it)).collect());
        let stage = stage.await?;
        let prepared = prepare(None).await?;
        let (patience, kind) = (std::time::Duration::from_secs(120), scene.config.kind());
        let view = tokio::time::timeout(patience, prepared.views.wait_for(kind)).await;
        let (plugin, view) =
            (&prepared.plugin, &view.ok().flatten().with_context(|| format!("{kind} cannot be watched"))?);
        if view.config.kind() != kind {
            return Ok(Verdict::Skipped(format!("the API server prefers another version of {kind}")));
        }
        if tokio::time::timeout(patience, view.ready()).await.is_err() {
            bail!("{}", view.wait().map(|wait| wait.to_string()).unwrap_or_default());
        }

        let (scene, stage, server, now, played) = (&scene, &stage, &server, Default::default(), Vec::new());
        let mut run = Run { bench, case, scene, stage, server, plugin, view, now, played };
        let outcome = trials::all(&mut run).await;
        stage.clear().await?;
        run.look().await?;
        outcome.map(Verdict::Converged)
    }
}
