//! Stands in for a kubelet on a control plane that has none: reports each pod as Running and Ready.

use tholepin_sdk::prelude::*;

const SIMULATE: &str = "examples.tholepin.dev/simulate";

plugin!(describe);

fn describe(_: &NoConfig) -> Result<Plugin> {
    Ok(Plugin::new().controller(Controller::new(Kind::new("v1", "Pod"), reconcile)))
}

fn reconcile(pod: Value, _: &Snapshot, plan: &mut Plan) -> Result<()> {
    let has_ended = pod["status"]["phase"] == "Failed" || pod["status"]["phase"] == "Succeeded";
    let has_kubelet = pod["status"]["hostIP"].is_string();
    let is_gated = pod["spec"]["schedulingGates"][0].is_object();
    if has_ended || has_kubelet || is_gated {
        return Ok(());
    }

    // The pod's own time, not the clock's, or every reconcile would write.
    let since = &pod["metadata"]["creationTimestamp"];
    let running = json!({"running": {"startedAt": since}});
    let (phase, ready, state) = match pod["metadata"]["annotations"][SIMULATE].as_str() {
        None | Some("Ready") => ("Running", true, running),
        Some("Unready") => ("Running", false, running),
        Some("Succeeded") => {
            ("Succeeded", false, json!({"terminated": {"exitCode": 0, "reason": "Completed"}}))
        }
        Some("Failed") => ("Failed", false, json!({"terminated": {"exitCode": 1, "reason": "Error"}})),
        Some(other) => {
            let message = format!("{SIMULATE} is {other:?}: write Ready, Unready, Succeeded or Failed");
            return Err(Failure::permanent(message).reason("InvalidAnnotation"));
        }
    };
    let report = |container: &Value| {
        json!({
            "name": container["name"], "image": container["image"], "imageID": "",
            "ready": ready, "restartCount": 0, "state": state, "lastState": {},
        })
    };
    let containers: Vec<Value> =
        pod["spec"]["containers"].as_array().into_iter().flatten().map(report).collect();
    plan.status(json!({"phase": phase, "startTime": since, "containerStatuses": containers}));
    plan.condition("Initialized", true);
    plan.condition("ContainersReady", ready);
    plan.condition("Ready", ready);
    Ok(())
}
