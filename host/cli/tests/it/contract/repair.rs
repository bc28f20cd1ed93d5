//! Applies that the API server refuses because of what is already there.

use super::*;

/// A kind with typed maps, a keyed list and a union.
pub(super) fn typed_kind(world: &World) -> Kind {
    let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
    let map = json!({"type": "object", "additionalProperties": text});
    let member =
        json!({"type": "object", "properties": {"path": text, "mode": {"type": "integer", "default": 1}}});
    let source = json!({
        "type": "object", "properties": {"git": member, "url": text},
        "x-kubernetes-validations": [{"rule": "has(self.git) != has(self.url)"}],
    });
    let routes = json!({
        "type": "array", "maxItems": 8, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["port"],
        "items": {"type": "object", "required": ["port"], "properties": {"port": number, "name": {"type": "string", "maxLength": 8}}},
        "x-kubernetes-validations": [{"rule": "self.all(a, self.exists_one(b, a.name == b.name))"}],
    });
    let script = json!({"type": "array", "items": {"x-kubernetes-preserve-unknown-fields": true}});
    let spec = json!({"map": map, "source": source, "routes": routes, "note": text, "script": script});
    let mut crd = world.own_kind("Widget").crd();
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = json!({"type": "object", "properties": {
        "spec": {"type": "object", "properties": spec},
        "status": {"type": "object", "properties": {"map": map, "note": text}},
    }});
    world.install_crd(&crd)
}

fn service(port: u16) -> Value {
    SERVICE.object("s", json!({"spec": {"ports": [{"name": "web", "port": port}]}}))
}

fn with_container(change: Value) -> Value {
    let mut object = deployment("d", 1);
    json_patch::merge(&mut object["spec"]["template"]["spec"]["containers"][0], &change);
    object
}

