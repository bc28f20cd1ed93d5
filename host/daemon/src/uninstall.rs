//! Retires a plugin without its clean-up. It deletes only the `Plugin` and its webhook configurations, and it
//! can be run again after a failure.

mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tholepin_cluster::{Cluster, Mode};
use tholepin_model::crd::Crd;
use tholepin_model::names;
use tholepin_model::object::{Key, Object, Resource};
use tholepin_model::plan::{Operation, PatchType, Propagation, Write};

pub use self::webhooks::Converted;
use crate::sources::cluster;

const MANAGER: &str = "tholepin-uninstall";
/// How long a host is given to confirm that the plugin is suspended. There may be none left.
const SUSPENSION: Duration = Duration::from_secs(20);
const AT_ONCE: usize = 8;
const CONFLICTS: usize = 10;

type Held = (Arc<Resource>, Arc<Object>);

/// What a plugin has left in the cluster.
#[derive(Default)]
pub struct Leftovers {
    /// Its `Plugin` object, if it has one.
    pub plugin: Option<Arc<Object>>,
    /// The objects that carry one of its finalizers.
    pub held: Vec<Held>,
    /// Its webhook configurations.
    pub configurations: Vec<Held>,
    /// The CRDs that call it for their conversions.
    pub converted: Vec<Converted>,
    /// By kind, how many other objects it has made or set fields of.
    pub written: BTreeMap<String, usize>,
    /// What could not be searched.
    pub unsearched: Vec<String>,
    /// The kinds that were searched.
    resources: Vec<Arc<Resource>>,
}

/// Uninstalls one plugin.
pub struct Uninstaller {
    cluster: Cluster,
    name: String,
    /// Its `Plugin` or `NamespacedPlugin`.
    object: (Arc<Resource>, Key),
    finalizers: [String; 2],
}

impl Uninstaller {
    /// One for the plugin named `name`.
    pub fn new(cluster: Cluster, name: &str) -> Self {
        let finalizers = [names::finalizer(name), names::children_finalizer(name)];
        Uninstaller { cluster, name: name.into(), object: cluster::object_of(name), finalizers }
    }

    /// What the plugin has left in the cluster. It changes nothing.
    pub async fn leftovers(&self) -> Result<Leftovers> {
        let plugin = self.plugin().await?;
        let (resources, silent) = self.cluster.all_resources().await?;
        // Events are skipped: there are many, and they only record what happened.
        let resources: Vec<_> = resources
            .into_iter()
            .filter(|r| r.kind.kind != "Event" && (r.namespaced || !self.object.0.namespaced))
            .map(Arc::new)
            .collect();
        let mut leftovers = self.search(&resources).await;
        leftovers.unsearched.extend(silent);
        Ok(Leftovers { plugin, resources, ..leftovers })
    }

    async fn plugin(&self) -> Result<Option<Arc<Object>>> {
        match self.cluster.get(&self.object.0, &self.object.1).await {
            // The cluster does not have the kind.
            Err(error) if error.code() == Some(404) => Ok(None),
            other => other.context("cannot read its Plugin"),
        }
    }

    /// Every kind is searched, since an earlier version may have reconciled others than the last.
    async fn search(&self, resources: &[Arc<Resource>]) -> Leftovers {
        let (mut leftovers, manager) = (Leftovers::default(), names::manager(&self.name));
        let (as_guest, mut converted) = (format!("{manager}/"), Vec::new());
        let mut open: Vec<_> = resources.iter().rev().cloned().collect();
        while let Some(resource) = &open.pop() {
            let note = |object: Object| {
                if resource.kind == Crd::resource().kind && webhooks::is_converted_by(&object, &self.name) {
                    converted.push(object.key().clone());
                }
                if webhooks::configures(resource) && webhooks::is_of(&object, &self.name) {
                    leftovers.configurations.push((resource.clone(), Arc::new(object)));
                } else if self.finalizers.iter().any(|finalizer| object.has_finalizer(finalizer)) {
                    leftovers.held.push((resource.clone(), Arc::new(object)));
                } else if object.managers().iter().any(|m| m.name == manager || m.name.starts_with(&as_guest))
                {
                    *leftovers.written.entry(resource.kind.to_string()).or_default() += 1;
                }
            };
            match self.cluster.survey(resource, self.object.1.namespace(), note).await {
                Err(error) if error.code() != Some(404) => {
                    match webhooks::as_stored(&self.cluster, resource).await {
                        Some(stored) => open.push(stored),
                        None => leftovers.unsearched.push(resource.kind.to_string()),
                    }
                }
                _ => {}
            }
        }
        for key in converted {
            match webhooks::converted(&self.cluster, &key, &self.name).await {
                Ok(crd) => leftovers.converted.extend(crd),
                Err(_) => leftovers.unsearched.push(format!("the CRD {key}")),
            }
        }
        leftovers
    }

