//! Stands in for a scheduler, a kubelet and a storage provisioner. No container runs.

use anyhow::Result;
use serde_json::{Value, json};
use tholepin_devkit::control_plane::Api;

const NODE: &str = "simulated";

/// Makes the one Node, and a default StorageClass.
pub(super) fn install(api: &Api) -> Result<()> {
    let path = format!("/api/v1/nodes/{NODE}");
    let labels = json!({"kubernetes.io/hostname": NODE, "kubernetes.io/os": "linux"});
    api.apply(
        &path,
        &json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE, "labels": labels}}),
    )?;
    // Admission has tainted it as not ready.
    api.patch(&path, &json!({"spec": {"taints": null}}))?;
    let status = json!({
        "conditions": [{"type": "Ready", "status": "True"}],
        "addresses": [{"type": "Hostname", "address": NODE}],
    });
    api.patch(&format!("{path}/status"), &json!({"status": status}))?;
    let class = json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "provisioner": "tholepin.dev/simulated",
        "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    });
    api.apply("/apis/storage.k8s.io/v1/storageclasses/standard", &class).map(drop)
}

/// Moves each pod, claim and volume one step on. A write that is refused is made again by the next step.
pub(super) fn step(api: &Api) -> Result<()> {
    type Advance = fn(&Api, &str, &Value) -> Result<()>;
    for (plural, advance) in
        [("pods", pod as Advance), ("persistentvolumeclaims", claim), ("persistentvolumes", volume)]
    {
        let list = api.get(&format!("/api/v1/{plural}?resourceVersion=0"))?.unwrap_or_default();
        for object in list["items"].as_array().into_iter().flatten() {
            let [namespace, name] = ["namespace", "name"].map(|field| object["metadata"][field].as_str());
            let scope = namespace.map(|namespace| format!("namespaces/{namespace}/")).unwrap_or_default();
            let _ = advance(api, &format!("/api/v1/{scope}{plural}/{}", name.unwrap_or_default()), object);
        }
    }
    Ok(())
}

fn send(api: &Api, method: &str, path: &str, body: Value) -> Result<()> {
    api.send(method, path, "application/json", body.to_string()).map(drop)
}

fn delete(api: &Api, path: &str, object: &Value) -> Result<()> {
    send(
        api,
        "DELETE",
        path,
        json!({"gracePeriodSeconds": 0, "preconditions": {"uid": object["metadata"]["uid"]}}),
    )
}

fn pod(api: &Api, path: &str, pod: &Value) -> Result<()> {
    let (metadata, spec, phase) = (&pod["metadata"], &pod["spec"], &pod["status"]["phase"]);
    let is_deleting = metadata["deletionTimestamp"].is_string();
    let report = |status: Value| {
        let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status});
        let strategic = "application/strategic-merge-patch+json";
        api.send("PATCH", &format!("{path}/status"), strategic, patch.to_string()).map(drop)
    };
    match spec["nodeName"].as_str() {
        None if !is_deleting
            && spec["schedulerName"] == "default-scheduler"
            && spec["schedulingGates"][0].is_null() =>
        {
            let named = json!({"name": metadata["name"], "uid": metadata["uid"]});
            let binding =
                json!({"apiVersion": "v1", "kind": "Binding", "metadata": named, "target": {"name": NODE}});
            send(api, "POST", &format!("{path}/binding"), binding)
        }
        Some(NODE) if is_deleting && metadata["deletionGracePeriodSeconds"] != 0 => delete(api, path, pod),
        Some(NODE) if !is_deleting && phase == "Pending" => report(started(pod)),
        _ => Ok(()),
    }
}

/// The status of a pod that runs for ever, or else has succeeded.
fn started(pod: &Value) -> Value {
    let (runs, now) = (pod["spec"]["restartPolicy"] == "Always", format!("{:.0}", jiff::Timestamp::now()));
    let state = match runs {
        true => json!({"running": {"startedAt": now}}),
        false => {
            json!({"terminated": {"exitCode": 0, "reason": "Completed", "startedAt": now, "finishedAt": now}})
        }
    };
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten().map(|container| {
        json!({
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": runs, "started": runs, "restartCount": 0, "state": state,
        })
    });
    let conditions = [("Initialized", true), ("ContainersReady", runs), ("Ready", runs)].map(|(name, holds)| {
        json!({"type": name, "status": if holds { "True" } else { "False" }, "lastTransitionTime": now})
    });
    let [a, b, c]: [u8; 3] = rand::random();
    json!({
        "phase": if runs { "Running" } else { "Succeeded" }, "startTime": now, "podIP": format!("10.{}.{b}.{c}", a | 128),
        "conditions": conditions, "containerStatuses": containers.collect::<Value>(),
    })
}

fn claim(api: &Api, _: &str, claim: &Value) -> Result<()> {
    let (metadata, spec) = (&claim["metadata"], &claim["spec"]);
    let asks_for_a_class = spec["storageClassName"].as_str().is_some_and(|name| !name.is_empty());
    if !asks_for_a_class || spec["volumeName"].is_string() || metadata["deletionTimestamp"].is_string() {
        return Ok(());
    }
    let name = format!("pvc-{}", metadata["uid"].as_str().unwrap_or_default());
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume",
        "metadata": {"name": name, "annotations": {"pv.kubernetes.io/provisioned-by": "tholepin.dev/simulated"}},
        "spec": {
            "capacity": spec["resources"]["requests"], "accessModes": spec["accessModes"], "volumeMode": spec["volumeMode"],
            "storageClassName": spec["storageClassName"], "persistentVolumeReclaimPolicy": "Delete",
            "claimRef": {"namespace": metadata["namespace"], "name": metadata["name"], "uid": metadata["uid"]},
            "csi": {"driver": "simulated.tholepin.dev", "volumeHandle": name},
        },
    });
    send(api, "POST", "/api/v1/persistentvolumes", volume)
}

fn volume(api: &Api, path: &str, volume: &Value) -> Result<()> {
    let is_ours = volume["spec"]["csi"]["driver"] == "simulated.tholepin.dev";
    let is_done = volume["status"]["phase"] == "Released"
        && volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete";
    if is_ours && is_done { delete(api, path, volume) } else { Ok(()) }
}
