//! One watch and one store of Deployments for all controllers of the process, indexed by owner.
//!
//! kube-rs's own shared streams drop deletes, and its store has no index, without which finding a
//! parent's children would read every Deployment.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use futures::{StreamExt, channel::mpsc};
use k8s_openapi::{api::apps::v1::Deployment, apimachinery::pkg::apis::meta::v1::OwnerReference};
use kube::{
    Api, Client, ResourceExt,
    runtime::{
        WatchStreamExt,
        reflector::{ObjectRef, Store, store::Writer},
        watcher::{self, Event},
    },
};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::progress::Progress;

pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";

/// The namespace and name of a parent whose child has changed.
pub type Parent = (String, String);

#[derive(Clone)]
pub struct Deployments {
    store: Store<Deployment>,
    names_by_owner: Arc<Mutex<HashMap<String, Vec<String>>>>,
    synced: watch::Sender<bool>,
}

pub struct Watch {
    api: Api<Deployment>,
    config: watcher::Config,
    writer: Writer<Deployment>,
    deployments: Deployments,
    subscribers: HashMap<String, mpsc::UnboundedSender<Parent>>,
}

pub fn controller_of(deployment: &Deployment) -> Option<&OwnerReference> {
    deployment.owner_references().iter().find(|owner| owner.controller == Some(true))
}

impl Deployments {
    pub fn new(client: Client, managed_by: Option<&str>) -> (Self, Watch) {
        let writer = Writer::default();
        let deployments = Self {
            store: writer.as_reader(),
            names_by_owner: Arc::default(),
            synced: watch::Sender::new(false),
        };
        let label_selector = managed_by.map(|name| format!("{MANAGED_BY}={name}"));
        let config = watcher::Config { label_selector, ..Default::default() };
        let api = Api::all(client);
        (deployments.clone(), Watch { api, config, writer, deployments, subscribers: HashMap::new() })
    }

    pub async fn wait_until_synced(&self) {
        // It fails only without a sender, and `self` holds one.
        let _ = self.synced.subscribe().wait_for(|&synced| synced).await;
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<Deployment>> {
        self.store.get(&ObjectRef::new(name).within(namespace))
    }

    /// The children of `owner`, except the one named `kept`.
    pub fn others(&self, namespace: &str, owner: &str, kept: &str) -> Vec<Arc<Deployment>> {
        let index = self.names_by_owner.lock();
        let names = index.get(owner).into_iter().flatten().filter(|name| *name != kept);
        let found = names.filter_map(|name| self.get(namespace, name));
        found.filter(|child| controller_of(child).is_some_and(|parent| parent.uid == owner)).collect()
    }

    fn index(&self, owner: &str, name: String, exists: bool) {
        let mut index = self.names_by_owner.lock();
        let names = index.entry(owner.into()).or_default();
        names.retain(|known| *known != name);
        if exists {
            names.push(name);
        } else if names.is_empty() {
            index.remove(owner);
        }
    }
}

impl Watch {
    /// The parents of this API version whose children change.
    pub fn subscribe(&mut self, api_version: &str) -> mpsc::UnboundedReceiver<Parent> {
        let (sender, receiver) = mpsc::unbounded();
        self.subscribers.insert(api_version.into(), sender);
        receiver
    }

    pub async fn run(self, progress: Arc<Progress>) {
        let Self { api, config, writer, deployments, subscribers } = self;
        let events = watcher::watcher(api, config).default_backoff();
        let mut events =
            pin!(events.modify(|deployment| deployment.metadata.managed_fields = None).reflect(writer));
        while let Some(event) = events.next().await {
            let (deployment, exists) = match event {
                Ok(Event::Apply(deployment) | Event::InitApply(deployment)) => (deployment, true),
                Ok(Event::Delete(deployment)) => (deployment, false),
                Ok(Event::Init) => continue,
                Ok(Event::InitDone) => {
                    progress.synced.fetch_add(usize::from(!deployments.synced.send_replace(true)), Relaxed);
                    continue;
                }
                Err(error) => {
                    eprintln!("watching Deployments: {error}");
                    continue;
                }
            };
            let Some(owner) = controller_of(&deployment) else { continue };
            let Some(subscriber) = subscribers.get(&owner.api_version) else { continue };
            deployments.index(&owner.uid, deployment.name_any(), exists);
            // Every parent is reconciled after the first list anyway.
            if *deployments.synced.borrow() {
                let _ = subscriber
                    .unbounded_send((deployment.namespace().unwrap_or_default(), owner.name.clone()));
            }
        }
    }
}