#[test]
fn map_of_a_typed_child_is_emptied_and_its_other_fields_can_still_be_dropped() {
    let world = World::new();
    let kind = typed_kind(&world);
    let host = start(&world, json!({"owns": [kind]}));
    carry_out(&world, json!([{"child": kind.object("w", json!({"spec": {"map": {"a": "x"}}}))}]));

    carry_out(&world, json!([{"child": kind.object("w", json!({"spec": {"map": {}, "note": "new"}}))}]));

    assert_eq!(world.field(kind, "w", "/spec"), json!({"map": {}, "note": "new"}));
    host.assert_at_rest(THING, "parent");
    carry_out(&world, json!([{"child": kind.object("w", json!({"spec": {"map": {}}}))}]));
    assert_eq!(world.field(kind, "w", "/spec"), json!({"map": {}}));
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn map_of_a_typed_status_is_emptied() {
    let world = World::new();
    let kind = typed_kind(&world);
    let host = world.run_script(json!({"for": kind}), json!([]));
    let plan =
        |status: Value| world.apply(&kind.object("w", json!({"spec": {"script": [{"status": status}]}})));
    plan(json!({"map": {"a": "x"}}));
    world.wait_for_field(kind, "w", "/status/map/a", "x");

    plan(json!({"map": {}, "note": "new"}));
    world.wait_for_field(kind, "w", "/status", json!({"map": {}, "note": "new"}));
    host.assert_at_rest(kind, "w");

    plan(json!({"map": {}}));
    world.wait_for_field(kind, "w", "/status", json!({"map": {}}));
}

#[test]
fn edited_port_number_is_repaired_and_a_port_that_someone_added_stays() {
    let world = World::new();
    let host = start(&world, json!({"owns": [SERVICE]}));
    carry_out(&world, json!([{"child": service(80)}]));
    let before = world.get(SERVICE, "s");

    let added = json!({"op": "add", "path": "/spec/ports/-", "value": {"name": "debug", "port": 9000}});
    world.patch(SERVICE, "s", json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}, added]));

    let ports = || {
        let ports = world.field(SERVICE, "s", "/spec/ports");
        let mut ports: Vec<_> =
            ports.as_array().unwrap().iter().map(|port| port["port"].as_u64().unwrap()).collect();
        ports.sort();
        ports
    };
    eventually_eq(ports, [80, 9000]);
    host.assert_at_rest(THING, "parent");
    let after = world.get(SERVICE, "s");
    assert_eq!(
        (&after["metadata"]["uid"], &after["spec"]["clusterIP"]),
        (&before["metadata"]["uid"], &before["spec"]["clusterIP"])
    );
    assert!(!after["metadata"]["managedFields"].to_string().contains("/repair"));
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn dropped_port_goes_although_someone_else_owns_its_number() {
    let world = World::new();
    let host = start(&world, json!({"owns": [SERVICE]}));
    let with_ports = |ports: Value| SERVICE.object("s", json!({"spec": {"ports": ports}}));
    carry_out(
        &world,
        json!([{"child": with_ports(json!([{"name": "web", "port": 80}, {"name": "old", "port": 81}]))}]),
    );
    world.apply_as("other", &with_ports(json!([{"port": 81}])));

    carry_out(&world, json!([{"child": service(80)}]));

    assert_eq!(world.field(SERVICE, "s", "/spec/ports").as_array().unwrap().len(), 1);
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn empty_member_of_a_union_comes_back_although_the_server_fills_in_its_defaults() {
    let world = World::new();
    let kind = typed_kind(&world);
    let host = start(&world, json!({"owns": [kind]}));
    carry_out(&world, json!([{"child": kind.object("w", json!({"spec": {"source": {"git": {}}}}))}]));

    world.patch(kind, "w", json!([{"op": "replace", "path": "/spec/source", "value": {"url": "u"}}]));

    world.wait_for_field(kind, "w", "/spec/source", json!({"git": {"mode": 1}}));
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn only_the_parts_of_an_edit_that_clash_are_removed() {
    let world = World::new();
    let host = start(&world, json!({"owns": [DEPLOYMENT]}));
    let wanted = json!({"env": [{"name": "A", "value": "1"}], "resources": {"requests": {"cpu": "2"}}});
    carry_out(&world, json!([{"child": with_container(wanted)}]));
    let (container, theirs) = ("/spec/template/spec/containers/0", json!({"name": "B", "value": "2"}));

    let from = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let resources = json!({"requests": {"cpu": "1"}, "limits": {"cpu": "1", "memory": "1Gi"}});
    let set = |name: &str, value| json!({"op": "add", "path": format!("{container}/{name}"), "value": value});
    world.patch(DEPLOYMENT, "d", json!([set("env", json!([from, theirs])), set("resources", resources)]));

    world.wait_for_field(
        DEPLOYMENT,
        "d",
        &format!("{container}/env"),
        json!([{"name": "A", "value": "1"}, theirs]),
    );
    let expected = json!({"requests": {"cpu": "2"}, "limits": {"memory": "1Gi"}});
    assert_eq!(world.field(DEPLOYMENT, "d", &format!("{container}/resources")), expected);
    host.wait_for_log(json!({"message": "env[0].valueFrom"}));
    host.assert_at_rest(THING, "parent");
}

#[test]
fn default_strategy_gives_way_to_recreate_and_plan_shows_it_first() {
    let world = World::new();
    let spec = script_spec(for_things(json!({"owns": [DEPLOYMENT]})), json!([]));
    let mut host = world.run("it", &Module::script(), spec.clone());
    carry_out(&world, json!([{"child": deployment("d", 1)}]));
    host.stop();
    let recreate = merged(deployment("d", 1), json!({"spec": {"strategy": {"type": "Recreate"}}}));
    set_plan(&world, "parent", json!([{"child": recreate}]));
    let audit = world.audit_from_now();

    let (code, text) = crate::changing::plan::plan(&world, &Module::script(), &spec, &[]);

    audit.assert_no_writes();
    assert!(code == 2 && text.contains("spec.strategy.rollingUpdate") && text.contains("Recreate"), "{text}");
    host.start();
    world.wait_for_field(DEPLOYMENT, "d", "/spec/strategy", json!({"type": "Recreate"}));
    host.assert_at_rest(THING, "parent");
}

#[test]
fn child_that_is_invalid_by_itself_changes_nothing_and_is_searched_once() {
    let world = World::new();
    let host = start(&world, json!({"owns": [SERVICE]}));
    carry_out(&world, json!([{"child": service(80)}]));
    let added = json!({"op": "add", "path": "/spec/ports/-", "value": {"name": "debug", "port": 9000}});
    let (before, audit) = (world.patch(SERVICE, "s", json!([added])), world.audit_from_now());

    set_plan(&world, "parent", json!([{"child": service(0)}]));

    assert!(world.wait_for_warning(THING, "parent", "WriteFailed").contains("spec.ports"));
    let dry_runs = || audit.requests().iter().filter(|request| request.uri.contains("dryRun")).count();
    let searched = dry_runs();
    host.wait_for_log(json!({"message": "reconcile failed", "attempts": 6}));
    assert_eq!((world.get(SERVICE, "s"), dry_runs()), (before, searched));
}

#[test]
fn repair_does_not_land_on_an_object_that_has_changed_since_it_was_found() {
    let world = World::new();
    let proxy = world.proxy();
    let _host = start_through(&world, &proxy, script_spec(for_things(json!({"owns": [SERVICE]})), json!([])));
    carry_out(&world, json!([{"child": service(80)}]));
    let repair = proxy.on("patch", "services").containing("repair&fieldValidation=Strict").hold();
    let dry_runs = || proxy.calls("patch", "services").len();
    world.patch(SERVICE, "s", json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]));
    eventually("the search to begin", || dry_runs() > 0);

    world.patch(SERVICE, "s", json!({"spec": {"selector": {"app": "theirs"}}}));
    repair.release();

    world.wait_for_field(SERVICE, "s", "/spec/ports/0/port", 80);
    assert_eq!(world.field(SERVICE, "s", "/spec/selector/app"), "theirs");
}

