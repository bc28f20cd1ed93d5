//! A version of a plugin that is compiled, checked and connected to its informers. It may not be running
//! yet.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tholepin_model::crd::Crd;
use tholepin_model::failure::Failure;
use tholepin_model::finalizers;
use tholepin_model::object::Kind;
use tholepin_model::spec::Spec;

use super::crds;
use super::crds::CrdUpdate;
use super::crds::Reach;
use super::loaded::LoadedPlugin;
use crate::live::{View, Views, Wait};
use crate::shared::Runtime;

/// Why a version did not load.
pub struct LoadError {
    /// The cause.
    pub error: anyhow::Error,
    /// The cause lies outside the module and its spec, so a retry may succeed.
    pub transient: bool,
}

impl LoadError {
    /// An error that only a different module or spec can fix.
    pub fn permanent(error: impl Into<anyhow::Error>) -> LoadError {
        LoadError { error: error.into(), transient: false }
    }

    /// An error that is worth retrying.
    pub fn transient(error: anyhow::Error) -> LoadError {
        LoadError { error, transient: true }
    }

    /// The same error, with `place` as its context.
    pub fn at(self, place: String) -> LoadError {
        LoadError { error: self.error.context(place), ..self }
    }
}

/// A version of a plugin that is connected to its informers.
#[derive(Clone)]
pub struct PreparedPlugin {
    /// The version.
    pub plugin: Arc<LoadedPlugin>,
    /// One for each kind that it reconciles.
    pub views: Arc<Views>,
    /// Its definitions, until the cluster has them all.
    crds: Arc<Mutex<Vec<Crd>>>,
}

impl PreparedPlugin {
    /// Loads `module` as the plugin `name`, installing its definitions as far as `reach` says.
    pub async fn new(
        runtime: &Runtime,
        name: &str,
        spec: &Spec,
        module: Bytes,
        reach: Option<Reach>,
    ) -> Result<PreparedPlugin, LoadError> {
        let module = runtime.sandbox.load(module).await.map_err(|error| match error {
            tholepin_sandbox::Error::Compiler(_) => LoadError::transient(error.into()),
            _ => LoadError::permanent(error),
        })?;
        let (plugin, crds) =
            LoadedPlugin::new(runtime, name, spec, module).await.map_err(LoadError::permanent)?;
        runtime.metrics.check_own(name, &plugin.controllers[0].metrics).map_err(LoadError::transient)?;
        plugin.endpoints.check().await.map_err(LoadError::transient)?;
        if let Some(reach) = reach {
            crds::install(&plugin, &crds, reach).await.map_err(LoadError::transient)?;
        }
        let views = plugin.open_views(runtime, HashMap::new()).await;
        Ok(PreparedPlugin { plugin, views, crds: Arc::new(Mutex::new(crds)) })
    }

    /// Makes every update to the cluster's CRDs that is still to be made.
    pub async fn finish_crds(&self) -> Result<(), LoadError> {
        let crds = self.crds.lock().clone();
        crds::install(&self.plugin, &crds, Reach::All).await.map_err(LoadError::transient)?;
        *self.crds.lock() = Vec::new();
        Ok(())
    }

    /// How many objects carry one of its finalizers. It fails if their kind cannot be read.
    pub fn objects_held(&self) -> Result<usize, Failure> {
        let held = |view: &Arc<View>| {
            Ok(view.parents()?.iter().filter(|parent| finalizers::is_held(&view.config, parent)).count())
        };
        self.views
            .all()
            .iter()
            .filter(|view| !view.left_out().is_some_and(|wait| wait.is_forbidden()))
            .map(held)
            .sum()
    }

    /// The updates to the cluster's CRDs that [`PreparedPlugin::finish_crds`] would make.
    pub async fn crd_updates(&self) -> Result<Vec<CrdUpdate>, LoadError> {
        let crds = self.crds.lock().clone();
        crds::updates(&self.plugin, &crds).await.map_err(LoadError::transient)
    }

    /// The same plugin for calls in shadow, before `updates` are made. A version that only they would
    /// add is read at one that is served now.
    pub async fn before(&self, runtime: &Runtime, updates: &[CrdUpdate]) -> PreparedPlugin {
        let stand_ins: HashMap<Kind, Kind> = updates.iter().flat_map(CrdUpdate::stand_ins).collect();
        match stand_ins.is_empty() {
            true => self.clone(),
            false => {
                PreparedPlugin { views: self.plugin.open_views(runtime, stand_ins).await, ..self.clone() }
            }
        }
    }

    /// What the operator should know, although the plugin runs.
    pub fn warnings(&self) -> Vec<String> {
        [self.views.warnings(), self.plugin.telemetry.metrics.own.warnings()].concat()
    }

    /// Joins the watches that `old` has started on demand, so that they stay open when this takes over.
    pub async fn inherit_watches(&self, old: &PreparedPlugin) {
        let pairs: Vec<_> = self
            .views
            .all()
            .into_iter()
            .filter_map(|view| Some((old.views.of(view.config.kind())?, view)))
            .collect();
        futures::future::join_all(pairs.iter().map(|(old, new)| new.inherit_watches(old))).await;
    }

    /// Waits through short-lived delays such as a cache sync. Returns any other reason why it cannot run.
    pub async fn synced(&self) -> Option<Wait> {
        loop {
            match self.views.wait() {
                Some(wait) if wait.is_brief() => self.views.wait_changed(Some(&wait)).await,
                permanent => return permanent,
            }
        }
    }
}
