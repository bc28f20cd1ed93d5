//! Judges from an object's status whether it is ready. An error says what it waits for.

use tholepin_sdk::Value;

use crate::identity::{CRD, Identity, NAMESPACE};

pub fn check(object: &Value) -> Result<(), String> {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return Err("it is terminating".into());
    }
    let (spec, status) = (&object["spec"], &object["status"]);
    let identity = Identity::of(object);
    let kind = identity.group_and_kind();
    // A workload's counts are all zero until its controller has seen it, so it must name a generation.
    let is_workload = matches!(
        kind,
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("", "ReplicationController")
    );
    let generation = object["metadata"]["generation"].as_i64();
    if is_stale(status, generation) || (is_workload && status["observedGeneration"].is_null()) {
        return Err("its controller has not seen the latest spec".into());
    }

    let wanted = spec["replicas"].as_i64().unwrap_or(1);
    let rolls = spec["updateStrategy"]["type"] != "OnDelete";
    match kind {
        ("apps", "Deployment") => {
            forbid(status, "Progressing", "False")?;
            pods(status, "updatedReplicas", wanted, "updated")?;
            no_surplus(status, wanted)?;
            pods(status, "availableReplicas", wanted, "available")?;
            forbid(status, "Available", "False")
        }
        ("apps", "StatefulSet") => {
            let partition = spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
            pods(status, "updatedReplicas", if rolls { wanted - partition } else { 0 }, "updated")?;
            no_surplus(status, wanted)?;
            pods(status, "readyReplicas", wanted, "ready")
        }
        ("apps", "DaemonSet") => {
            let wanted = status["desiredNumberScheduled"].as_i64().unwrap_or(0);
            pods(status, "updatedNumberScheduled", if rolls { wanted } else { 0 }, "updated")?;
            pods(status, "numberAvailable", wanted, "available")
        }
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            no_surplus(status, wanted)?;
            pods(status, "availableReplicas", wanted, "available")
        }
        ("batch", "Job") => forbid(status, "Failed", "True").and(require(status, "Complete")),
        ("", "Pod") if status["phase"] == "Succeeded" => Ok(()),
        ("", "Pod") => phase(status, "Running").and(require(status, "Ready")),
        ("", "PersistentVolumeClaim") => phase(status, "Bound"),
        NAMESPACE => phase(status, "Active"),
        CRD => forbid(status, "NamesAccepted", "False").and(require(status, "Established")),
        ("apiregistration.k8s.io", "APIService") => require(status, "Available"),
        _ => usual_conditions(status, generation),
    }
}

/// Whether a status has `Ready=True` for this generation.
pub fn has_current_ready(status: Option<&Value>, generation: Option<i64>) -> bool {
    let ready = status.and_then(|status| condition(status, "Ready"));
    ready.is_some_and(|ready| ready["status"] == "True" && !is_stale(ready, generation))
}

fn usual_conditions(status: &Value, generation: Option<i64>) -> Result<(), String> {
    forbid(status, "Stalled", "True")?;
    forbid(status, "Reconciling", "True")?;
    let types = ["Ready", "Available", "Established", "Complete"];
    match types.into_iter().find_map(|name| Some((name, condition(status, name)?))) {
        Some((name, found)) if is_stale(found, generation) => Err(format!("{name} is about an earlier spec")),
        Some((name, _)) => require(status, name),
        None => Ok(()),
    }
}

/// Whether a status or a condition says that it is about an earlier generation.
fn is_stale(report: &Value, generation: Option<i64>) -> bool {
    report["observedGeneration"].as_i64().is_some_and(|observed| Some(observed) < generation)
}

fn pods(status: &Value, field: &str, wanted: i64, state: &str) -> Result<(), String> {
    match status[field].as_i64().unwrap_or(0) {
        count if count < wanted => Err(format!("{count} of {wanted} pods are {state}")),
        _ => Ok(()),
    }
}

fn no_surplus(status: &Value, wanted: i64) -> Result<(), String> {
    match status["replicas"].as_i64() {
        Some(count) if count > wanted => Err(format!("it has {count} pods, and wants {wanted}")),
        _ => Ok(()),
    }
}

fn phase(status: &Value, wanted: &str) -> Result<(), String> {
    match status["phase"].as_str().unwrap_or("Unknown") {
        found if found == wanted => Ok(()),
        found => Err(format!("its phase is {found}")),
    }
}

fn require(status: &Value, name: &str) -> Result<(), String> {
    match condition(status, name) {
        Some(found) if found["status"] == "True" => Ok(()),
        Some(found) => Err(explain(name, found)),
        None => Err(format!("it is not {name} yet")),
    }
}

fn forbid(status: &Value, name: &str, value: &str) -> Result<(), String> {
    match condition(status, name) {
        Some(found) if found["status"] == value => Err(explain(name, found)),
        _ => Ok(()),
    }
}

fn condition<'a>(status: &'a Value, name: &str) -> Option<&'a Value> {
    status["conditions"].as_array()?.iter().find(|condition| condition["type"] == name)
}

fn explain(name: &str, condition: &Value) -> String {
    let value = condition["status"].as_str().unwrap_or("Unknown");
    match ["message", "reason"]
        .into_iter()
        .filter_map(|field| condition[field].as_str())
        .find(|it| !it.is_empty())
    {
        Some(cause) => format!("{name} is {value}: {cause}"),
        None => format!("{name} is {value}"),
    }
}

#[cfg(test)]
mod tests;
