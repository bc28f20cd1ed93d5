//! `network`, against a real Neutron.

use super::neutron::*;
use crate::harness::*;

/// A host, and the status of its ready Network `blue`.
fn with_blue(world: &World) -> (Host, Value) {
    let host = start(world.host(), &NEUTRON, &["network"]);
    world.create(&network("blue", "10.1.0.0/24"));
    (host, ready(world, "blue"))
}

fn edit(world: &World, spec: Value) {
    world.patch(NETWORK, "blue", json!({"spec": spec}));
}

fn pools(ranges: &[(&str, &str)]) -> Value {
    ranges.iter().map(|(start, end)| json!({"start": start, "end": end})).collect()
}

#[test]
fn network_is_created_updated_and_deleted() {
    let world = World::new();
    let (host, status) = with_blue(&world);
    let subnet = only("subnets", &world, "blue");
    assert_eq!(only("networks", &world, "blue")["id"], status["networkId"]);
    assert_eq!((&subnet["id"], &subnet["network_id"]), (&status["subnetId"], &status["networkId"]));
    assert_eq!((&subnet["cidr"], &subnet["gateway_ip"]), (&json!("10.1.0.0/24"), &json!("10.1.0.1")));

    edit(&world, json!({"gateway": "10.1.0.100"}));
    assert_eq!(ready(&world, "blue")["subnetId"], status["subnetId"]);
    let subnet = only("subnets", &world, "blue");
    assert_eq!(subnet["gateway_ip"], "10.1.0.100");
    assert_eq!(subnet["allocation_pools"], pools(&[("10.1.0.1", "10.1.0.99"), ("10.1.0.101", "10.1.0.254")]));

    // The first overlaps the old range. The second is not written as Neutron writes it.
    for (cidr, stored) in [("10.1.0.0/16", "10.1.0.0/16"), ("FD00:0::9/64", "fd00::/64")] {
        edit(&world, json!({"cidr": cidr, "gateway": null}));
        let (now, subnet) = (ready(&world, "blue"), only("subnets", &world, "blue"));
        assert_eq!((&now["networkId"], &now["subnetId"]), (&status["networkId"], &subnet["id"]));
        assert_eq!(subnet["cidr"], stored);
        host.assert_at_rest(NETWORK, "blue");
        assert_eq!(only("subnets", &world, "blue"), subnet);
    }

    world.delete(NETWORK, "blue");
    world.wait_until_gone(NETWORK, "blue");
    assert!(named(&NEUTRON, "networks", &world, "blue").is_empty());
    assert!(named(&NEUTRON, "subnets", &world, "blue").is_empty());
    assert_eq!(world.warnings(), [] as [Value; 0]);
}

#[test]
fn resync_repairs_what_was_changed_in_neutron() {
    let world = World::new();
    let (host, status) = with_blue(&world);
    let mut resyncing = spec(&NEUTRON);
    resyncing["config"] = json!({"resyncSeconds": 1});
    host.load("network", &Module::named("network"), resyncing);
    let repaired = |collection| eventually_eq(|| named(&NEUTRON, collection, &world, "blue").len(), 1);

    change("network", &status["networkId"], json!({"name": "", "description": "", "admin_state_up": false}));
    let elsewhere = pools(&[("10.1.0.10", "10.1.0.20")]);
    change(
        "subnet",
        &status["subnetId"],
        json!({"name": "", "gateway_ip": "10.1.0.9", "allocation_pools": elsewhere}),
    );

    repaired("networks");
    repaired("subnets");
    let (network, subnet) = (only("networks", &world, "blue"), only("subnets", &world, "blue"));
    assert_eq!((&network["id"], &network["admin_state_up"]), (&status["networkId"], &json!(true)));
    assert_eq!((&subnet["id"], &subnet["gateway_ip"]), (&status["subnetId"], &json!("10.1.0.1")));
    assert_eq!(subnet["allocation_pools"], pools(&[("10.1.0.2", "10.1.0.254")]));

    remove("network", &status["networkId"]);

    eventually("a new network", || ready(&world, "blue")["networkId"] != status["networkId"]);
    assert_eq!(only("subnets", &world, "blue")["network_id"], ready(&world, "blue")["networkId"]);
}

#[test]
fn duplicate_is_deleted_once_it_is_empty_and_a_namesake_never() {
    let world = World::new();
    let (host, status) = with_blue(&world);
    let original = only("networks", &world, "blue");
    let namesake = make("network", json!({"name": original["name"]}));
    let duplicate =
        make("network", json!({"name": original["name"], "description": original["description"]}));
    let port = make("port", json!({"network_id": duplicate["id"]}));

    host.reconcile(NETWORK, "blue");
    world.wait_for_warning(NETWORK, "blue", "DuplicateNetwork");
    assert_eq!(ready(&world, "blue")["networkId"], status["networkId"]);

    remove("port", &port["id"]);
    host.reconcile(NETWORK, "blue");
    assert_eq!(named(&NEUTRON, "networks", &world, "blue").len(), 2);

    world.delete(NETWORK, "blue");
    world.wait_until_gone(NETWORK, "blue");
    assert_eq!(only("networks", &world, "blue")["id"], namesake["id"]);
}

