use tholepin_sdk::json;

use super::*;

/// What an object of the second generation waits for, or `ready`.
fn verdict(kind: &str, spec: Value, status: Value) -> String {
    let (api_version, kind) = kind.split_once(' ').unwrap();
    let object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status});
    check(&object).err().unwrap_or("ready".into())
}

fn with(name: &str, value: &str) -> Value {
    json!({"conditions": [{"type": name, "status": value}]})
}

#[test]
fn deployment_is_ready_once_its_rollout_is_over() {
    let deployment = |observed: Option<i64>, [all, updated, available]: [i64; 3]| {
        let status = json!({"observedGeneration": observed, "replicas": all, "updatedReplicas": updated, "availableReplicas": available});
        verdict("apps/v1 Deployment", json!({"replicas": 2}), status)
    };

    assert_eq!(deployment(None, [0, 0, 0]), "its controller has not seen the latest spec");
    assert_eq!(deployment(Some(1), [2, 2, 2]), "its controller has not seen the latest spec");
    assert_eq!(deployment(Some(2), [3, 1, 2]), "1 of 2 pods are updated");
    assert_eq!(deployment(Some(2), [3, 2, 2]), "it has 3 pods, and wants 2");
    assert_eq!(deployment(Some(2), [2, 2, 1]), "1 of 2 pods are available");
    assert_eq!(deployment(Some(2), [2, 2, 2]), "ready");
    assert_eq!(
        verdict("apps/v1 Deployment", json!({"replicas": 0}), json!({"observedGeneration": 2})),
        "ready"
    );
}

#[test]
fn pods_that_the_update_strategy_leaves_alone_need_no_update() {
    let status = json!({
        "observedGeneration": 2, "replicas": 3, "readyReplicas": 3, "updatedReplicas": 1,
        "desiredNumberScheduled": 3, "numberAvailable": 3, "updatedNumberScheduled": 1,
    });
    let workload =
        |kind, strategy| verdict(kind, json!({"replicas": 3, "updateStrategy": strategy}), status.clone());

    for kind in ["apps/v1 StatefulSet", "apps/v1 DaemonSet"] {
        assert_eq!(workload(kind, json!({})), "1 of 3 pods are updated");
        assert_eq!(workload(kind, json!({"type": "OnDelete"})), "ready");
    }
    assert_eq!(workload("apps/v1 StatefulSet", json!({"rollingUpdate": {"partition": 2}})), "ready");
}

#[test]
fn built_in_kinds_wait_for_their_phase_or_condition() {
    let crd = "apiextensions.k8s.io/v1 CustomResourceDefinition";
    for (kind, status, expected) in [
        ("v1 Pod", json!({"phase": "Pending"}), "its phase is Pending"),
        ("v1 Pod", json!({"phase": "Running"}), "it is not Ready yet"),
        ("v1 Pod", json!({"phase": "Running", "conditions": with("Ready", "True")["conditions"]}), "ready"),
        (
            "v1 Pod",
            json!({"phase": "Succeeded", "conditions": with("Ready", "False")["conditions"]}),
            "ready",
        ),
        ("v1 PersistentVolumeClaim", json!({"phase": "Pending"}), "its phase is Pending"),
        ("v1 PersistentVolumeClaim", json!({"phase": "Bound"}), "ready"),
        ("v1 Namespace", json!({"phase": "Active"}), "ready"),
        ("apps/v1 ReplicaSet", json!({"observedGeneration": 2}), "0 of 1 pods are available"),
        ("batch/v1 Job", json!({}), "it is not Complete yet"),
        ("batch/v1 Job", with("Failed", "True"), "Failed is True"),
        ("batch/v1 Job", with("Complete", "True"), "ready"),
        (crd, json!({"conditions": null}), "it is not Established yet"),
        (crd, with("Established", "True"), "ready"),
    ] {
        assert_eq!(verdict(kind, json!({}), status.clone()), expected, "{kind} {status}");
    }
}

#[test]
fn other_kinds_are_ready_unless_their_status_says_otherwise() {
    let ready = |fields: Value| json!({"conditions": [{"type": "Available", "status": "True"}, fields]});
    for (status, expected) in [
        (Value::Null, "ready"),
        (json!("text"), "ready"),
        (json!({"phase": "Pending", "conditions": 1}), "ready"),
        (json!({"observedGeneration": 1}), "its controller has not seen the latest spec"),
        (with("Available", "Unknown"), "Available is Unknown"),
        (with("Stalled", "True"), "Stalled is True"),
        (ready(json!({"type": "Ready", "status": "False", "message": "no disk"})), "Ready is False: no disk"),
        (
            ready(json!({"type": "Ready", "status": "True", "observedGeneration": 1})),
            "Ready is about an earlier spec",
        ),
        (ready(json!({"type": "Ready", "status": "True", "observedGeneration": 2})), "ready"),
    ] {
        assert_eq!(verdict("example.com/v1 Deployment", json!({}), status.clone()), expected, "{status}");
    }
}

#[test]
fn terminating_object_is_not_ready() {
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    assert_eq!(check(&object), Err("it is terminating".into()));
}
