//! `replica-set`.

use std::time::Duration;

use super::pod;
use crate::harness::*;

const POD_SET: Kind = Kind::known("examples.tholepin.dev/v1alpha1", "PodSet");

fn start(world: &World, mut host: Host, replicas: usize) -> Host {
    host.add("replica-set", &Module::named("replica-set"), json!({}));
    host.start();
    let template = pod("ignored", json!({"labels": {"app": "web"}}));
    world.create(&POD_SET.object("web", json!({"spec": {"replicas": replicas, "template": template}})));
    world.wait_for_field(POD_SET, "web", "/status/replicas", replicas);
    host
}

fn scale(world: &World, replicas: usize) {
    world.patch(POD_SET, "web", json!({"spec": {"replicas": replicas}}));
}

fn make_ready(world: &World, name: &str) {
    world.patch_status(
        POD,
        name,
        json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}),
    );
}

#[test]
fn fifty_pods_are_created_exactly_once_while_watch_events_are_two_seconds_late() {
    let world = World::new();
    let proxy = world.proxy();
    proxy.watches("*").delay(Duration::from_secs(2));

    let host = start(&world, world.host().through(&proxy), 50);

    host.assert_at_rest(POD_SET, "web");
    assert_eq!(world.audit().creates("pods").len(), 50);
    assert_eq!(world.audit().writes_to("pods").len(), 50);

    scale(&world, 20);
    world.wait_for_field(POD_SET, "web", "/status/replicas", 20);
    assert_eq!(world.names(POD).len(), 20);
    assert_eq!(world.audit().writes_to("pods").len(), 50 + 30);
}

#[test]
fn deleted_terminating_failed_and_succeeded_pods_are_replaced() {
    let world = World::new();
    let host = start(&world, world.host(), 4);
    let old = world.names(POD);
    let first = world.get(POD, &old[0]);
    assert!(old.iter().all(|name| name.starts_with("web-")));
    assert_eq!(first["metadata"]["labels"], json!({"app": "web"}));
    assert_eq!(first["metadata"]["ownerReferences"][0]["uid"], world.field(POD_SET, "web", "/metadata/uid"));

    world.patch(POD, &old[0], json!({"metadata": {"finalizers": ["example.com/slow"]}}));
    world.delete(POD, &old[0]);
    world.delete(POD, &old[1]);
    world.patch_status(POD, &old[2], json!({"phase": "Failed"}));
    world.patch_status(POD, &old[3], json!({"phase": "Succeeded"}));

    eventually_eq(|| world.names(POD).iter().filter(|name| !old.contains(name)).count(), 4);
    host.assert_at_rest(POD_SET, "web");
    assert_eq!(world.names(POD).len(), 5);
    assert_eq!(world.audit().creates("pods").len(), 8);
    assert_eq!(world.field(POD_SET, "web", "/status/replicas"), 4);
}

#[test]
fn unready_pods_go_first_and_a_stranger_stays() {
    let world = World::new();
    let _host = start(&world, world.host(), 5);
    let pods = world.names(POD);
    world.create(&pod("stranger", json!({"labels": {"app": "web"}})));
    make_ready(&world, &pods[1]);
    make_ready(&world, &pods[4]);
    world.wait_for_field(POD_SET, "web", "/status/readyReplicas", 2);
    world.wait_for_condition(POD_SET, "web", "Ready", "False");

    scale(&world, 2);

    world.wait_for_condition(POD_SET, "web", "Ready", "True");
    assert_eq!(world.names(POD), ["stranger", &pods[1], &pods[4]]);
}

#[test]
fn refused_pod_is_reported_and_the_counts_stay_true() {
    let world = World::new();
    let _host = start(&world, world.host(), 1);

    world.patch(POD_SET, "web", json!({"spec": {"replicas": 2, "template": {"spec": {"containers": []}}}}));
    assert!(world.wait_for_warning(POD_SET, "web", "WriteFailed").contains("spec.containers"));
    make_ready(&world, &world.names(POD)[0]);

    world.wait_for_field(POD_SET, "web", "/status/readyReplicas", 1);
    eventually_eq(|| condition(&world.get(POD_SET, "web"), "Ready")["reason"].take(), "WriteFailed");
}
