//! One module under one spec, ready to be called.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::bail;
use tholepin_cluster::Cluster;
use tholepin_model::crd::Crd;
use tholepin_model::inputs::ControllerConfig;
use tholepin_model::object::{Key, Kind};
use tholepin_model::spec::Spec;
use tholepin_sandbox::{Guest, Module};

use super::telemetry::Telemetry;
use super::throttle::Throttle;
use crate::evaluate::{Described, describe};
use crate::live::{Caches, Endpoints, Live, View, Views};
use crate::shared::Runtime;

/// A compiled module, with the spec and the manifest that it runs under.
pub struct LoadedPlugin {
    /// The plugin's name.
    pub name: String,
    /// What the operator wrote.
    pub spec: Spec,
    /// The module's digest.
    pub digest: String,
    /// Runs its calls.
    pub guest: Guest,
    /// Its controllers.
    pub controllers: Vec<Arc<ControllerConfig>>,
    /// The API server client, with the plugin's RBAC permissions.
    pub cluster: Cluster,
    /// Its HTTP endpoints.
    pub endpoints: Arc<Endpoints>,
    /// Its workers and rates.
    pub throttle: Throttle,
    /// Its log, metrics and recorder.
    pub telemetry: Telemetry,
}

impl LoadedPlugin {
    /// Describes `module` under `spec`, and checks that the two fit. Also gives the definitions that it brings.
    pub async fn new(
        runtime: &Runtime,
        name: &str,
        spec: &Spec,
        module: Arc<Module>,
    ) -> anyhow::Result<(Arc<LoadedPlugin>, Vec<Crd>)> {
        let mut granted = spec.clone();
        if let Some(served) = &runtime.namespaces {
            if let Some(outside) = spec.namespaces.iter().flatten().find(|name| !served.contains(name)) {
                bail!(
                    "spec.namespaces has {outside}, which this host does not serve: add it with --namespace"
                );
            }
            granted.namespaces.get_or_insert_with(|| served.clone());
        }
        let digest = module.digest().to_owned();
        let Described { guest, manifest, log } = describe(&runtime.sandbox, module, spec).await?;
        let cluster = runtime.cluster.acting_as(spec.service_account.as_ref());

        let plugin = LoadedPlugin {
            name: name.to_owned(),
            spec: spec.clone(),
            digest,
            guest,
            controllers: ControllerConfig::all(name, &manifest, &granted),
            endpoints: Arc::new(Endpoints::new(&manifest, spec, &cluster)?),
            cluster,
            throttle: Throttle::new(spec.limits),
            telemetry: Telemetry::new(runtime, name, spec.log_level),
        };
        plugin.telemetry.log_lines(&log);
        Ok((Arc::new(plugin), manifest.definitions().map_err(anyhow::Error::msg)?))
    }

    /// The inputs of one call through `view`. A change to what it reads wakes `reader`.
    pub fn inputs(&self, view: &Arc<View>, reader: Option<&Key>) -> Arc<Live> {
        Live::new(view, &self.cluster, &self.endpoints, self.spec.limits.memory, reader)
    }

    /// Joins the caches that its controllers read.
    pub async fn open_views(&self, runtime: &Runtime, stand_ins: HashMap<Kind, Kind>) -> Arc<Views> {
        let (informers, cluster) = (runtime.informers.clone(), runtime.cluster.clone());
        let caches = Caches { informers, cluster, account: self.spec.service_account.clone() };
        Views::open(&self.controllers, caches, &runtime.catalog, stand_ins).await
    }
}
