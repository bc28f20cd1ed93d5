//! A call through the sandbox, as the daemon makes it, with a cache of one Deployment.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use serde_json::json;
use tholepin_model::{
    failure::Failure,
    inputs::{ControllerConfig, Inputs, Request, Response, Subject},
    manifest::Manifest,
    names,
    object::{Key, Kind, Object, Query, Resource},
    plan,
    reads::Reads,
    snapshot::Snapshot,
    spec::Spec,
};
use tholepin_sandbox::{Guest, Limits, Module, Sandbox, Settings};
use tokio::runtime::Runtime;

use super::cost::{self, Cost};
use crate::{
    bench::Bench,
    fleet::{self, Fleet},
    replay::samples,
    sides::{Side, controller_name},
};

/// How much of a reconcile is timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// Until the plugin's plan is back.
    Plan,
    /// Until the plan is checked, and the writes that it needs are known.
    Writes,
}

struct OneChild {
    resources: [Arc<Resource>; 2],
    child: Arc<Object>,
}

#[async_trait]
impl Inputs for OneChild {
    fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, Failure> {
        Ok(self.resources.iter().find(|resource| resource.kind == *kind).cloned())
    }

    async fn get(&self, _: &Kind, key: &Key, _: bool) -> Result<Option<Arc<Object>>, Failure> {
        Ok((self.child.key() == key).then(|| self.child.clone()))
    }

    async fn list(&self, _: &Kind, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        Ok(query.matches(&self.child).then(|| self.child.clone()).into_iter().collect())
    }

    async fn ask(&self, _: &tholepin_model::question::ApiQuestion) -> Result<serde_json::Value, Failure> {
        Err(Failure::read_failed("the benchmark has no API server to ask"))
    }

    async fn fetch(&self, _: Request) -> Result<Result<Response, String>, Failure> {
        Ok(Err("there is no endpoint".into()))
    }
}

struct Caller {
    guest: Guest,
    config: Arc<ControllerConfig>,
    app: Arc<Object>,
    cache: Arc<OneChild>,
}

impl Caller {
    fn reads(&self) -> Arc<Reads> {
        let subject = Subject::new(self.app.clone(), 1_767_225_600_000, [7; 32]);
        Reads::new(self.config.clone(), subject, self.cache.clone())
    }

    async fn call(&self, reach: Reach) -> Result<()> {
        let reads = self.reads();
        let plan = self.guest.reconcile(Snapshot::new(reads.clone())).await.result?;
        ensure!(!plan.actions().is_empty(), "the plugin planned nothing");
        if reach == Reach::Writes {
            plan::resolve(&reads, plan).await?;
        }
        Ok(())
    }
}

/// What the host tells the plugin.
pub(super) struct Answers {
    pub object: String,
    pub config: String,
    pub children: Vec<String>,
}

pub struct Hosted {
    caller: Arc<Caller>,
    runtime: Runtime,
}

impl Hosted {
    /// The first module of a fleet of `plugin`.
    pub fn load(bench: &Bench, plugin: &'static str) -> Result<Self> {
        let fleet = Fleet { plugin, size: 1 };
        let group = fleet.groups().remove(0);
        let name = controller_name(&group);
        let wasm = std::fs::read(fleet.folder()?.path().join(format!("{name}.wasm")))?;
        let daemon = bench.programs.prepare(Side::Tholepin)?.command().get_program().to_owned();
        let cache_dir = Some(fleet::compiled(plugin)?);
        let sandbox = Sandbox::new(Settings {
            cache_dir,
            compiler: vec![daemon, "compile".into()],
            total_memory: None,
        })?;

        let runtime = Runtime::new()?;
        let module =
            runtime.block_on(sandbox.load(wasm.into())).context("the daemon must be of this checkout")?;
        let spec = Spec { config: serde_json::from_value(json!({"group": group}))?, ..Spec::default() };
        let limits = Limits { memory: spec.limits.memory.0, timeout: spec.limits.timeout.0 };
        let guest = Guest::new(&sandbox, module, limits, false);
        let manifest = runtime.block_on(guest.describe(&spec.config_json())).result?;
        let config = ControllerConfig::all(
            name,
            &Manifest::parse(&manifest).map_err(|cause| anyhow!("{cause}"))?,
            &spec,
        )
        .remove(0);

        let app = samples::app_service(&group, 0);
        let child = samples::available_deployment(&app, &names::manager(name));
        let resource = |kind: Kind, plural: &str| {
            Arc::new(Resource { kind, plural: plural.into(), namespaced: true, has_status: true })
        };
        let resources = [
            resource(config.kind().clone(), "appservices"),
            resource(Kind::new("apps/v1", "Deployment"), "deployments"),
        ];
        let object = |value| Object::from_value(value).map(Arc::new).map_err(|cause| anyhow!("{cause}"));
        let cache = Arc::new(OneChild { resources, child: object(&child)? });
        Ok(Self { caller: Arc::new(Caller { guest, config, app: object(&app)?, cache }), runtime })
    }

    pub fn time(&self, calls: usize, reach: Reach) -> Result<Cost> {
        cost::time(calls, |calls| {
            let caller = self.caller.clone();
            // In a task, as a worker of the daemon is.
            self.runtime.block_on(self.runtime.spawn(async move {
                for _ in 0..calls {
                    caller.call(reach).await?;
                }
                Ok(())
            }))?
        })
    }

    pub(super) fn module(&self) -> &Module {
        self.caller.guest.module()
    }

    pub(super) fn answers(&self) -> Result<Answers> {
        let mut snapshot = Snapshot::new(self.caller.reads());
        let children =
            self.runtime.block_on(snapshot.children(r#"{"apiVersion":"apps/v1","kind":"Deployment"}"#))?;
        ensure!(children.len() == 1, "the sample Deployment is not taken for a child");
        Ok(Answers { object: snapshot.object(), config: snapshot.config(), children })
    }
}
