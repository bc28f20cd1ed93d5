//! What a server-side apply leaves, defaults included. It holds for an object whose spec has one
//! writer, which is all that the benchmarks make.

use serde_json::{Value, json};

use super::fields::{self, Operation, TIME};

/// Why a write is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Missing,
    Conflict,
}

/// A uid in the server's form that differs for each `number`.
pub fn uid(number: u64) -> String {
    let mixed = (u128::from(number) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
    let hex = format!("{mixed:032x}");
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

fn fill(target: &mut Value, defaults: Value) {
    let (Value::Object(target), Value::Object(defaults)) = (target, defaults) else { return };
    for (name, default) in defaults {
        target.entry(name).or_insert(default);
    }
}

fn default_deployment(deployment: &mut Value) {
    let strategy =
        json!({"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": "25%", "maxSurge": "25%"}});
    fill(deployment, json!({"status": {}}));
    fill(
        &mut deployment["spec"],
        json!({"replicas": 1, "strategy": strategy, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600}),
    );
    let pod = &mut deployment["spec"]["template"]["spec"];
    let defaults = json!({
        "restartPolicy": "Always", "terminationGracePeriodSeconds": 30, "dnsPolicy": "ClusterFirst",
        "securityContext": {}, "schedulerName": "default-scheduler",
    });
    fill(pod, defaults);
    for container in pod["containers"].as_array_mut().into_iter().flatten() {
        let is_pinned =
            container["image"].as_str().is_some_and(|name| name.contains(':') && !name.ends_with(":latest"));
        let defaults = json!({
            "resources": {}, "terminationMessagePath": "/dev/termination-log", "terminationMessagePolicy": "File",
            "imagePullPolicy": if is_pinned { "IfNotPresent" } else { "Always" },
        });
        fill(container, defaults);
    }
}

fn guard(current: Option<&Value>, body: &Value) -> Result<(), Refusal> {
    let differs = |field: &str| {
        let given = body["metadata"][field].as_str().filter(|given| !given.is_empty());
        given.is_some_and(|given| current.is_none_or(|current| current["metadata"][field] != given))
    };
    if differs("uid") || (current.is_some() && differs("resourceVersion")) {
        Err(Refusal::Conflict)
    } else {
        Ok(())
    }
}

fn entry(manager: &str, body: &Value) -> Value {
    fields::entry(manager, Operation::Apply, body["apiVersion"].as_str().unwrap_or_default(), body)
}

/// The object once `manager` has applied `body` to it. A new one gets the uid of `number`.
pub fn object(
    current: Option<&Value>,
    mut body: Value,
    manager: &str,
    number: u64,
) -> Result<Value, Refusal> {
    guard(current, &body)?;
    body.as_object_mut().and_then(|body| body.remove("status"));
    let entry = entry(manager, &body);
    if body["kind"] == "Deployment" {
        default_deployment(&mut body);
    }
    if let Some(current) = current {
        let generation = current["metadata"]["generation"].as_u64().unwrap_or(1);
        body["metadata"]["generation"] = (generation + u64::from(body["spec"] != current["spec"])).into();
        fill(&mut body["metadata"], current["metadata"].clone());
        if let Some(status) = current.get("status") {
            body["status"] = status.clone();
        }
    } else {
        fill(&mut body["metadata"], json!({"uid": uid(number), "generation": 1, "creationTimestamp": TIME}));
    }
    fields::record(&mut body, entry);
    Ok(body)
}

/// The object once `manager` has applied `body` to its status.
pub fn status(current: Option<&Value>, mut body: Value, manager: &str) -> Result<Value, Refusal> {
    let mut object = current.ok_or(Refusal::Missing)?.clone();
    guard(current, &body)?;
    body.as_object_mut()
        .into_iter()
        .for_each(|body| body.retain(|name, _| name == "apiVersion" || name == "status"));
    fields::record(&mut object, entry(manager, &body));
    object["status"] = body["status"].take();
    Ok(object)
}
