//! The checker can fail: each test does one kind of harm to a real run, and finds it under its clause.

use std::time::Duration;

use super::checker::{self, Clause, Finding};
use super::dice::Dice;
use super::objects::*;
use super::stage::Stage;
use super::workload::{Workload, pod_set};
use crate::controllers::neutron::change;
use crate::harness::*;

#[track_caller]
fn assert_found(findings: &[Finding], expected: &[(Clause, &str)]) {
    let is_found = |(clause, words): &(Clause, &str)| {
        findings.iter().any(|finding| finding.clause == *clause && finding.what.contains(words))
    };
    assert!(findings.len() == expected.len() && expected.iter().all(is_found), "{findings:#?}");
}

/// A run that has converged, and against which the checker has nothing.
fn sound_run() -> (Stage, Workload) {
    let stage = Stage::calm(|host| host);
    let mut workload = Workload::new(&stage);
    workload.populate(&mut Dice::new(1, "proof", 0));
    assert_found(&checker::converge(&stage, &mut workload, patience()), &[]);
    assert_found(&checker::in_hindsight(&stage, &workload), &[]);
    (stage, workload)
}

/// Has a PodSet of three reconciled while the host hears nothing of pods, until `pods` of them exist.
fn with_a_late_watch(stage: &Stage, pods: usize) -> Vec<Finding> {
    let mut workload = Workload::new(stage);
    stage.api_proxy.watches("pods").hold();
    // The first reconcile writes the status, and that brings a second.
    stage.world.create(&pod_set("web", 3));
    stage.world.wait_for_field(POD_SET, "web", "/status/observedGeneration", 1);
    eventually("the pods", || stage.world.names(POD).len() >= pods);
    stage.api_proxy.watches("pods").release();

    assert_found(&checker::converge(stage, &mut workload, patience()), &[]);
    checker::in_hindsight(stage, &workload)
}

#[test]
#[ignore = "long"]
fn host_that_does_not_read_its_own_writes_is_caught_although_it_converges() {
    assert_found(&with_a_late_watch(&Stage::calm(|host| host), 3), &[]);

    // Only a debug build has the switch.
    if cfg!(debug_assertions) {
        let stage = Stage::calm(|host| host.env("THOLEPIN_DEBUG_IGNORE_OWN_WRITES", "1"));
        let findings = with_a_late_watch(&stage, 6);
        assert!(findings.len() >= 3, "{findings:#?}");
        assert!(findings.iter().all(|finding| finding.clause == Clause::MadeTwice), "{findings:#?}");
        assert!(findings[0].what.contains("is pod 4 of 3"), "{findings:#?}");
    }
}

#[test]
#[ignore = "long"]
fn edits_that_the_host_never_hears_of_are_found_unconverged_or_left_behind() {
    let (stage, mut workload) = sound_run();
    let (world, other) = (&stage.world, &stage.namespaces[1]);
    stage.host.settle();
    stage.api_proxy.watches("*").hold();

    world.patch(DEPLOYMENT, "web-0", json!({"spec": {"replicas": 9}}));
    world.patch(POD_SET, "set-0", json!({"spec": {"replicas": 9}}));
    world.patch(NETWORK, "net-0", json!({"spec": {"cidr": "10.99.0.0/24"}}));
    other.patch(SECRET, "secret-0", json!({"data": {"key": "MA=="}}));
    world.patch(POD, "pod-0", json!({"metadata": {"labels": {ON_NETWORK: "net-1"}}}));
    world.create(&POD.object("new", json!({"spec": pod_spec()})));
    let unconverged =
        ["app-0", "set-0", "net-0", "secret-0", "pod-0: the number of its ports", "new", "pod-watcher"];
    let findings = checker::converge(&stage, &mut workload, Duration::ZERO);
    assert_found(&findings, &unconverged.map(|words| (Clause::NotConverged, words)));

    world.delete(NETWORK, "net-0");
    for (kind, name) in [(SECRET, "secret-0"), (POD, "pod-0")] {
        world.patch(kind, name, json!({"metadata": {"finalizers": null}}));
        world.delete(kind, name);
    }
    let mut findings = checker::converge(&stage, &mut workload, Duration::ZERO);
    findings.retain(|finding| finding.clause == Clause::LeftBehind);
    let left =
        ["net-0 still has the finalizers", "a/secret-0 has outlived", "b/secret-0 has outlived", "the port"];
    assert_found(&findings, &left.map(|words| (Clause::LeftBehind, words)));
}

#[test]
#[ignore = "long"]
fn harm_that_has_been_put_right_is_found_in_hindsight() {
    let (stage, workload) = sound_run();
    let world = &stage.world;

    for value in [json!("yes"), Value::Null] {
        world.patch(POD, "stranger", json!({"metadata": {"labels": {"touched": value}}}));
    }
    world.delete(DEPLOYMENT, "web-1");
    for finalizers in [json!([HOLD]), Value::Null] {
        let metadata = json!({"finalizers": finalizers, "annotations": {HOLD: "yes"}});
        world.patch(APP_SERVICE, "app-0", json!({"metadata": metadata}));
    }
    change("port", &workload.planted[0].item["id"], json!({"description": "touched"}));
    // The workload does not know of this delete, so it stands for one by the host.
    world.delete(DEPLOYMENT, "web-0");
    world.wait_for(DEPLOYMENT, "web-0");
    let mark = format!("tholepin:{}", uid(&world.get(NETWORK, "net-0")));
    let client = plain_client().build().unwrap();
    let second = client.post(format!("{}/v2.0/networks", stage.neutron_proxy.url()));
    second.json(&json!({"network": {"description": mark}})).send().unwrap().error_for_status().unwrap();

    assert_found(
        &checker::in_hindsight(&stage, &workload),
        &[
            (Clause::ForeignTouched, "stranger was changed"),
            (Clause::ForeignTouched, "stranger was changed"),
            (Clause::ForeignTouched, "web-1 was deleted"),
            (Clause::ForeignTouched, "app-0 lost another's finalizer"),
            (Clause::ForeignTouched, "the port"),
            (Clause::MadeTwice, "web-0 was made 2 times"),
            (Clause::MadeTwice, "a second network"),
        ],
    );
}

#[test]
#[ignore = "long"]
fn write_after_convergence_is_found() {
    let (mut stage, _) = sound_run();
    let (network, world) = (stage.world.get(NETWORK, "net-0"), stage.world.clone());
    stage.host.settle();
    // A plugin that writes something new each time, and drift that only a full pass finds.
    let stamp = json!([{"child": config_map("stamp", json!({"at": "at ${now}"}))}]);
    let mut spec = script_spec(json!({"for": THING}), stamp);
    spec["config"]["manifest"]["controllers"][0]["owns"] = json!([CONFIG_MAP]);
    stage.host.load("script", &Module::script(), spec);
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "stamp");
    change("network", &network["status"]["networkId"], json!({"admin_state_up": false}));

    let findings = checker::still_writing(&mut stage);

    for words in ["configmaps/stamp", "in Neutron"] {
        let is_it =
            |finding: &Finding| finding.clause == Clause::StillWriting && finding.what.contains(words);
        assert!(findings.iter().any(is_it), "{words}: {findings:#?}");
    }
}
