//! The controller of one API group.

use std::{
    future::ready,
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use futures::{Stream, StreamExt};
use k8s_openapi::{
    api::apps::v1::Deployment,
    apimachinery::pkg::apis::meta::v1::{Condition, Time},
    jiff::Timestamp,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, GroupVersionKind, Object, Patch, PatchParams, Preconditions},
    runtime::{
        Controller, WatchStreamExt,
        controller::{self, Action},
        predicates,
        reflector::{ObjectRef, store::Writer},
        watcher,
    },
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    deployments::{Deployments, MANAGED_BY, Parent, controller_of},
    progress::Progress,
};

const APP_LABEL: &str = "examples.tholepin.dev/app-service";

/// As typed as a derived `CustomResource`, but with its group chosen at run time.
type AppService = Object<Spec, Status>;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    #[serde(default)]
    deployment_name: String,
    replicas: Option<i32>,
    image: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    available_replicas: i32,
    observed_generation: Option<i64>,
    conditions: Vec<Condition>,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Kube(#[from] kube::Error),
    #[error("the Deployment {0} belongs to someone else")]
    NotOurs(String),
}

pub struct Reconciler {
    client: Client,
    resource: ApiResource,
    apply: PatchParams,
    labelled: bool,
    deployments: Deployments,
}

pub fn controller_name(group: &str) -> &str {
    group.split('.').next().unwrap_or(group)
}

impl Reconciler {
    pub fn new(client: Client, group: &str, labelled: bool, deployments: Deployments) -> Self {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1alpha1", "AppService"));
        let apply = PatchParams::apply(&format!("tholepin/{}", controller_name(group))).force();
        Self { client, resource, apply, labelled, deployments }
    }

    pub fn api_version(&self) -> &str {
        &self.resource.api_version
    }

    pub async fn run(
        self,
        changes: impl Stream<Item = Parent> + Send + 'static,
        workers: u16,
        progress: Arc<Progress>,
    ) {
        let resource = self.resource.clone();
        let writer = Writer::new(resource.clone());
        let store = writer.as_reader();
        let (mut unsynced, counter) = (true, progress.clone());
        let apps = watcher(Api::<AppService>::all_with(self.client.clone(), &resource), Default::default())
            .default_backoff()
            .modify(|app| app.metadata.managed_fields = None)
            .reflect(writer)
            .inspect(move |event| {
                if matches!(event, Ok(watcher::Event::InitDone)) && std::mem::take(&mut unsynced) {
                    counter.synced.fetch_add(1, Relaxed);
                }
            })
            .applied_objects()
            .predicate_filter(predicates::generation, Default::default());

        Controller::for_stream_with(apps, store, resource.clone())
            .reconcile_on(changes.map(move |(namespace, name)| {
                ObjectRef::new_with(&name, resource.clone()).within(&namespace)
            }))
            .with_config(controller::Config::default().concurrency(workers))
            .run(Self::reconcile, |_, _, _| Action::requeue(Duration::from_secs(1)), Arc::new(self))
            .for_each(|outcome| {
                progress.reconciles.fetch_add(1, Relaxed);
                if let Err(error) = outcome {
                    eprintln!("{error:?}");
                }
                ready(())
            })
            .await;
    }

