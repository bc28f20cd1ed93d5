//! Finalizers, tombstones, selection, triggers and the annotations.

use super::*;

const FINALIZERS: &str = "/metadata/finalizers";

/// Steps that log each call, and release when asked to.
fn narrating() -> Value {
    json!([
        {"log": "call: ${state} ${object.metadata.name} ${previous.spec.size ?? \"-\"}>${object.spec.size ?? \"-\"}"},
        {"release": true},
    ])
}

fn calls(host: &Host) -> Vec<String> {
    host.logged(json!({"message": "call: "}))
        .iter()
        .map(|line| line["message"].as_str().unwrap()[6..].to_owned())
        .collect()
}

#[track_caller]
fn wait_for_call(host: &Host, call: &str) {
    host.wait_for_log(json!({"message": format!("call: {call}")}));
}

fn annotate(world: &World, name: &str, key: &str, value: Value) {
    world.patch(THING, name, json!({"metadata": {"annotations": {key: value}}}));
}

#[test]
fn finalizer_is_on_before_the_first_call_and_stays_until_the_release() {
    let world = World::new();
    let steps = json!([
        {"log": "call: ${state} ${object.metadata.finalizers.0}"},
        {"get": CONFIG_MAP.named("go-ahead"), "as": "go"},
        {"if": "${go}", "release": true},
    ]);
    let host = world.run_script(for_things(json!({"finalizer": true, "reads": [CONFIG_MAP]})), steps);
    world.create(&thing("a", json!({})));
    wait_for_call(&host, "live");
    assert_eq!(calls(&host)[0], "live tholepin.dev/script");

    world.delete(THING, "a");
    wait_for_call(&host, "deleting");
    host.settle();
    assert!(world.exists(THING, "a"));

    world.create(&config_map("go-ahead", json!({})));
    world.wait_until_gone(THING, "a");
}

#[test]
fn terminating_object_without_the_finalizer_is_not_passed_on() {
    let world = World::new();
    world.create(&merged(
        thing("dying", json!({})),
        json!({"metadata": {"finalizers": ["other.example/hold"]}}),
    ));
    world.delete(THING, "dying");
    world.create(&thing("living", json!({})));

    let host = world.run_script(for_things(json!({"finalizer": true})), narrating());

    wait_for_call(&host, "live living");
    host.settle();
    assert!(calls(&host).iter().all(|call| call.contains("living")));
    assert_eq!(world.field(THING, "dying", FINALIZERS), json!(["other.example/hold"]));
}

