use tholepin_sdk::testing::{FakeSnapshot, manifest};

use super::*;

fn app(spec: Value) -> Value {
    json!({
        "apiVersion": "examples.tholepin.dev/v1alpha1",
        "kind": "AppService",
        "metadata": {"name": "shop", "namespace": "default", "uid": "1234"},
        "spec": spec,
    })
}

fn wanted(snapshot: FakeSnapshot) -> Value {
    snapshot.run(describe).unwrap().wanted_children(DEPLOYMENT).remove(0)
}

/// The Deployment for this spec, at generation 2, as the cluster reports it.
fn running(spec: &Value, observed_generation: i64, available: i32) -> Value {
    let mut deployment = wanted(FakeSnapshot::new(app(spec.clone())));
    deployment["metadata"]["generation"] = json!(2);
    deployment["status"] = json!({"observedGeneration": observed_generation, "availableReplicas": available});
    deployment
}

fn ready(spec: &Value, deployment: Value) -> bool {
    let plan = FakeSnapshot::new(app(spec.clone())).child(deployment).run(describe).unwrap();
    plan.wanted_condition("Ready").unwrap()["status"] == "True"
}

#[test]
fn deployment_has_the_name_replicas_and_image() {
    let app = app(json!({"deploymentName": "web", "replicas": 3, "image": "httpd"}));
    let deployment = wanted(FakeSnapshot::new(app).config(json!({"namePrefix": "v2-"})));
    assert_eq!(deployment["metadata"]["name"], "v2-web");
    assert_eq!(deployment["spec"]["replicas"], 3);
    assert_eq!(deployment["spec"]["template"]["spec"]["containers"][0]["image"], "httpd");
}

#[test]
fn unset_replicas_are_left_to_an_autoscaler() {
    let spec = json!({"deploymentName": "web"});
    assert_eq!(wanted(FakeSnapshot::new(app(spec.clone())))["spec"].get("replicas"), None);

    let mut scaled = running(&spec, 2, 4);
    scaled["spec"]["replicas"] = json!(5);
    assert!(!ready(&spec, scaled));
}

#[test]
fn missing_deployment_is_not_ready_even_with_no_replicas_wanted() {
    let plan = FakeSnapshot::new(app(json!({"deploymentName": "web", "replicas": 0}))).run(describe).unwrap();
    assert_eq!(plan.wanted_status(), Some(json!({"availableReplicas": 0})));
    assert_eq!(plan.wanted_condition("Ready").unwrap()["status"], "False");
}

#[test]
fn ready_needs_the_current_generation_and_enough_replicas() {
    let spec = json!({"deploymentName": "web", "replicas": 2});
    assert!(ready(&spec, running(&spec, 2, 2)));
    assert!(!ready(&spec, running(&spec, 2, 1)));
    assert!(!ready(&spec, running(&spec, 1, 2)));
}

#[test]
fn new_image_is_not_ready_on_the_old_deployments_word() {
    let old = running(&json!({"deploymentName": "web", "image": "old"}), 2, 1);
    assert!(!ready(&json!({"deploymentName": "web", "image": "new"}), old));
}

#[test]
fn no_name_is_a_permanent_failure() {
    for spec in [json!({}), json!({"deploymentName": ""}), Value::Null] {
        let failure = FakeSnapshot::new(app(spec)).run(describe).unwrap_err();
        assert_eq!(failure, Failure::permanent("spec.deploymentName is empty").reason("InvalidSpec"));
    }
}

#[test]
fn group_moves_the_crd_and_the_controller() {
    let manifest = manifest(describe, json!({"group": "apps.example.org"})).unwrap();
    assert_eq!(manifest["crds"][0]["group"], "apps.example.org");
    assert_eq!(manifest["controllers"][0]["for"]["apiVersion"], "apps.example.org/v1alpha1");
}
