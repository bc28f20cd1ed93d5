//! Keeps the webhooks of one version of a plugin registered, for as long as it runs on the leader.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Map, Value, json};
use tholepin_cluster::{Backoff, Cluster, Error, Mode};
use tholepin_model::object::{Key, Object};
use tholepin_model::plan::{Operation, PatchType, Write};
use tholepin_model::webhook::{AdmissionType, Target};
use tholepin_model::{fields, names};
use tholepin_runtime::plugin::{PreparedPlugin, crd_conversion};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::configuration::{self, Configurations, MANAGER};
use super::roll_call::RollCall;
use super::routes::{Routes, admission_token};

const RETRY: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(30) };
/// CRDs are large, so they are read this often and not watched.
const CRD_CHECK: Duration = Duration::from_secs(30);

/// Why a plugin's webhooks are not registered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unregistered {
    /// The cause.
    pub why: String,
    /// It lasts until a person acts.
    pub needs_person: bool,
}

/// None before the first try. Then the CA bundle that is registered, or why none is.
pub(super) type Progress = Option<Result<String, Unregistered>>;

/// What all registrations of a host use.
pub(super) struct Registrar {
    pub cluster: Cluster,
    pub configurations: Arc<[Configurations; 2]>,
    pub routes: Routes,
    pub roll_call: Option<Arc<RollCall>>,
    pub leading: watch::Receiver<bool>,
    pub identity: String,
}

/// The registration of one version. Dropping it leaves the cluster as it is.
pub struct Registration {
    pub(super) progress: watch::Receiver<Progress>,
    _task: AbortOnDropHandle<()>,
}

impl Registration {
    pub(super) fn start(registrar: Arc<Registrar>, prepared: PreparedPlugin) -> Registration {
        let (report, progress) = watch::channel(None);
        let keeper = Keeper { registrar, prepared, held: BTreeSet::new(), crds_checked: None };
        Registration {
            progress,
            _task: AbortOnDropHandle::new(tokio::spawn(keeper.run(report).in_current_span())),
        }
    }

    /// What is wrong, once the first try has ended. Only a leader may wait for that.
    pub async fn problem(&mut self) -> Option<Unregistered> {
        self.progress.wait_for(Option::is_some).await.ok()?.clone()?.err()
    }

    /// Returns once the answer of [`Registration::problem`] may have changed.
    pub async fn changed(&mut self) {
        if self.progress.changed().await.is_err() {
            std::future::pending().await
        }
    }
}

struct Keeper {
    registrar: Arc<Registrar>,
    prepared: PreparedPlugin,
    /// The configurations that this version has had. It takes one over from another host only once.
    held: BTreeSet<AdmissionType>,
    crds_checked: Option<(Instant, Target)>,
}

impl Keeper {
    async fn run(mut self, report: watch::Sender<Progress>) {
        let _ = self.registrar.leading.clone().wait_for(|leads| *leads).await;
        let mut targets = self.prepared.plugin.webhook_target.clone();
        // Failures and writes in a row. Something that undoes each write must not be answered at full speed.
        let (mut busy_passes, mut last_busy) = (0, Instant::now());
        loop {
            let changed = configuration::changed(&self.registrar.configurations);
            let Ok(Some(target)) = targets.wait_for(Option::is_some).await.map(|target| target.clone())
            else {
                return;
            };
            let result = self.pass(&target).await;
            let cause = result.as_ref().err().and_then(|error| error.downcast_ref::<Error>());
            let is_race = cause.is_some_and(|error| error.code() == Some(409));
            let progress = result.as_ref().map(|_| target.ca_bundle.clone()).map_err(|error| Unregistered {
                why: format!("{error:#}"),
                needs_person: !cause.is_some_and(Error::is_transient),
            });
            if !is_race {
                report.send_if_modified(|known| known.replace(progress.clone()) != Some(progress));
            }
            if !matches!(result, Ok(false)) {
                busy_passes = if last_busy.elapsed() > 2 * RETRY.longest { 1 } else { busy_passes + 1 };
                last_busy = Instant::now();
                tokio::select! {
                    () = tokio::time::sleep(RETRY.delay(busy_passes)) => {}
                    _ = targets.changed() => busy_passes = 0,
                }
                continue;
            }
            tokio::select! {
                () = changed => {}
                _ = targets.changed() => busy_passes = 0,
                () = tokio::time::sleep(CRD_CHECK), if self.prepared.plugin.converter.is_some() => {}
            }
        }
    }