    async fn reconcile(app: Arc<AppService>, this: Arc<Self>) -> Result<Action, Error> {
        this.deployments.wait_until_synced().await;
        if app.metadata.deletion_timestamp.is_some() {
            return Ok(Action::await_change());
        }
        let (namespace, uid) = (app.namespace().unwrap_or_default(), app.uid().unwrap_or_default());
        let name = &app.spec.deployment_name;
        if name.is_empty() {
            let available = app.status.as_ref().map_or(0, |status| status.available_replicas);
            this.apply_status(&app, available, "InvalidSpec", "spec.deploymentName is empty".into()).await?;
            return Ok(Action::await_change());
        }

        let api = Api::<Deployment>::namespaced(this.client.clone(), &namespace);
        let current = this.deployments.get(&namespace, name);
        let current = current.as_deref();
        if current.is_some_and(|current| controller_of(current).is_none_or(|owner| owner.uid != uid)) {
            return Err(Error::NotOurs(name.clone()));
        }
        let in_step = current.is_some_and(|current| is_in_step(&app, current));
        if !in_step {
            api.patch(name, &this.apply, &Patch::Apply(this.deployment(&app))).await?;
        }
        for child in this.deployments.others(&namespace, &uid, name) {
            let same = Preconditions { uid: child.uid(), resource_version: None };
            match api.delete(&child.name_any(), &DeleteParams::background().preconditions(same)).await {
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                outcome => drop(outcome?),
            }
        }

        let status = current.and_then(|current| current.status.as_ref());
        let available = status.and_then(|status| status.available_replicas).unwrap_or(0);
        let desired = app.spec.replicas.or_else(|| current?.spec.as_ref()?.replicas).unwrap_or(1);
        let observed = status.and_then(|status| status.observed_generation)
            >= current.and_then(|current| current.metadata.generation);
        let reason = if in_step && observed && available >= desired { "Available" } else { "Progressing" };
        this.apply_status(
            &app,
            available,
            reason,
            format!("{available} of {desired} replicas are available"),
        )
        .await?;
        Ok(Action::await_change())
    }

    fn deployment(&self, app: &AppService) -> Value {
        let labels = json!({APP_LABEL: app.metadata.uid});
        let owner = json!({
            "apiVersion": self.resource.api_version, "kind": self.resource.kind,
            "name": app.metadata.name, "uid": app.metadata.uid,
            "controller": true, "blockOwnerDeletion": true,
        });
        let container = json!({"name": "app", "image": app.spec.image});
        let mut deployment = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": app.spec.deployment_name, "labels": labels, "ownerReferences": [owner]},
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
            },
        });
        if let Some(replicas) = app.spec.replicas {
            deployment["spec"]["replicas"] = replicas.into();
        }
        if self.labelled {
            deployment["metadata"]["labels"][MANAGED_BY] = controller_name(&self.resource.group).into();
        }
        deployment
    }

    async fn apply_status(
        &self,
        app: &AppService,
        available: i32,
        reason: &str,
        message: String,
    ) -> Result<(), Error> {
        let truth = if reason == "Available" { "True" } else { "False" };
        let (old, generation) = (app.status.as_ref(), app.metadata.generation);
        let was = old.and_then(|old| old.conditions.iter().find(|condition| condition.type_ == "Ready"));
        let since = was.filter(|was| was.status == truth).map(|was| was.last_transition_time.clone());
        let condition = Condition {
            type_: "Ready".into(),
            status: truth.into(),
            reason: reason.into(),
            message,
            observed_generation: generation,
            last_transition_time: since.unwrap_or_else(|| Time(Timestamp::now())),
        };
        let same =
            |old: &Status| old.available_replicas == available && old.observed_generation == generation;
        if was == Some(&condition) && old.is_some_and(same) {
            return Ok(());
        }
        let status = Status {
            available_replicas: available,
            observed_generation: generation,
            conditions: vec![condition],
        };
        let body =
            json!({"apiVersion": self.resource.api_version, "kind": self.resource.kind, "status": status});
        let namespace = app.namespace().unwrap_or_default();
        let api = Api::<AppService>::namespaced_with(self.client.clone(), &namespace, &self.resource);
        api.patch_status(&app.name_any(), &self.apply, &Patch::Apply(body)).await?;
        Ok(())
    }
}

fn is_in_step(app: &AppService, current: &Deployment) -> bool {
    let Some(spec) = &current.spec else { return false };
    let container = spec.template.spec.as_ref().and_then(|pod| pod.containers.first());
    current.labels().get(APP_LABEL) == app.metadata.uid.as_ref()
        && (app.spec.replicas.is_none() || app.spec.replicas == spec.replicas)
        && container.is_some_and(|container| container.image == app.spec.image)
}
