//! One module under one spec, ready to be called.

use std::sync::Arc;

use anyhow::{Context, bail};
use tholepin_cluster::Cluster;
use tholepin_model::crd::Crd;
use tholepin_model::inputs::ControllerConfig;
use tholepin_model::metric::Metric;
use tholepin_model::names;
use tholepin_model::object::{Key, Query};
use tholepin_model::spec::Spec;
use tholepin_model::webhook::{Convertible, Target};
use tholepin_sandbox::{Guest, Module};
use tokio::sync::watch;

use super::telemetry::Telemetry;
use crate::evaluate::{Described, describe};
use crate::live::{Caches, Endpoints, Live, StandIns, View, Views};
use crate::shared::Runtime;
use crate::throttle::Throttle;
use crate::webhook::admitter::Admitter;
use crate::webhook::converter::Converter;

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
    /// Its admission webhooks, unless they are off.
    pub admitters: Vec<Admitter>,
    /// It has admission webhooks that the operator has not turned off, and this host serves none.
    pub lacks_server: bool,
    /// Its conversions.
    pub converter: Option<Converter>,
    /// How the API server reaches those.
    pub webhook_target: watch::Receiver<Option<Target>>,
    /// The metrics that its manifest declares.
    pub own_metrics: Vec<Metric>,
    /// The namespaces that it is granted. None for all.
    pub namespaces: Option<Vec<String>>,
    /// The API server client, with the plugin's RBAC permissions.
    pub cluster: Cluster,
    /// Its HTTP endpoints.
    pub endpoints: Arc<Endpoints>,
    /// Its workers and rates.
    pub throttle: Arc<Throttle>,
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
        let admits = spec.webhooks.admission && !manifest.admission.is_empty();
        let admitters = match admits && !runtime.without_admission {
            true => Admitter::all(name, &manifest, &granted, &guest),
            false => Vec::new(),
        };

        let tenant = names::tenant_of(name);
        let plugin = LoadedPlugin {
            name: name.to_owned(),
            spec: spec.clone(),
            digest,
            admitters,
            lacks_server: admits && runtime.without_admission,
            converter: Converter::new(&manifest, spec, &guest).filter(|_| tenant.is_none()),
            webhook_target: runtime.webhook_target.subscribe(),
            own_metrics: manifest.metrics.clone(),
            namespaces: granted.namespaces.clone(),
            guest,
            controllers: ControllerConfig::all(name, &manifest, &granted),
            endpoints: Arc::new(Endpoints::new(name, &manifest, spec, &cluster)?),
            cluster,
            throttle: Arc::new(Throttle::new(spec.limits, runtime.first_passes.clone())),
            telemetry: Telemetry::new(runtime, name, spec.log_level),
        };
        plugin.telemetry.log_lines(&log);
        // A CRD and its conversions hold in every namespace, so they are not a tenant's to bring.
        let mut crds = manifest.definitions().map_err(anyhow::Error::msg)?;
        crds.retain(|_| tenant.is_none());
        Ok((Arc::new(plugin), crds))
    }

    /// Whether it has a webhook to serve.
    pub fn has_webhooks(&self) -> bool {
        self.converter.is_some() || !self.admitters.is_empty()
    }

    /// The inputs of one call through `view`. A change to what it reads wakes `reader`.
    pub fn inputs(&self, view: &Arc<View>, reader: Option<&Key>) -> Arc<Live> {
        Live::new(view, &self.cluster, &self.endpoints, &self.throttle, self.spec.limits.memory, reader)
    }

    /// Joins the caches that its controllers and webhooks read.
    pub async fn open_views(&self, runtime: &Runtime, stand_ins: StandIns) -> Arc<Views> {
        let informers =
            match self.spec.service_account.as_ref().filter(|_| names::tenant_of(&self.name).is_some()) {
                Some(account) => runtime.informers.private_to(account),
                None => runtime.informers.clone(),
            };
        let cluster = runtime.cluster.clone();
        let caches = Caches {
            informers,
            cluster,
            account: self.spec.service_account.clone(),
            reviews: Default::default(),
        };
        let admission: Vec<_> = self.admitters.iter().map(|admitter| admitter.config.clone()).collect();
        Views::open(&self.controllers, &admission, caches, &runtime.catalog, stand_ins).await
    }

    /// The objects of `crd` in its namespaces, at a version that the cluster serves now. None if it serves none.
    pub async fn stored_objects(&self, crd: &Crd) -> anyhow::Result<Option<Vec<Convertible>>> {
        let context = || format!("cannot list the objects of the CRD {}", crd.name());
        let Some(current) =
            self.cluster.get(&Crd::resource(), &Key::new(None, crd.name())).await.with_context(context)?
        else {
            return Ok(None);
        };
        let current = Crd::new(current.value()?, None).map_err(anyhow::Error::msg)?;
        // The storage version is the one that the running conversions have had no hand in.
        let is_storage =
            |name: &str| current.versions().any(|it| it["name"] == name && it["storage"] == true);
        let known = current.resources().filter(|resource| crd.kinds().any(|kind| kind == resource.kind));
        let Some(resource) = known.max_by_key(|resource| is_storage(resource.kind.version())) else {
            return Ok(None);
        };
        let granted = self.namespaces.clone().filter(|_| resource.namespaced);
        let mut objects = Vec::new();
        for namespace in granted.map_or(vec![None], |names| names.into_iter().map(Some).collect()) {
            let query = Query { namespace, ..Query::default() };
            for object in self.cluster.list(&resource, &query).await.with_context(context)? {
                objects.push(Convertible::parse(object.json())?);
            }
        }
        Ok(Some(objects))
    }
}
