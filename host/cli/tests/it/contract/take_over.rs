//! Taking over from a controller that was written the client-go way.

use super::*;

const OLD: &str = "old-operator";
const OLD_FINALIZER: &str = "old.example/clean-up";

/// A POST, or a PUT of `name`, as the old operator.
fn send_as_old(world: &World, name: &str, object: &Value) -> Value {
    let path = format!("{}?fieldManager={OLD}", world.path(Kind::of(object), name));
    world
        .send(if name.is_empty() { "POST" } else { "PUT" }, &path, Some(("application/json", object)))
        .unwrap()
}

/// A Thing as the old operator left it, and a reference to it.
fn old_parent(world: &World, name: &str) -> Value {
    let parent = world.create(&thing(name, json!({"size": 1})));
    let parent =
        send_as_old(world, name, &merged(parent, json!({"metadata": {"finalizers": [OLD_FINALIZER]}})));
    send_as_old(
        world,
        &format!("{name}/status"),
        &merged(parent.clone(), json!({"status": {"kept": 0, "dropped": 1}})),
    );
    let reference = merged(THING.named(name), json!({"uid": parent["metadata"]["uid"], "controller": true}));
    json!({"metadata": {"ownerReferences": [reference]}})
}

fn successor(steps: Value) -> Value {
    script_spec(for_things(json!({"finalizer": true, "owns": [DEPLOYMENT, POD, CONFIG_MAP]})), steps)
}

fn taking_over(spec: Value) -> Value {
    merged(spec, json!({"takeOver": {"fieldManagers": [OLD], "finalizers": [OLD_FINALIZER]}}))
}

#[test]
fn plugin_takes_its_predecessors_children_fields_and_finalizer_and_recreates_nothing() {
    let world = World::new();
    let owned = old_parent(&world, "parent");
    let old_deployment = send_as_old(
        &world,
        "",
        &merged(labelled(deployment("d", 1), json!({"dropped": "1"})), owned.clone()),
    );
    send_as_old(&world, "d", &merged(old_deployment, json!({"spec": {"minReadySeconds": 5}})));
    world.patch(DEPLOYMENT, "d", json!({"metadata": {"labels": {"theirs": "1"}}}));
    send_as_old(&world, "", &merged(pod("p", "app"), owned.clone()));
    send_as_old(&world, "", &merged(config_map("unwanted", json!({})), owned));
    let uids = || [uid(&world, THING, "parent"), uid(&world, DEPLOYMENT, "d"), uid(&world, POD, "p")];
    let before = uids();
    let steps = json!([
        {"child": deployment("d", 2)},
        {"child": pod("p", "app"), "options": {"strategy": "recreate"}},
        {"prune": CONFIG_MAP},
        {"status": {"kept": 1}},
    ]);

    let host = world.run("script", &Module::script(), taking_over(successor(steps.clone())));

    world.wait_for_field(THING, "parent", "/status", json!({"kept": 1, "observedGeneration": 1}));
    host.assert_at_rest(THING, "parent");
    let found = world.get(DEPLOYMENT, "d");
    assert_eq!((&found["spec"]["replicas"], found["spec"].get("minReadySeconds")), (&json!(2), None));
    assert_eq!(found["metadata"]["labels"], json!({"theirs": "1"}));
    assert_eq!(world.field(THING, "parent", "/metadata/finalizers"), json!(["tholepin.dev/script"]));
    assert_eq!((uids(), world.exists(CONFIG_MAP, "unwanted")), (before, false));

    // From here on they are the plugin's own, with or without the setting.
    host.load("script", &Module::script(), successor(steps));
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn without_take_over_a_predecessors_child_is_left_alone() {
    let world = World::new();
    let child = send_as_old(&world, "", &merged(deployment("d", 1), old_parent(&world, "parent")));

    let _host = world.run("script", &Module::script(), successor(json!([{"child": deployment("d", 2)}])));

    world.wait_for_warning(THING, "parent", "ErrResourceExists");
    assert_eq!(world.get(DEPLOYMENT, "d"), child);
}

#[test]
fn object_that_already_waits_for_the_predecessor_is_cleaned_up_and_released() {
    let world = World::new();
    old_parent(&world, "parent");
    world.delete(THING, "parent");

    let host = world.run(
        "script",
        &Module::script(),
        taking_over(successor(json!([{"log": "in ${state}"}, {"release": true}]))),
    );

    world.wait_until_gone(THING, "parent");
    host.wait_for_log(json!({"message": "in deleting"}));
}
