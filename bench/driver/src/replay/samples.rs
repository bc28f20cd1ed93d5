//! AppServices and their Deployments, as a real server would hold them.

use anyhow::Result;
use serde_json::{Value, json};

use super::apply;
use super::fields::{self, Operation};

/// The CRD of `plugins/app-service`.
pub fn definition() -> Result<Value> {
    Ok(serde_saphyr::from_str(include_str!("../../../../plugins/app-service/crd.yaml"))?)
}

/// The AppService of this number in `group`, as its user applied it.
pub fn app_service(group: &str, number: usize) -> Value {
    // The Deployments of every group share the namespaces.
    let name = format!("{}-{number}", group.split('.').next().unwrap_or_default());
    let body = json!({
        "apiVersion": format!("{group}/v1alpha1"), "kind": "AppService",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"deploymentName": name, "replicas": 2, "image": "nginx:1.27"},
    });
    let identity = name.bytes().fold(0, |sum: u64, byte| sum.wrapping_mul(131).wrapping_add(byte.into()));
    apply::object(None, body, "kubectl", identity).expect("a body without a uid has no conflict")
}

/// The body with which the AppService controller applies the Deployment of `app`.
pub fn wanted_deployment(app: &Value) -> Value {
    let (metadata, spec) = (&app["metadata"], &app["spec"]);
    let labels = json!({"examples.tholepin.dev/app-service": metadata["uid"]});
    let owner = json!({
        "apiVersion": app["apiVersion"], "kind": app["kind"], "name": metadata["name"], "uid": metadata["uid"],
        "controller": true, "blockOwnerDeletion": true,
    });
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": spec["image"]}]}});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": spec["deploymentName"], "namespace": metadata["namespace"], "labels": labels, "ownerReferences": [owner]},
        "spec": {"replicas": spec["replicas"], "selector": {"matchLabels": labels}, "template": pod},
    })
}

/// The Deployment that `manager` made for `app`, with all of its replicas available.
pub fn available_deployment(app: &Value, manager: &str) -> Value {
    let mut deployment =
        apply::object(None, wanted_deployment(app), manager, 0).expect("it has no uid either");
    let count = &app["spec"]["replicas"];
    deployment["status"] = json!({"observedGeneration": 1, "replicas": count, "updatedReplicas": count, "readyReplicas": count, "availableReplicas": count});
    deployment
}

/// Sets a field of a Deployment's status that no controller here reads, as its own controller would.
pub(super) fn report(deployment: &mut Value, stamp: u64) {
    deployment["status"]["collisionCount"] = stamp.into();
}

/// Sets an annotation that no controller here reads.
pub(super) fn annotate(object: &mut Value, stamp: u64) {
    const NAME: &str = "bench.tholepin.dev/seen";
    let change = json!({"metadata": {"annotations": {NAME: ""}}});
    let entry = fields::entry(
        "observer",
        Operation::Update,
        object["apiVersion"].as_str().unwrap_or_default(),
        &change,
    );
    object["metadata"]["annotations"][NAME] = stamp.to_string().into();
    fields::record(object, entry);
}
