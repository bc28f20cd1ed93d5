//! `pod-ports` beside `network`, against a real Neutron.

use super::neutron::*;
use super::{label, pod};
use crate::harness::*;

const LABEL: &str = "examples.tholepin.dev/network";
const PLUGINS: [&str; 2] = ["network", "pod-ports"];

fn client(name: &str) -> Value {
    pod(name, json!({"labels": {LABEL: "blue"}}))
}

fn with_blue(world: &World, host: Host) -> Host {
    let host = start(host, &NEUTRON, &PLUGINS);
    world.create(&network("blue", "10.1.0.0/24"));
    ready(world, "blue");
    host
}

/// Waits until the pod's annotations describe its only port, which is on this Network.
#[track_caller]
fn port_on(world: &World, pod: &str, network: &str) -> Value {
    let network_id = ready(world, network)["networkId"].take();
    eventually(&format!("{pod} to have a port on {network}"), || {
        let (ports, noted) =
            (named(&NEUTRON, "ports", world, pod), world.field(POD, pod, "/metadata/annotations"));
        let is_noted = |port: &Value| {
            noted["examples.tholepin.dev/port-id"] == port["id"]
                && noted["examples.tholepin.dev/ip-address"] == port["fixed_ips"][0]["ip_address"]
                && noted["examples.tholepin.dev/mac-address"] == port["mac_address"]
        };
        match &ports[..] {
            [port] if port["network_id"] == network_id && is_noted(port) => Ok(port.clone()),
            _ => Err((ports, noted)),
        }
    })
}

#[track_caller]
fn assert_no_port(world: &World, pod: &str) {
    world.wait_for_field(POD, pod, "/metadata/annotations", Value::Null);
    assert_eq!(named(&NEUTRON, "ports", world, pod), [] as [Value; 0]);
}

#[test]
fn pod_that_comes_before_its_network_is_woken_by_it() {
    let world = World::new();
    let host = start(world.host(), &NEUTRON, &PLUGINS);
    world.create(&pod("plain", json!({})));
    world.create(&client("a"));
    eventually("an event", || {
        world.events(POD, "a").iter().any(|event| event["reason"] == "WaitingForNetwork")
    });
    host.settle();
    assert_no_port(&world, "a");

    world.create(&network("blue", "10.1.0.0/24"));

    let port = port_on(&world, "a", "blue");
    assert!(port["fixed_ips"][0]["ip_address"].as_str().unwrap().starts_with("10.1.0."));
    host.assert_at_rest(POD, "a");
    let polls = ["requeue", "requeue_after", "error"].map(|result| {
        let labels = [("controller", "pod-ports/Pod"), ("result", result)];
        host.metrics().sum("controller_runtime_reconcile_total", &labels)
    });
    assert_eq!(polls, [0.0; 3]);
    assert!(world.audit().writes_to("pods").iter().all(|write| write.name == "a"));
}

#[test]
fn port_follows_the_label() {
    let world = World::new();
    let _host = with_blue(&world, world.host());
    world.create(&client("a"));
    port_on(&world, "a", "blue");

    label(&world, POD, "a", LABEL, "red");
    assert_no_port(&world, "a");
    world.create(&network("red", "10.2.0.0/24"));
    port_on(&world, "a", "red");

    label(&world, POD, "a", LABEL, "blue");
    port_on(&world, "a", "blue");

    label(&world, POD, "a", LABEL, Value::Null);
    world.wait_for_field(POD, "a", "/metadata/finalizers", Value::Null);
    assert_no_port(&world, "a");
}

#[test]
fn port_goes_once_the_containers_have_stopped_and_its_network_can_follow() {
    let world = World::new();
    let host = with_blue(&world, world.host());
    let mut scheduled = client("a");
    scheduled["spec"]["nodeName"] = "node".into();
    world.create(&scheduled);
    let port = port_on(&world, "a", "blue");

    world.delete(NETWORK, "blue");
    world.wait_for_warning(NETWORK, "blue", "NetworkInUse");
    world.create(&client("late"));
    world.delete(POD, "a");
    host.reconcile(POD, "a");
    assert_eq!(only("ports", &world, "a")["id"], port["id"]);
    assert_no_port(&world, "late");

    // What a kubelet does when the containers have stopped.
    world.send("DELETE", &format!("{}?gracePeriodSeconds=0", world.path(POD, "a")), None).unwrap();

    world.wait_until_gone(POD, "a");
    assert_no_port(&world, "a");
    world.wait_until_gone(NETWORK, "blue");
}

#[test]
fn duplicate_port_is_deleted_and_a_lost_one_replaced() {
    let world = World::new();
    let host = with_blue(&world, world.host());
    world.create(&client("a"));
    let port = port_on(&world, "a", "blue");

    let copied =
        ["name", "network_id", "device_id", "device_owner"].map(|field| (field, port[field].clone()));
    make("port", copied.into_iter().collect());
    host.reconcile(POD, "a");
    assert_eq!(port_on(&world, "a", "blue")["id"], port["id"]);

    remove("port", &port["id"]);
    host.reconcile(POD, "a");
    assert_ne!(port_on(&world, "a", "blue")["id"], port["id"]);
}

#[test]
fn crash_before_the_annotations_makes_no_duplicate_and_leaks_nothing() {
    let world = World::new();
    let proxy = world.proxy();
    let mut host = with_blue(&world, world.host().through(&proxy));
    let annotations = proxy.on("apply", "pods").hold();
    world.create_all(["kept", "deleted", "unlabelled"].map(client));
    annotations.wait_for_hits(3);
    host.kill();
    let [kept, ..] = ["kept", "deleted", "unlabelled"].map(|name| only("ports", &world, name));
    world.delete(POD, "deleted");
    label(&world, POD, "unlabelled", LABEL, Value::Null);

    let mut host = host.connecting_with(&world.kubeconfig());
    host.start();

    assert_eq!(port_on(&world, "kept", "blue")["id"], kept["id"]);
    for name in ["deleted", "unlabelled"] {
        world.wait_for_field(POD, name, "/metadata/finalizers", Value::Null);
        assert_no_port(&world, name);
    }
}