    /// Takes these finalizers off `object`, whatever else changes meanwhile.
    async fn release(&self, (resource, mut object): Held, finalizers: &[String]) -> Result<()> {
        let what = format!("cannot remove the finalizer of {} {}", resource.kind, object.key());
        for _ in 0..CONFLICTS {
            let Some(write) = Write::finalizers(&resource, &object, MANAGER, &[], finalizers) else {
                return Ok(());
            };
            match self.cluster.write(&write, Some(&object), Mode::Real).await {
                Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                other => return other.map(drop).context(what),
            }
            let Some(now) = self.cluster.get(&resource, object.key()).await? else { return Ok(()) };
            object = now;
        }
        bail!("{what}: it keeps changing")
    }

    async fn release_all(&self, held: Vec<Held>) -> Result<()> {
        stream::iter(held)
            .map(Ok)
            .try_for_each_concurrent(AT_ONCE, |held| self.release(held, &self.finalizers))
            .await
    }

    async fn change(&self, operation: Operation) -> Result<()> {
        let write = Write::at(&self.object.0, &self.object.1, MANAGER, operation);
        match self.cluster.write(&write, None, Mode::Real).await {
            Err(error) if error.code() != Some(404) => Err(error).with_context(|| format!("cannot {write}")),
            _ => Ok(()),
        }
    }

    /// A plugin that still ran would put its finalizers back.
    async fn suspend(&self) -> Result<()> {
        self.change(Operation::Patch(PatchType::Merge, json!({"spec": {"suspend": true}}))).await?;
        let confirmed = async {
            while self.plugin().await?.is_some_and(|plugin| !cluster::is_observed(&plugin)) {
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
            Ok(())
        };
        tokio::time::timeout(SUSPENSION, confirmed).await.unwrap_or_else(|_| {
            eprintln!("warning: no host has confirmed the suspension, so none is taken to run it");
            Ok(())
        })
    }

    /// Removes the plugin, its webhooks and its finalizers, and gives the number of objects that it released.
    pub async fn uninstall(&self, leftovers: Leftovers) -> Result<usize> {
        let Leftovers { plugin, held, configurations, converted, mut resources, .. } = leftovers;
        let configuring: Vec<_> = resources.iter().filter(|it| webhooks::configures(it)).cloned().collect();
        // A webhook that no host serves would refuse the writes below.
        webhooks::delete(&self.cluster, &configurations, MANAGER).await?;
        let reconciled = plugin.as_deref().map(cluster::reconciled_kinds).unwrap_or_default();
        resources.retain(|resource| {
            reconciled.iter().any(|kind| kind.same_objects(&resource.kind))
                || held.iter().any(|(held, _)| held == resource)
        });
        let has_plugin = plugin.is_some();
        if has_plugin {
            self.suspend().await?;
        }
        let hint = match converted.iter().any(|crd| crd.is_needed) {
            true => ": if that takes the plugin's conversion, run a host with the plugin meanwhile",
            false => "",
        };
        // A reconcile in flight can add one more finalizer. If they keep appearing, the plugin is still
        // running.
        let (mut rounds, mut released) = (0..3, 0);
        loop {
            let Leftovers { held, unsearched, .. } = self.search(&resources).await;
            ensure!(unsearched.is_empty(), "cannot list {} across the cluster{hint}", unsearched.join(", "));
            if held.is_empty() {
                break;
            }
            let running =
                "its finalizers come back, so a host still runs it: take it out of that host's folder first";
            rounds.next().context(running)?;
            released += held.len();
            self.release_all(held).await?;
        }
        if has_plugin {
            // In this order, since a host puts its finalizer back on a Plugin that is not being deleted.
            self.change(Operation::Delete(Propagation::Background)).await?;
            if let Some(plugin) = self.plugin().await? {
                self.release((self.object.0.clone(), plugin), &[names::PLUGIN_FINALIZER.to_owned()]).await?;
            }
        }
        // A host puts back what it finds missing for as long as it runs the plugin.
        webhooks::delete(&self.cluster, &self.search(&configuring).await.configurations, MANAGER).await?;
        for Converted { crd, .. } in &converted {
            webhooks::withdraw(&self.cluster, crd.key(), &self.name).await?;
        }
        Ok(released)
    }
}
