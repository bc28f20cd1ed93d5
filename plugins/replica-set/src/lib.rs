//! Keeps exactly `spec.replicas` pods for each PodSet.
//!
//! It counts its children and makes up the difference. That is safe because a reconcile always sees
//! the writes of the one before it.

use std::cmp::Reverse;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tholepin_sdk::prelude::*;

/// The most pods that one plan makes or deletes. Each of them brings the next reconcile.
const BURST: usize = 500;

const POD: Kind<Pod> = Kind::from_static("v1", "Pod");

#[derive(Deserialize)]
struct Spec {
    replicas: usize,
    template: Value,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    replicas: Option<usize>,
    ready_replicas: Option<usize>,
}

#[derive(Deserialize)]
struct Pod {
    metadata: Metadata,
    #[serde(default)]
    status: Value,
}

impl Pod {
    fn has_ended(&self) -> bool {
        self.status["phase"] == "Failed" || self.status["phase"] == "Succeeded"
    }

    fn is_ready(&self) -> bool {
        let mut conditions = self.status["conditions"].as_array().into_iter().flatten();
        conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
    }
}

resource!(PodSet, "examples.tholepin.dev/v1alpha1", spec: Spec, status: Status);
plugin!(describe);

fn describe(_: &NoConfig) -> Result<Plugin> {
    let controller = Controller::new(PodSet::kind(), reconcile).owns(POD).failure_condition("Ready");
    Ok(Plugin::new().crd(include_str!("../crd.yaml")).controller(controller))
}

fn reconcile(set: PodSet, snapshot: &Snapshot, plan: &mut Plan) -> Result<()> {
    let Spec { replicas: wanted, template } = set.spec;
    let pods = snapshot.children(POD)?.into_iter().filter(|pod| pod.metadata.deletion_timestamp.is_none());
    let (ended, mut active): (Vec<Pod>, Vec<Pod>) = pods.partition(Pod::has_ended);

    let (count, ready) = (active.len(), active.iter().filter(|pod| pod.is_ready()).count());
    let status = Status { replicas: Some(count), ready_replicas: Some(ready) };
    plan.status(&status);
    let settled = count == wanted && ready == wanted;
    plan.condition("Ready", settled)
        .reason(if settled { "Available" } else { "Progressing" })
        .message(format!("pods: {wanted} wanted, {count} present, {ready} ready"));
    // A refused write, such as a pod over the quota, ends a plan before its status. So new counts go alone.
    if snapshot.last_failure().is_some() && set.status != Some(status) {
        plan.requeue_after(Duration::ZERO);
        return Ok(());
    }

    // Those most worth keeping come first: ready, then running, then old.
    active.sort_by_cached_key(|pod| {
        (Reverse((pod.is_ready(), pod.status["phase"] == "Running")), pod.metadata.creation_timestamp.clone())
    });
    for pod in ended.iter().chain(active.iter().skip(wanted).rev()).take(BURST) {
        plan.delete(POD.named(&pod.metadata.name));
    }
    let metadata =
        json!({"labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"]});
    for _ in (count..wanted).take(BURST) {
        plan.create(
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template["spec"]}),
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests;
