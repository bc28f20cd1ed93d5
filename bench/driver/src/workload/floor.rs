//! The floor: a client with no watch, cache or queue, which sends just the writes that are needed.

use anyhow::Result;
use serde::Deserialize;
use serde_json::json;

use super::{DEPLOYMENTS, collection, on_workers};
use crate::{cluster::Client, sides::controller_name};

pub const NAME: &str = "floor";

#[derive(Deserialize)]
struct List {
    items: Vec<AppService>,
}

#[derive(Deserialize)]
struct AppService {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize)]
struct Metadata {
    name: String,
    uid: String,
    generation: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    deployment_name: String,
    replicas: i64,
    image: String,
}

/// One list, then two writes for each object.
pub fn converge(client: &Client, group: &str) -> Result<()> {
    let list: List = serde_json::from_str(&client.get(&collection(group))?)?;
    on_workers(&list.items, |app| write(client, group, app))
}

/// The two writes for an AppService, given as the JSON that the server answered an edit with.
pub fn follow_edit(client: &Client, group: &str, edited: &str) -> Result<()> {
    write(client, group, &serde_json::from_str(edited)?)
}

fn write(client: &Client, group: &str, AppService { metadata, spec }: &AppService) -> Result<()> {
    let (api_version, manager) =
        (format!("{group}/v1alpha1"), format!("tholepin/{}", controller_name(group)));
    let labels = json!({"examples.tholepin.dev/app-service": metadata.uid});
    let owner = json!({
        "apiVersion": api_version, "kind": "AppService", "name": metadata.name, "uid": metadata.uid,
        "controller": true, "blockOwnerDeletion": true,
    });
    let deployment = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": spec.deployment_name, "labels": labels, "ownerReferences": [owner]},
        "spec": {
            "replicas": spec.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": spec.image}]}},
        },
    });
    client.apply(&format!("{DEPLOYMENTS}/{}", spec.deployment_name), &manager, &deployment)?;

    // No pod ever runs, so Ready is False from the first write on, and its time never moves.
    let ready = json!({
        "type": "Ready", "status": "False", "reason": "Progressing",
        "message": format!("0 of {} replicas are available", spec.replicas),
        "observedGeneration": metadata.generation, "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let status =
        json!({"availableReplicas": 0, "observedGeneration": metadata.generation, "conditions": [ready]});
    let body = json!({"apiVersion": api_version, "kind": "AppService", "status": status});
    client.apply(&format!("{}/{}/status", collection(group), metadata.name), &manager, &body)
}
