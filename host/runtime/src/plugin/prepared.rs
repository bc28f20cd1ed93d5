//! A version of a plugin that is compiled, checked and connected to its informers. It may not be running
//! yet.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use parking_lot::Mutex;
use tholepin_model::crd::Crd;
use tholepin_model::failure::Failure;
use tholepin_model::finalizers;
use tholepin_model::object::{Key, Kind, Object};
use tholepin_model::spec::{CrdPolicy, Spec};

use super::crds;
use super::crds::CrdUpdate;
use super::crds::Reach;
use super::loaded::LoadedPlugin;
use crate::live::{StandIn, StandIns, View, Views, Wait};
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

/// How many of the cached objects of a controller carry one of its finalizers.
fn held_in(view: &View) -> Result<usize, Failure> {
    if view.left_out().is_some_and(|wait| wait.is_forbidden()) {
        return Ok(0);
    }
    Ok(view.parents()?.iter().filter(|parent| finalizers::is_held(&view.config, parent)).count())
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
        PreparedPlugin::open(runtime, PreparedPlugin::load(runtime, name, spec, module).await?, reach).await
    }

    /// The first half of [`PreparedPlugin::new`], which leaves the cluster as it is.
    pub async fn load(
        runtime: &Runtime,
        name: &str,
        spec: &Spec,
        module: Bytes,
    ) -> Result<(Arc<LoadedPlugin>, Vec<Crd>), LoadError> {
        let module = runtime.sandbox.load(module).await.map_err(|error| match error {
            tholepin_sandbox::Error::Compiler(_) => LoadError::transient(error.into()),
            _ => LoadError::permanent(error),
        })?;
        let (plugin, crds) =
            LoadedPlugin::new(runtime, name, spec, module).await.map_err(LoadError::permanent)?;
        runtime.metrics.check_own(name, &plugin.own_metrics).map_err(LoadError::transient)?;
        plugin.endpoints.check().await.map_err(LoadError::transient)?;
        Ok((plugin, crds))
    }

    /// The second half: it installs the definitions, and joins the caches.
    pub async fn open(
        runtime: &Runtime,
        (plugin, crds): (Arc<LoadedPlugin>, Vec<Crd>),
        reach: Option<Reach>,
    ) -> Result<PreparedPlugin, LoadError> {
        if let Some(reach) = reach {
            crds::install(&plugin, &crds, reach).await.map_err(LoadError::transient)?;
        }
        let views = plugin.open_views(runtime, StandIns::new()).await;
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
        self.views.all().iter().map(|view| held_in(view)).sum()
    }

    /// The same for a plugin that is going. To be rid of its conversions, the operator may have deleted a CRD or
    /// stopped serving the version that a controller reads, so those objects are counted at a version that is left.
    pub async fn objects_still_held(&self) -> anyhow::Result<usize> {
        let mut held = 0;
        for view in self.views.all() {
            let is_missing = view.sources[0].obstacle().is_some_and(|wait| wait.is_missing());
            let mut converted = self.plugin.converter.iter().flat_map(|converter| &converter.crds);
            match converted.find(|crd| is_missing && crd.kinds().any(|kind| kind == *view.config.kind())) {
                Some(crd) => {
                    for stored in self.plugin.stored_objects(crd).await?.unwrap_or_default() {
                        let object = Object::parse(stored.kind(), stored.json())?;
                        held += usize::from(finalizers::is_held(&view.config, &object));
                    }
                }
                None => held += held_in(&view).map_err(anyhow::Error::msg)?,
            }
        }
        Ok(held)
    }

    /// The updates to the cluster's CRDs that [`PreparedPlugin::finish_crds`] would make.
    pub async fn crd_updates(&self) -> Result<Vec<CrdUpdate>, LoadError> {
        let crds = self.crds.lock().clone();
        crds::updates(&self.plugin, &crds).await.map_err(LoadError::transient)
    }

    /// The CRDs that need the conversions of the running version, which this one does not have.
    pub async fn dropped_conversions(&self) -> anyhow::Result<Vec<String>> {
        let (crds, mut dropped) = (self.crds.lock().clone(), Vec::new());
        for (crd, current) in crds::unconverted(&self.plugin, &crds).await? {
            // What the CRD would be: the new versions, and the objects that are stored now.
            let mut next = crd.value().clone();
            next["status"] = current.value()?["status"].take();
            let is_updated = self.plugin.spec.crds == CrdPolicy::Update;
            let next = Crd::new(if is_updated { next } else { current.value()? }, None);
            let has_another = is_updated && crd.value()["spec"]["conversion"]["strategy"] == "Webhook";
            if next.is_ok_and(|next| next.has_several_versions()) && !has_another {
                dropped.push(crd.name().to_owned());
            }
        }
        Ok(dropped)
    }

    /// The same plugin for calls in shadow, before `updates` are made. A version that only they would
    /// add is read at one that is served now, and converted if the plugin has conversions.
    pub async fn before(
        &self,
        runtime: &Runtime,
        updates: &[CrdUpdate],
    ) -> Result<PreparedPlugin, LoadError> {
        let mut stand_ins = StandIns::new();
        for update in updates {
            for (added, kind) in update.stand_ins() {
                let converted = self.converted(&update.new, &added).await.map_err(LoadError::transient)?;
                stand_ins.insert(added, StandIn { kind, converted: converted.map(Arc::new) });
            }
        }
        Ok(match stand_ins.is_empty() {
            true => self.clone(),
            false => {
                PreparedPlugin { views: self.plugin.open_views(runtime, stand_ins).await, ..self.clone() }
            }
        })
    }

    /// The objects of `crd` as the plugin's conversions would serve them at `kind`. None if it has none for that.
    async fn converted(&self, crd: &Crd, kind: &Kind) -> anyhow::Result<Option<HashMap<Key, Arc<Object>>>> {
        let Some(converter) = self.plugin.converter.as_ref().filter(|_| crd.is_converted()) else {
            return Ok(None);
        };
        let stored = self.plugin.stored_objects(crd).await?.unwrap_or_default();
        // If this fails, the trial of the conversions names the objects.
        let converted = converter.convert(stored, &kind.api_version, &|_| {}).await.unwrap_or_default();
        let objects = converted.iter().filter_map(|object| Object::parse(kind, object.json()).ok());
        Ok(Some(objects.map(|object| (object.key().clone(), Arc::new(object))).collect()))
    }

    /// The warning for a plugin whose admission webhooks this host cannot serve.
    pub fn unserved_admission(&self) -> Option<&'static str> {
        self.plugin
            .lacks_server
            .then_some("its admission webhooks are off, because the host has no --webhook-addr")
    }

    /// What the operator should know, although the plugin runs.
    pub fn warnings(&self) -> Vec<String> {
        let unserved = Vec::from_iter(self.unserved_admission().map(str::to_owned));
        [self.views.warnings(), self.plugin.telemetry.metrics.own.warnings(), unserved].concat()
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