    /// True if it has changed a configuration.
    async fn pass(&mut self, target: &Target) -> Result<bool> {
        if !self
            .crds_checked
            .as_ref()
            .is_some_and(|(when, known)| known == target && when.elapsed() < CRD_CHECK)
        {
            crd_conversion::register(&self.prepared.plugin).await?;
            self.crds_checked = Some((Instant::now(), target.clone()));
        }
        let (registrar, name, mut wrote) = (self.registrar.clone(), self.prepared.plugin.name.clone(), false);
        for configurations in registrar.configurations.iter() {
            if !registrar.routes.table().is_unwanted(&name, configurations.sort) {
                let kept = self.keep(configurations, target).await;
                wrote |=
                    kept.with_context(|| format!("cannot register its {} webhooks", configurations.sort))?;
            }
        }
        Ok(wrote)
    }

    /// The entries of its configuration of this type, and their paths.
    async fn webhooks(&self, sort: AdmissionType, target: &Target) -> Result<(Vec<Value>, Vec<&str>)> {
        let (plugin, mut all) = (&self.prepared.plugin, (Vec::new(), Vec::new()));
        for (admitter, view) in plugin.admitters.iter().zip(&self.prepared.views.admission) {
            if admitter.declared.r#type != sort {
                continue;
            }
            let resource = loop {
                match view.wait() {
                    Some(wait) if wait.is_brief() => view.wait_changed(Some(&wait)).await,
                    Some(wait) => bail!("{wait}"),
                    None => break view.sources[0].resource()?.context("its kind does not exist")?,
                }
            };
            all.0.push(configuration::webhook(plugin, admitter, &resource, target));
            all.1.push(admitter.path.as_str());
        }
        Ok(all)
    }

    async fn keep(&mut self, configurations: &Configurations, target: &Target) -> Result<bool> {
        let (Configurations { sort, resource, cache }, registrar) = (configurations, self.registrar.clone());
        let (name, (webhooks, paths)) = (&self.prepared.plugin.name, self.webhooks(*sort, target).await?);
        let (key, webhooks) = (Key::new(None, &names::webhook_configuration(name)), Value::from(webhooks));
        let labels = [(names::PLUGIN_LABEL, name.as_str()), (names::HOST_LABEL, &registrar.identity)];
        let is_right = |current: &Arc<Object>| {
            labels.iter().all(|(key, value)| current.label(key) == Some(value))
                && current.value().is_ok_and(|current| fields::same(&current["webhooks"], &webhooks))
        };
        let current = match cache.watch.get(&key).ok().flatten().filter(is_right) {
            None => registrar.cluster.get(resource, &key).await?,
            cached => cached,
        };
        let wrote = !current.as_ref().is_some_and(is_right);
        if wrote {
            let host = current.as_ref().and_then(|current| current.label(names::HOST_LABEL));
            if host.is_some_and(|host| host != registrar.identity) && self.held.contains(sort) {
                return Err(anyhow!(
                    "another host has taken {key} over: run the plugin {name} on one host, or rename it on one"
                ));
            }
            let has =
                |path: &&str| current.as_ref().is_some_and(|it| it.json().contains(&format!("{path}\"")));
            let new: Vec<_> = paths.into_iter().filter(|path| !has(path)).map(admission_token).collect();
            if let Some(roll_call) = registrar.roll_call.as_ref().filter(|_| !new.is_empty()) {
                roll_call.until_all_serve(&new).await?;
            }
            let kept = current.iter().flat_map(|current| current.labels());
            let labels: Map<_, _> =
                kept.chain(labels).map(|(key, value)| (key.to_owned(), value.into())).collect();
            let write = match &current {
                // The whole list is replaced, so that what someone has added to it goes too.
                Some(current) => {
                    let patch = json!([
                        {"op": "add", "path": "/metadata/labels", "value": labels},
                        {"op": "add", "path": "/webhooks", "value": webhooks},
                    ]);
                    Write::to(resource, current, MANAGER, Operation::Patch(PatchType::Json, patch))
                }
                None => {
                    let (kind, metadata) = (&resource.kind, json!({"name": key.name, "labels": labels}));
                    let body = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "webhooks": webhooks});
                    Write::at(resource, &key, MANAGER, Operation::Create { body, generated: false })
                }
            };
            registrar.cluster.write(&write, current.as_deref(), Mode::Real).await?;
            tracing::info!("{sort} webhooks registered");
        }
        self.held.insert(*sort);
        Ok(wrote)
    }
}
