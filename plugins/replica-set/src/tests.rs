use tholepin_sdk::testing::FakeSnapshot;

use super::*;

fn pod_set(replicas: usize, pods: impl IntoIterator<Item = Value>) -> FakeSnapshot {
    let template =
        json!({"metadata": {"name": "ignored", "labels": {"app": "web"}}, "spec": {"containers": []}});
    let set = PodSet::kind();
    let spec = json!({"replicas": replicas, "template": template});
    let object = json!({"apiVersion": set.api_version(), "kind": set.name(), "metadata": {"name": "web"}, "spec": spec});
    pods.into_iter().fold(FakeSnapshot::new(object), FakeSnapshot::child)
}

fn pod(name: &str, phase: &str, ready: &str, year: u32) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "creationTimestamp": format!("{year}-01-01T00:00:00Z")},
        "status": {"phase": phase, "conditions": [{"type": "Ready", "status": ready}]},
    })
}

fn deleted(plan: &Plan) -> Vec<String> {
    plan.actions().iter().filter_map(|action| action["delete"]["name"].as_str().map(String::from)).collect()
}

#[test]
fn unready_pods_go_first_and_then_the_newest() {
    let pods = [
        pod("pending", "Pending", "False", 2020),
        pod("new", "Running", "True", 2025),
        pod("old", "Running", "True", 2024),
        pod("unready", "Running", "False", 2021),
    ];
    assert_eq!(deleted(&pod_set(1, pods).run(describe).unwrap()), ["pending", "unready", "new"]);
}

#[test]
fn terminating_failed_and_succeeded_pods_are_replaced() {
    let mut terminating = pod("terminating", "Running", "True", 2020);
    terminating["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    let pods = [terminating, pod("done", "Succeeded", "False", 2020), pod("failed", "Failed", "False", 2020)];

    let plan = pod_set(3, pods).run(describe).unwrap();

    assert_eq!(deleted(&plan), ["done", "failed"]);
    assert_eq!(plan.wanted_children(POD.read_as::<Value>()).len(), 3);
    assert_eq!(plan.wanted_status(), Some(json!({"replicas": 0, "readyReplicas": 0})));
}

#[test]
fn huge_set_grows_in_bursts() {
    assert_eq!(
        pod_set(1_000_000, []).run(describe).unwrap().wanted_children(POD.read_as::<Value>()).len(),
        BURST
    );
}

#[test]
fn counts_are_reported_while_pods_are_refused() {
    let snapshot = pod_set(3, [pod("a", "Running", "True", 2020)]).last_failure(json!({"code": 403}));
    let plan = snapshot.run(describe).unwrap();
    assert_eq!(plan.wanted_status(), Some(json!({"replicas": 1, "readyReplicas": 1})));
    assert!(plan.wanted_children(POD.read_as::<Value>()).is_empty());
    assert_eq!(plan.actions().pop(), Some(json!({"requeueAfter": 0})));
}
