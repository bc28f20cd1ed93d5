use tholepin_sdk::testing::FakeSnapshot;

use super::*;

fn set(resources: Value, status: Value) -> FakeSnapshot {
    FakeSnapshot::new(json!({
        "apiVersion": "examples.tholepin.dev/v1alpha1",
        "kind": "ResourceSet",
        "metadata": {"namespace": "home", "name": "set", "generation": 2},
        "spec": {"resources": resources},
        "status": status,
    }))
}

fn config_map(metadata: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}

fn column(plan: &Plan, field: &str) -> Value {
    plan.wanted_status().unwrap()["resources"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].clone())
        .collect()
}

#[test]
fn malformed_entry_shows_its_fault_and_stops_only_the_prune() {
    let good = config_map(json!({"name": "good"}));
    let of_kind = |api_version: &str, kind: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "set"}});
    let mut secret = of_kind("v1", "Secret");
    secret["stringData"] = json!({"pin": 1234});

    for (entry, fault) in [
        (json!("text"), "apiVersion is missing"),
        (json!({"apiVersion": "v1", "metadata": {"name": "a"}}), "kind is missing"),
        (of_kind("a/b/c", "Thing"), r#"apiVersion cannot be "a/b/c""#),
        (of_kind("v1", "*"), r#"kind cannot be "*""#),
        (config_map(json!(1)), "metadata.name is missing"),
        (config_map(json!({"name": 1})), "metadata.name must be a string"),
        (config_map(json!({"name": "a/b"})), r#"metadata.name cannot be "a/b""#),
        (config_map(json!({"name": "a", "namespace": "A"})), r#"metadata.namespace cannot be "A""#),
        (
            config_map(json!({"name": "a", "labels": {"n": 1}})),
            "metadata.labels[n] must be a string: put it in quotes",
        ),
        (
            config_map(json!({"name": "a", "annotations": []})),
            "metadata.annotations must map names to strings",
        ),
        (config_map(json!({"name": "a", "finalizers": "x"})), "metadata.finalizers must be a list"),
        (secret, "stringData[pin] must be a string: put it in quotes"),
        (
            config_map(json!({"name": "good", "namespace": "home"})),
            "it is listed twice: remove it or spec.resources[0]",
        ),
        (of_kind("coordination.k8s.io/v1", "Lease"), "a ResourceSet cannot hold Events or Leases"),
        (of_kind("examples.tholepin.dev/v1alpha1", "ResourceSet"), "a ResourceSet cannot list itself"),
    ] {
        let plan = set(json!([good, entry]), Value::Null).child(&good).run(describe).unwrap();

        let writes: Vec<_> =
            plan.actions().into_iter().take_while(|action| action["status"].is_null()).collect();
        assert_eq!(writes, [json!({"child": good, "options": {"onError": "continue"}})], "{entry}");
        assert_eq!(column(&plan, "message"), json!(["it is ready", format!("spec.resources[1]: {fault}")]));
        assert_eq!(plan.wanted_condition("Ready").unwrap()["reason"], "InvalidResource");
    }
}

#[test]
fn namesakes_in_two_namespaces_are_told_apart() {
    let [here, away] = [json!({"name": "a"}), json!({"name": "a", "namespace": "away"})].map(config_map);
    let refusal = json!({"action": "child", "apiVersion": "v1", "kind": "ConfigMap", "namespace": "away", "name": "a", "message": "quota"});
    let fake =
        set(json!([here, away]), Value::Null).child(config_map(json!({"name": "a", "namespace": "home"})));

    let plan = fake.failed_write(refusal).run(describe).unwrap();

    assert_eq!(column(&plan, "namespace"), json!(["home", "away"]));
    assert_eq!(column(&plan, "message"), json!(["it is ready", "quota"]));
}

#[test]
fn new_generation_is_not_ready_on_the_strength_of_the_old_objects() {
    let ready_after = |observed: i64| {
        let status =
            json!({"conditions": [{"type": "Ready", "status": "True", "observedGeneration": observed}]});
        let fake = set(json!([config_map(json!({"name": "a", "labels": {"new": "yes"}}))]), status);
        column(&fake.child(config_map(json!({"name": "a"}))).run(describe).unwrap(), "ready")
    };

    assert_eq!(ready_after(1), json!([false]));
    assert_eq!(ready_after(2), json!([true]));
}