#[test]
fn variable_that_is_named_twice_is_explained_and_costs_no_child() {
    let world = World::new();
    let host = start(&world, json!({"owns": [DEPLOYMENT]}));
    let child =
        |env| json!([{"child": with_container(json!({"env": env})), "options": {"strategy": "recreate"}}]);
    carry_out(&world, child(json!([{"name": "A", "value": "1"}])));
    let before = uid(&world, DEPLOYMENT, "d");

    set_plan(&world, "parent", child(json!([{"name": "A", "value": "1"}, {"name": "A", "value": "2"}])));

    let message = world.wait_for_warning(THING, "parent", "WriteFailed");
    assert!(message.contains("keep only the last") && message.contains("env"), "{message}");
    host.settle();
    assert_eq!(world.field(DEPLOYMENT, "d", "/metadata/uid"), before);
}

#[test]
fn service_with_a_fixed_node_port_is_recreated_unless_it_wants_a_strangers() {
    let world = World::new();
    let host = start(&world, json!({"owns": [SERVICE]}));
    let node_port = |name: &str| {
        let free = SERVICE.object(name, json!({"spec": {"type": "NodePort", "ports": [{"port": 80}]}}));
        world.create(&free)["spec"]["ports"][0]["nodePort"].clone()
    };
    let (ours, theirs) = (node_port("probe"), node_port("stranger"));
    world.delete(SERVICE, "probe");
    let plan = |ports: Value| {
        let child = SERVICE.object("s", json!({"spec": {"type": "NodePort", "ports": ports}}));
        json!([{"child": child, "options": {"strategy": "recreate"}}])
    };
    let port =
        |name: &str, port: u16, node_port: &Value| json!({"name": name, "port": port, "nodePort": node_port});
    carry_out(&world, plan(json!([port("a", 80, &ours)])));
    let first = uid(&world, SERVICE, "s");

    set_plan(&world, "parent", plan(json!([port("a", 80, &ours), port("b", 81, &theirs)])));
    assert!(world.wait_for_warning(THING, "parent", "WriteFailed").contains(&theirs.to_string()));
    assert_eq!(uid(&world, SERVICE, "s"), first);

    set_plan(&world, "parent", plan(json!([port("a", 8080, &ours)])));
    world.wait_for_field(SERVICE, "s", "/spec/ports/0/port", 8080);
    assert_ne!(uid(&world, SERVICE, "s"), first);
    host.assert_at_rest(THING, "parent");
}
