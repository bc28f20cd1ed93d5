//! Fields belong to who set them, and what is settled is not written again.

use super::*;

#[test]
fn secret_with_string_data_settles_is_repaired_and_loses_a_dropped_key() {
    let world = World::new();
    let host = start(&world, json!({"owns": [SECRET]}));
    let secret = |data: Value| json!([{"child": SECRET.object("s", json!({"stringData": data}))}]);
    carry_out(&world, secret(json!({"a": "1", "b": "2"})));
    host.assert_at_rest(THING, "parent");

    world.patch(SECRET, "s", json!({"stringData": {"a": "changed"}}));
    world.wait_for_field(SECRET, "s", "/data/a", "MQ==");

    carry_out(&world, secret(json!({"a": "1"})));
    assert_eq!(world.field(SECRET, "s", "/data"), json!({"a": "MQ=="}));
}

#[test]
fn service_with_defaults_left_out_settles_keeps_its_address_and_is_repaired() {
    let world = World::new();
    let mut host = start(&world, json!({"owns": [SERVICE]}));
    let service = |ports: Value| json!([{"child": SERVICE.object("s", json!({"spec": {"selector": {"app": "a"}, "ports": ports}}))}]);
    carry_out(&world, service(json!([{"name": "a", "port": 80}])));
    let address = world.field(SERVICE, "s", "/spec/clusterIP");
    host.restart();
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.audit().writes_to("services").len(), 1);

    carry_out(&world, service(json!([{"name": "a", "port": 80}, {"name": "b", "port": 81}])));
    world.patch(SERVICE, "s", json!({"spec": {"selector": {"app": "other"}}}));

    world.wait_for_field(SERVICE, "s", "/spec/selector/app", "a");
    assert_eq!(world.field(SERVICE, "s", "/spec/clusterIP"), address);
    host.assert_at_rest(THING, "parent");
}

#[test]
fn label_and_list_entry_that_the_plan_drops_go_and_other_writers_stay() {
    let world = World::new();
    let host = start(&world, json!({"owns": [SERVICE]}));
    let service = |labels: Value, ports: &[u16]| {
        let ports: Vec<_> =
            ports.iter().map(|port| json!({"name": format!("p{port}"), "port": port})).collect();
        labelled(SERVICE.object("s", json!({"spec": {"ports": ports}})), labels)
    };
    carry_out(&world, json!([{"child": service(json!({"kept": "1", "dropped": "1"}), &[80, 81])}]));
    world.apply_as("other", &service(json!({"theirs": "1"}), &[90]));

    carry_out(&world, json!([{"child": service(json!({"kept": "1"}), &[80])}]));

    let found = world.get(SERVICE, "s");
    assert_eq!(found["metadata"]["labels"], json!({"kept": "1", "theirs": "1"}));
    assert_eq!(
        found["spec"]["ports"].as_array().unwrap().iter().map(|port| &port["port"]).collect::<Vec<_>>(),
        [80, 90]
    );
    host.assert_at_rest(THING, "parent");
}

#[test]
fn replicas_that_the_plan_leaves_out_are_the_autoscalers() {
    let world = World::new();
    let host = start(&world, json!({"owns": [DEPLOYMENT]}));
    let wanted = merged(deployment("d", 1), json!({"spec": {"replicas": null}}));
    carry_out(&world, json!([{"child": wanted}]));

    world.patch(DEPLOYMENT, "d/scale", json!({"spec": {"replicas": 7}}));
    carry_out(&world, json!([{"child": labelled(wanted, json!({"edition": "2"}))}]));

    host.assert_at_rest(THING, "parent");
    assert_eq!(world.field(DEPLOYMENT, "d", "/spec/replicas"), 7);
}

#[test]
fn value_that_the_server_rewrites_is_sent_once_for_each_start() {
    let world = World::new();
    let mut host = start(&world, json!({"owns": [DEPLOYMENT]}));
    let mut wanted = deployment("d", 1);
    wanted["spec"]["template"]["spec"]["containers"][0]["resources"] = json!({"limits": {"cpu": "1000m"}});
    carry_out(&world, json!([{"child": wanted}]));
    host.assert_at_rest(THING, "parent");

    host.restart();
    host.assert_at_rest(THING, "parent");

    assert_eq!(world.audit().writes_to("deployments").len(), 2);
    let cpu = "/spec/template/spec/containers/0/resources/limits/cpu";
    world.patch(DEPLOYMENT, "d", json!([{"op": "replace", "path": cpu, "value": "2"}]));
    world.wait_for_field(DEPLOYMENT, "d", cpu, "1");
}

#[test]
fn child_that_is_handed_back_as_it_was_read_settles() {
    let world = World::new();
    let host = start(&world, json!({"owns": [DEPLOYMENT]}));

    carry_out(
        &world,
        json!([
            {"get": DEPLOYMENT.named("d"), "as": "read"},
            {"if": "${read}", "child": "${read}"},
            {"unless": "${read}", "child": deployment("d", 1)},
        ]),
    );
    world.patch_status(DEPLOYMENT, "d", json!({"replicas": 1}));

    host.assert_at_rest(THING, "parent");
    assert_eq!(world.field(DEPLOYMENT, "d", "/metadata/generation"), 1);
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn numbers_reach_the_server_unchanged() {
    let world = World::new();
    let proxy = world.proxy();
    let kind = world.install_crd(&world.own_kind("Widget").crd());
    let numbers = json!({"large": 9007199254740993u64, "whole": 1.0});
    let steps = json!([{"child": kind.object("w", json!({"spec": numbers}))}]);
    let host = start_through(&world, &proxy, script_spec(for_things(json!({"owns": [kind]})), steps));

    world.create(&thing("parent", json!({})));

    world.wait_for_field(kind, "w", "/spec/large", 9007199254740993u64);
    host.assert_at_rest(THING, "parent");
    let sent: Vec<String> =
        proxy.calls("apply", "widgets").iter().map(|call| call.body["spec"].to_string()).collect();
    assert_eq!(sent, [r#"{"large":9007199254740993,"whole":1.0}"#]);
}