#[test]
fn finalizer_that_another_controller_changes_at_the_same_moment_is_neither_lost_nor_brought_back() {
    let world = World::new();
    let proxy = world.proxy();
    let _host =
        start_through(&world, &proxy, script_spec(for_things(json!({"finalizer": true})), narrating()));
    let adding = proxy.on("patch", "things").hold();
    world.create(&thing("a", json!({})));
    adding.wait_for_hit();
    world.patch(THING, "a", json!({"metadata": {"finalizers": ["other.example/a", "other.example/b"]}}));
    adding.release();
    world.wait_for_field(
        THING,
        "a",
        FINALIZERS,
        json!(["other.example/a", "other.example/b", "tholepin.dev/script"]),
    );

    let removing = proxy.on("patch", "things").hold();
    world.delete(THING, "a");
    removing.wait_for_hit();
    world.patch(THING, "a", json!([{"op": "remove", "path": "/metadata/finalizers/0"}]));
    removing.release();

    world.wait_for_field(THING, "a", FINALIZERS, json!(["other.example/b"]));
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn object_that_is_no_longer_selected_is_cleaned_up_also_if_that_happened_while_the_host_was_down() {
    let world = World::new();
    let controller = json!({"for": THING.with(json!({"labels": "managed"})), "finalizer": true});
    let mut host = world.run_script(controller, narrating());
    world.create(&thing("ignored", json!({})));
    for name in ["a", "b"] {
        world.create(&labelled(thing(name, json!({})), json!({"managed": ""})));
        world.wait_for_field(THING, name, FINALIZERS, json!(["tholepin.dev/script"]));
    }

    world.patch(THING, "a", json!({"metadata": {"labels": null}}));
    wait_for_call(&host, "unselected a");
    world.wait_for_field(THING, "a", FINALIZERS, Value::Null);
    host.stop();
    world.patch(THING, "b", json!({"metadata": {"labels": null}}));
    host.start();

    world.wait_for_field(THING, "b", FINALIZERS, Value::Null);
    eventually_eq(|| calls(&host), ["unselected b ->-"]);
    assert_eq!(world.field(THING, "ignored", FINALIZERS), Value::Null);
}

#[test]
fn selectors_on_annotations_and_fields_choose_the_objects() {
    let world = World::new();
    let selected = |name: &str, size: u32| {
        merged(thing(name, json!({"size": size})), json!({"metadata": {"annotations": {"mode": "on"}}}))
    };
    world.create_all([
        selected("both", 1),
        selected("wrong-field", 2),
        thing("no-annotation", json!({"size": 1})),
    ]);

    let host = world.run_script(
        json!({"for": THING.with(json!({"annotations": "mode=on", "fields": {"spec.size": 1}}))}),
        narrating(),
    );

    wait_for_call(&host, "live both");
    host.settle();
    assert_eq!(calls(&host).len(), 1);
}

#[test]
fn previous_and_tombstones_tell_the_whole_story_of_an_object() {
    let world = World::new();
    let controller =
        json!({"for": THING.with(json!({"labels": "managed"})), "previous": true, "tombstones": true});
    let host = world.run_script(controller, narrating());
    let sized = |size: u32| labelled(thing("a", json!({"size": size})), json!({"managed": ""}));
    let mut story = Vec::new();
    let mut expect = |call: &str| {
        story.push(call.to_owned());
        eventually_eq(|| calls(&host), story.clone());
    };

    world.apply(&sized(1));
    expect("live a ->1");
    world.apply(&sized(2));
    expect("live a 1>2");
    world.apply(&thing("a", json!({"size": 3})));
    expect("unselected a 2>3");
    world.apply(&sized(4));
    expect("live a ->4");
    world.delete(THING, "a");
    expect("gone a 4>4");

    world.audit().assert_no_writes();
}

#[test]
fn object_that_is_made_again_between_two_events_starts_fresh_after_the_old_ones_clean_up() {
    let world = World::new();
    let proxy = world.proxy();
    let steps = json!([{"steps": narrating()}, {"status": {"size": "${object.spec.size}"}}]);
    let host = start_through(
        &world,
        &proxy,
        script_spec(for_things(json!({"tombstones": true, "previous": true})), steps),
    );
    let stale = proxy.on("write", "things/status").once().hold();
    world.create(&thing("a", json!({"size": 1})));
    stale.wait_for_hit();
    proxy.watches("things").hold();

    world.delete(THING, "a");
    world.create(&thing("a", json!({"size": 2})));
    stale.release();
    stale.wait_until_served();
    assert_eq!(world.field(THING, "a", "/status"), Value::Null);
    proxy.watches("things").release();

    world.wait_for_field(THING, "a", "/status/size", 2);
    eventually_eq(
        || calls(&host).into_iter().take(3).collect::<Vec<_>>(),
        ["live a ->1", "gone a ->1", "live a ->2"],
    );
}

#[test]
fn triggers_hide_other_changes_but_not_a_deletion_or_a_request() {
    let world = World::new();
    let host = world.run_script(
        json!({"for": THING.with(json!({"triggers": ["generation"]})), "finalizer": true}),
        narrating(),
    );
    world.apply(&thing("a", json!({"size": 1})));
    wait_for_call(&host, "live a ->1");

    world.patch(THING, "a", json!({"metadata": {"labels": {"x": "y"}, "annotations": {"x": "y"}}}));
    world.patch_status(THING, "a", json!({"x": "y"}));
    world.create(&thing("sentinel", json!({})));
    wait_for_call(&host, "live sentinel");
    host.settle();
    assert_eq!(calls(&host).len(), 2);

    host.reconcile(THING, "a");
    world.patch(THING, "a", json!({"spec": {"size": 2}}));
    wait_for_call(&host, "live a ->2");
    world.delete(THING, "a");
    world.wait_until_gone(THING, "a");
}

#[test]
fn paused_object_is_neither_reconciled_nor_cleaned_up() {
    let world = World::new();
    let host = world.run_script(
        for_things(json!({"finalizer": true, "owns": [CONFIG_MAP]})),
        json!([mirror_step("t"), {"release": true}]),
    );
    world.create(&thing("a", json!({"size": "small"})));
    world.wait_for(CONFIG_MAP, "a");
    annotate(&world, "a", "tholepin.dev/paused", json!("true"));

    world.patch(THING, "a", json!({"spec": {"size": "large"}}));
    world.delete(THING, "a");
    world.create(&thing("sentinel", json!({})));
    world.wait_for(CONFIG_MAP, "sentinel");
    host.settle();
    assert_eq!(
        (world.field(CONFIG_MAP, "a", "/data/size"), world.exists(THING, "a")),
        (json!("small"), true)
    );

    annotate(&world, "a", "tholepin.dev/paused", Value::Null);
    world.wait_until_gone(THING, "a");
}

#[test]
fn clean_up_in_a_deleted_namespace_sees_absences_and_is_not_held_up_by_a_create() {
    let world = World::new();
    let steps = json!([
        {"get": SECRET.named("token"), "as": "token"},
        {"in": "deleting", "unless": "${token}", "steps": [{"apply": config_map("farewell", json!({}))}, {"release": true}]},
    ]);
    let host = world
        .run_script(for_things(json!({"finalizer": true, "reads": [SECRET], "writes": [CONFIG_MAP]})), steps);
    world.create(&SECRET.object("token", json!({})));
    world.create(&thing("a", json!({})));
    world.wait_for_field(THING, "a", FINALIZERS, json!(["tholepin.dev/script"]));

    world.delete(NAMESPACE, world.namespace());

    world.wait_until_gone(THING, "a");
    host.settle();
    assert!(world.audit().writes_to("configmaps").len() <= 2);
}

#[test]
fn child_in_a_namespace_that_is_being_deleted_does_not_spin_or_block_the_others() {
    let world = World::new();
    let ending = world.another_namespace("ending");
    ending.create(&merged(
        config_map("anchor", json!({})),
        json!({"metadata": {"finalizers": ["other.example/hold"]}}),
    ));
    world.delete(NAMESPACE, ending.namespace());
    eventually("admission to know", || {
        ending.try_create(&SECRET.object("probe", json!({}))).is_err_and(|refusal| refusal.code == 403)
    });
    let mut host = world.host().flag("--namespace", ending.namespace());
    host.add("script", &Module::script(), script_spec(for_things(json!({"owns": [CONFIG_MAP]})), json!([])));
    host.start();
    let far = merged(config_map("far", json!({})), json!({"metadata": {"namespace": ending.namespace()}}));

    set_plan(&world, "parent", json!([{"child": far}, {"child": config_map("near", json!({}))}]));

    assert!(world.wait_for_warning(THING, "parent", "WriteFailed").contains("being terminated"));
    assert!(world.exists(CONFIG_MAP, "near"));
    host.settle();
    assert!(host.reconciles("script/Thing") <= 4);
}

#[test]
fn one_module_runs_several_controllers() {
    let world = World::new();
    let controllers = json!([{"for": THING, "owns": [CONFIG_MAP]}, {"for": CONFIG_MAP}]);
    let noted = merged(
        CONFIG_MAP.object("${object.metadata.name}", json!({})),
        json!({"metadata": {"annotations": {"by": "second"}}}),
    );
    let script = json!([{"unless": "${controller}", "steps": [mirror_step("t")]}, {"if": "${controller}", "apply": noted}]);
    let host = world.run(
        "both",
        &Module::script(),
        json!({"config": {"manifest": {"controllers": controllers}, "script": script}}),
    );

    world.create(&thing("a", json!({})));

    world.wait_for_field(CONFIG_MAP, "a", "/metadata/annotations/by", "second");
    host.assert_at_rest(THING, "a");
    assert_eq!(world.field(CONFIG_MAP, "a", "/data/tag"), "t");
    assert_eq!(world.audit().writes().len(), 2);
}
