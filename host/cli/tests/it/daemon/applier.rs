//! The basic actions of a plan, each from the script to the API server.

use crate::harness::*;

/// A host whose plugin runs each Thing's own `spec.script`.
fn start(world: &World) -> Host {
    world.run_script(json!({"for": THING, "owns": [CONFIG_MAP]}), json!([]))
}

fn plan(world: &World, steps: Value) {
    world.apply(&thing("parent", json!({"script": steps})));
}

#[test]
fn prune_deletes_the_children_that_are_neither_named_nor_kept() {
    let world = World::new();
    let host = start(&world);
    world.create(&config_map("stranger", json!({})));
    let child = |name: &str| json!({"child": config_map(name, json!({"key": "value"}))});
    plan(&world, json!([child("dropped"), child("kept"), child("named")]));
    eventually_eq(|| world.names(CONFIG_MAP).len(), 4);
    let kept = world.get(CONFIG_MAP, "kept");

    plan(&world, json!([{"prune": CONFIG_MAP}, child("named"), {"keep": CONFIG_MAP.named("kept")}]));

    eventually_eq(|| world.names(CONFIG_MAP), ["kept", "named", "stranger"]);
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.get(CONFIG_MAP, "kept"), kept);
}

#[test]
fn child_that_a_plan_leaves_out_stays_without_a_prune() {
    let world = World::new();
    let host = start(&world);
    plan(&world, json!([{"child": config_map("child", json!({}))}]));
    world.wait_for(CONFIG_MAP, "child");

    plan(&world, json!([{"status": {"step": 2}}]));

    world.wait_for_field(THING, "parent", "/status/step", 2);
    host.settle();
    assert!(world.exists(CONFIG_MAP, "child"));
}

#[test]
fn status_and_conditions_go_in_one_write() {
    let world = World::new();
    let host = start(&world);

    plan(
        &world,
        json!([{"status": {"phase": "Up"}}, {"condition": {"type": "Ready", "status": "True", "reason": "Fine"}}]),
    );

    let ready = world.wait_for_condition(THING, "parent", "Ready", "True");
    assert!(ready["lastTransitionTime"].is_string());
    assert_eq!(ready["observedGeneration"], 1);
    let status = world.field(THING, "parent", "/status");
    assert_eq!((&status["phase"], &status["observedGeneration"]), (&json!("Up"), &json!(1)));
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.audit().writes().len(), 1);
}

#[test]
fn event_is_recorded_on_the_object() {
    let world = World::new();
    let _host = start(&world);

    plan(&world, json!([{"event": {"reason": "Greeted", "message": "hello"}}]));

    let event = eventually("the event", || world.events(THING, "parent").pop());
    assert_eq!([&event["type"], &event["reason"], &event["message"]], ["Normal", "Greeted", "hello"]);
    assert_eq!(event["involvedObject"]["uid"], world.field(THING, "parent", "/metadata/uid"));
}

#[test]
fn retry_applies_the_plan_and_comes_back_without_a_warning() {
    let world = World::new();
    let host = start(&world);

    plan(&world, json!([{"child": config_map("child", json!({}))}, {"retry": "still warming up"}]));

    world.wait_for(CONFIG_MAP, "child");
    eventually("more reconciles than the events explain", || host.reconciles("script/Thing") >= 5);
    assert_eq!(world.audit().writes().len(), 1);
}

#[test]
fn failure_applies_nothing_of_the_plan() {
    let world = World::new();
    let host = start(&world);
    let failure = json!({"fail": "no good", "options": {"permanent": true, "reason": "Hopeless"}});

    plan(&world, json!([{"child": config_map("child", json!({}))}, {"status": {"phase": "Up"}}, failure]));

    assert_eq!(world.wait_for_warning(THING, "parent", "Hopeless"), "no good");
    host.wait_for_log(
        json!({"message": "reconcile failed", "plugin": "script", "reason": "Hopeless", "error": "no good"}),
    );
    host.settle();
    assert_eq!(world.audit().writes().iter().map(|write| &write.resource).collect::<Vec<_>>(), ["events"]);
}
