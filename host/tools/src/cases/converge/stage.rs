//! Creates a case's objects on the control plane, edits them as a user would, and removes them again. No
//! controller runs there, so nothing changes unless the plugin or the stage changes it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use tholepin_cluster::Cluster;
use tholepin_devkit::control_plane::Api;
use tholepin_model::inputs::State;
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tholepin_model::ownership;

use super::compare::{Id, Picture, respell};
use crate::cases::scene::Scene;

const APPLY: &str = "application/apply-patch+yaml";
const MERGE: &str = "application/merge-patch+json";
const JSON: &str = "application/json";

/// The API server's reason for not taking a request.
#[derive(Debug, thiserror::Error)]
#[error("the API server refuses {0}")]
pub(super) struct Refused(pub String);

/// The status that a case gives a child. The stage keeps it there, as the child's controller would.
pub(super) struct Played {
    pub id: Id,
    status: Value,
    /// How far its `observedGeneration` is behind.
    lag: Option<i64>,
}

pub(super) struct Stage<'a> {
    api: &'a Api,
    cluster: &'a Cluster,
    resources: BTreeMap<Kind, Resource>,
    /// What was there before the case.
    empty: Picture,
}

fn namespace_kind() -> Kind {
    Kind::new("v1", "Namespace")
}

/// Takes out what only the server may set.
fn unstamped(mut value: Value) -> Value {
    for field in ["uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"] {
        json_patch::merge(&mut value, &json!({"metadata": {field: null}}));
    }
    value
}

/// A workload's status with the counts that the server wants beside those that a case gives.
fn completed(kind: &Kind, mut status: Value) -> Value {
    if kind.group() == "apps" && kind.kind != "DaemonSet" {
        let implied = [("readyReplicas", "availableReplicas"), ("replicas", "readyReplicas")];
        for (wider, narrower) in implied.into_iter().chain([("replicas", "updatedReplicas")]) {
            if status[wider].as_i64() < status[narrower].as_i64() {
                status[wider] = status[narrower].clone();
            }
        }
    }
    status
}