#[test]
fn ports_hold_up_a_new_gateway_a_new_cidr_and_the_deletion() {
    let world = World::new();
    let (_host, status) = with_blue(&world);
    let port =
        make("port", json!({"network_id": status["networkId"], "fixed_ips": [{"ip_address": "10.1.0.7"}]}));
    let subnet = only("subnets", &world, "blue");

    edit(&world, json!({"gateway": "10.1.0.7"}));
    assert!(world.wait_for_warning(NETWORK, "blue", "GatewayInUse").contains(port["id"].as_str().unwrap()));
    edit(&world, json!({"cidr": "10.2.0.0/24"}));
    assert!(world.wait_for_warning(NETWORK, "blue", "InvalidSpec").contains("spec.gateway"));
    edit(&world, json!({"gateway": null}));
    let message = world.wait_for_warning(NETWORK, "blue", "SubnetInUse");
    assert!(message.contains("cannot replace 10.1.0.0/24 by 10.2.0.0/24"), "{message}");
    world.wait_for_condition(NETWORK, "blue", "Ready", "False");
    world.delete(NETWORK, "blue");
    world.wait_for_warning(NETWORK, "blue", "NetworkInUse");
    assert_eq!(only("subnets", &world, "blue"), subnet);
    assert_eq!(world.field(NETWORK, "blue", "/status/subnetId"), status["subnetId"]);

    remove("port", &port["id"]);

    world.wait_until_gone(NETWORK, "blue");
    assert!(named(&NEUTRON, "networks", &world, "blue").is_empty());
}

#[test]
fn crash_between_the_call_and_the_status_write_makes_no_duplicate_and_leaks_nothing() {
    let world = World::new();
    let proxy = world.proxy();
    let mut host = start(world.host().through(&proxy), &NEUTRON, &["network"]);
    let status_writes = proxy.on("write", "networks/status").hold();
    world.create_all([network("kept", "10.1.0.0/24"), network("deleted", "10.2.0.0/24")]);
    status_writes.wait_for_hits(2);
    host.kill();
    let made = only("subnets", &world, "kept");
    only("networks", &world, "deleted");
    assert_eq!(world.field(NETWORK, "kept", "/status"), Value::Null);
    world.delete(NETWORK, "deleted");

    let mut host = host.connecting_with(&world.kubeconfig());
    host.start();

    assert_eq!(ready(&world, "kept")["subnetId"], made["id"]);
    assert_eq!(only("networks", &world, "kept")["id"], made["network_id"]);
    world.wait_until_gone(NETWORK, "deleted");
    assert!(named(&NEUTRON, "networks", &world, "deleted").is_empty());
}

#[test]
fn network_deleted_while_the_host_is_down_is_removed_after_the_restart() {
    let world = World::new();
    let (mut host, _) = with_blue(&world);
    host.stop();
    world.delete(NETWORK, "blue");
    only("networks", &world, "blue");

    host.start();

    world.wait_until_gone(NETWORK, "blue");
    assert!(named(&NEUTRON, "networks", &world, "blue").is_empty());
}

#[test]
#[ignore = "long"]
fn with_neutron_down_objects_wait_say_why_and_back_off() {
    let (world, neutron) = (World::new(), Neutron::start().unwrap());
    let host = start(world.host(), &neutron, &["network"]);
    world.create(&network("old", "10.1.0.0/24"));
    ready(&world, "old");
    neutron.stop();

    world.delete(NETWORK, "old");
    world.create(&network("new", "10.2.0.0/24"));

    for name in ["old", "new"] {
        let message = world.wait_for_warning(NETWORK, name, "NeutronUnavailable");
        assert!(message.contains("Neutron did not answer GET /v2.0/networks"), "{message}");
    }
    assert_eq!(world.wait_for_condition(NETWORK, "new", "Ready", "False")["reason"], "NeutronUnavailable");
    eventually("several retries", || host.reconciles("network/Network") >= 16);
    host.settle();
    // From 5 ms and doubling, 25 tries of one object take over an hour.
    assert!(host.reconciles("network/Network") < 50);
    assert!(world.exists(NETWORK, "old"));

    neutron.resume().unwrap();
    // Their backoff has grown with the time that Neutron took to start. `old` may have gone already.
    for name in ["old", "new"] {
        let nudge = json!({"metadata": {"annotations": {"tholepin.dev/reconcile-at": "now"}}});
        world.try_patch(NETWORK, name, nudge).ok();
    }

    ready(&world, "new");
    world.wait_until_gone(NETWORK, "old");
    assert!(named(&neutron, "networks", &world, "old").is_empty());
    assert_eq!(named(&neutron, "networks", &world, "new").len(), 1);
}