impl<'a> Stage<'a> {
    /// A stage for objects of `kinds`. One that the server lacks gets a CRD with no schema.
    pub async fn new(api: &'a Api, cluster: &'a Cluster, kinds: Vec<Arc<Resource>>) -> Result<Stage<'a>> {
        let mut stage = Stage { api, cluster, resources: BTreeMap::new(), empty: Picture::new() };
        let namespaces = cluster.discover(&namespace_kind()).await?.map(Arc::new);
        for assumed in kinds.iter().chain(&namespaces).filter(|resource| resource.kind.kind != "Event") {
            let resource = match cluster.discover(&assumed.kind).await? {
                Some(resource) => resource,
                None => stage.define(assumed).await?,
            };
            stage.resources.insert(resource.kind.clone(), resource);
        }
        stage.empty = stage.picture().await?;
        Ok(stage)
    }

    async fn define(&self, Resource { kind, plural, namespaced, .. }: &Resource) -> Result<Resource> {
        let (group, version) = kind.api_version.split_once('/').unwrap_or_default();
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {
                "name": format!("{plural}.{group}"),
                "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
            },
            "spec": {
                "group": group, "names": {"kind": kind.kind, "plural": plural},
                "scope": if *namespaced { "Namespaced" } else { "Cluster" },
                "versions": [{
                    "name": version, "served": true, "storage": true, "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
                }],
            },
        });
        let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
        self.request("POST", path, JSON, &crd, &format!("a stand-in for the kind {}", kind.as_entry()))?;
        for _ in 0..1200 {
            if let Some(resource) = self.cluster.discover(kind).await? {
                return Ok(resource);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        bail!("the API server does not come to serve {}", kind.as_entry())
    }

    fn request(&self, method: &str, path: &str, media_type: &str, body: &Value, what: &str) -> Result<Value> {
        let (code, text) =
            tokio::task::block_in_place(|| self.api.send(method, path, media_type, body.to_string()))?;
        let answer: Value = serde_json::from_str(&text).unwrap_or_default();
        if code >= 300 {
            bail!(Refused(format!("{what}: {}", answer["message"].as_str().unwrap_or(&text))));
        }
        Ok(answer)
    }

    fn resource(&self, kind: &Kind) -> Result<&Resource> {
        self.resources.get(kind).ok_or_else(|| Refused(format!("objects of kind {kind} in a case")).into())
    }

    /// A request about one object. `rest` follows its path.
    fn send(
        &self,
        method: &str,
        (kind, key): &Id,
        rest: &str,
        media_type: &str,
        body: &Value,
    ) -> Result<Value> {
        let root = if kind.group().is_empty() { "api" } else { "apis" };
        let scope = key.namespace().map(|namespace| format!("/namespaces/{namespace}")).unwrap_or_default();
        let (version, plural) = (&kind.api_version, &self.resource(kind)?.plural);
        let path = format!("/{root}/{version}{scope}/{plural}/{}{rest}", key.name);
        self.request(method, &path, media_type, body, &format!("{kind} {key}"))
    }

    /// Every object of the case's kinds, but for Kubernetes' own, which change by themselves.
    pub async fn picture(&self) -> Result<Picture> {
        let query = Query::default();
        let lists = self.resources.values().map(|resource| self.cluster.list(resource, &query));
        let objects = futures::future::try_join_all(lists).await?.into_iter().flatten();
        let is_lease = |object: &Object| {
            object.kind().kind == "Lease" && object.key().namespace() == Some("kube-system")
        };
        let objects = objects.filter(|object| !is_lease(object));
        Ok(objects.map(|object| ((object.kind(), object.key().clone()), object)).collect())
    }

    /// Makes the case's objects, its children as the plugin's own. Gives the statuses to keep up.
    pub fn set(&self, scene: &Scene) -> Result<Vec<Played>> {
        let subject = &scene.subject.object;
        let is_child = |object: &Object| ownership::is_child(&scene.config, subject, object);
        let mut objects: Vec<_> = scene.world.objects().collect();
        objects.sort_by_key(|object| (!object.kind().is_core("Namespace"), object.uid() != subject.uid()));
        for name in objects.iter().filter_map(|object| object.key().namespace()) {
            let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
            let id = (namespace_kind(), Key::new(None, name));
            self.send("PATCH", &id, "?fieldManager=stage", APPLY, &namespace)?;
        }

        let (mut uids, mut played) = (HashMap::new(), Vec::new());
        for object in objects {
            let (id, mut value) = ((object.kind(), object.key().clone()), unstamped(object.value()?));
            respell(&mut value, &|text| uids.get(text).cloned());
            let apart = value.as_object_mut().filter(|_| self.resource(&id.0).is_ok_and(|it| it.has_status));
            let status = apart.and_then(|members| members.remove("status")).filter(Value::is_object);
            let manager = if is_child(object) { &scene.config.manager } else { "kubectl" };
            let stored =
                self.send("PATCH", &id, &format!("?force=true&fieldManager={manager}"), APPLY, &value)?;
            let uid = stored["metadata"]["uid"].as_str().context("an object came back with no uid")?;
            uids.insert(object.uid().to_owned(), uid.to_owned());

            if let Some(status) = status {
                let lag = status["observedGeneration"].as_i64().map(|seen| object.generation().max(1) - seen);
                let status = Played { status: completed(&id.0, status), lag, id: id.clone() };
                // The reconciled object's status is the plugin's, from an earlier reconcile.
                let manager = if object.uid() == subject.uid() { &scene.config.manager } else { "stage" };
                self.play(&status, stored["metadata"]["generation"].as_i64().unwrap_or(0), manager)?;
                played.extend(is_child(object).then_some(status));
            }
            if object.is_deleting()
                || (object.uid() == subject.uid() && scene.subject.state == State::Deleting)
            {
                self.send("DELETE", &id, "", JSON, &json!({}))?;
            }
        }
        Ok(played)
    }

    /// Gives an object, which is at `generation`, its status.
    pub fn play(&self, Played { id, status, lag }: &Played, generation: i64, manager: &str) -> Result<()> {
        let mut body = json!({"apiVersion": id.0.api_version, "kind": id.0.kind, "status": status});
        if let Some(lag) = lag {
            body["status"]["observedGeneration"] = (generation - lag).max(0).into();
        }
        self.send("PATCH", id, &format!("/status?force=true&fieldManager={manager}"), APPLY, &body).map(drop)
    }

    /// Sends a JSON patch, as a person would.
    pub fn alter(&self, id: &Id, patch: &Value) -> Result<()> {
        self.send("PATCH", id, "?fieldManager=kubectl-edit", "application/json-patch+json", patch).map(drop)
    }

    /// Deletes an object at once, whatever would hold it.
    pub async fn remove(&self, id: &Id) -> Result<()> {
        self.send(
            "DELETE",
            id,
            "",
            JSON,
            &json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"}),
        )?;
        let Some(held) = self.cluster.get(self.resource(&id.0)?, &id.1).await? else { return Ok(()) };
        if held.finalizers().next().is_some() {
            self.send("PATCH", id, "", MERGE, &json!({"metadata": {"finalizers": null}}))?;
        }
        if id.0.is_core("Namespace") {
            let emptied = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": id.1.name}});
            self.send("PUT", id, "/finalize", JSON, &emptied)?;
        }
        Ok(())
    }

    /// Leaves the control plane as the case found it.
    pub async fn clear(&self) -> Result<()> {
        let mut objects: Vec<_> = self.picture().await?.into_iter().collect();
        objects.sort_by_key(|((kind, _), _)| kind.is_core("Namespace"));
        for (id, object) in &objects {
            match self.empty.get(id) {
                None => self.remove(id).await?,
                Some(old) if old.resource_version() != object.resource_version() => {
                    self.send("PUT", id, "", JSON, &unstamped(old.value()?))?;
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}
