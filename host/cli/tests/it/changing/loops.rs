//! The loop breaker.

use crate::harness::*;

fn start(world: &World, steps: Value) -> Host {
    let host = world.run_script(json!({"for": THING, "owns": [CONFIG_MAP]}), steps);
    world.create(&thing("a", json!({"size": 1})));
    host
}

/// Waits for the warning, and shows that reconciles then go on and are slow. Gives its message.
#[track_caller]
fn wait_until_slowed(world: &World, host: &Host) -> String {
    let message = world.wait_for_warning(THING, "a", "ReconcileLoop");
    host.settle();
    let before = host.reconciles("script/Thing");
    assert!(before < 60, "{before} reconciles");
    eventually("another reconcile", || host.reconciles("script/Thing") > before);
    message
}

#[test]
fn child_that_is_different_in_each_plan_is_slowed_until_its_user_changes_the_object() {
    let world = World::new();
    let nonce = json!({"$eq": ["${object.spec.size}", 1]});
    let host = start(
        &world,
        json!([
            {"if": nonce, "random": 8, "as": "nonce"},
            {"child": config_map("c", json!({"nonce": "${nonce ?? \"fixed\"}"}))},
        ]),
    );

    let message = wait_until_slowed(&world, &host);
    assert!(
        message.contains("data.nonce of ConfigMap") && message.contains("different in each plan"),
        "{message}"
    );

    world.patch(THING, "a", json!({"spec": {"size": 2}}));
    world.wait_for_field(CONFIG_MAP, "c", "/data/nonce", "fixed");
    host.assert_at_rest(THING, "a");
}

#[test]
fn change_to_an_object_that_was_read_is_no_part_of_the_loop_that_delays_it() {
    let world = World::new();
    world.create(&config_map("source", json!({"mode": "restless"})));
    let restless = json!({"$eq": ["${source.data.mode}", "restless"]});
    let steps = json!([
        {"get": CONFIG_MAP.named("source"), "as": "source"},
        {"if": restless, "random": 8, "as": "nonce"},
        {"child": config_map("c", json!({"mode": "${source.data.mode}", "nonce": "${nonce ?? \"fixed\"}"}))},
    ]);
    let host = start(&world, steps);
    wait_until_slowed(&world, &host);

    let change = |mode: &str| {
        world.patch(CONFIG_MAP, "source", json!({"data": {"mode": mode}}));
        world.wait_for_field(CONFIG_MAP, "c", "/data/mode", mode);
        host.settle();
        host.log().matches("reconciles are slowed").count()
    };
    let rounds = change("calm");
    assert!(rounds > 0);
    assert_eq!(["calmer", "calmest"].map(change), [rounds; 2], "these were counted as rounds of the loop");
    host.assert_at_rest(THING, "a");
}

#[test]
fn status_that_is_different_in_each_plan_is_slowed() {
    let world = World::new();
    let host = start(&world, json!([{"random": 8, "as": "nonce"}, {"status": {"nonce": "${nonce}"}}]));
    assert!(wait_until_slowed(&world, &host).contains("status.nonce of Thing"));
}

#[test]
fn child_whose_name_is_different_in_each_plan_is_slowed() {
    let world = World::new();
    let host =
        start(&world, json!([{"create": {"apiVersion": "v1", "kind": "ConfigMap"}}, {"prune": CONFIG_MAP}]));
    assert!(wait_until_slowed(&world, &host).contains("metadata.name keeps changing"));
}

#[test]
fn fight_over_a_field_names_the_field_and_the_other_manager() {
    let world = World::new();
    let _host = start(&world, json!([{"child": config_map("c", json!({"mode": "ours", "calm": "1"}))}]));
    world.wait_for(CONFIG_MAP, "c");
    world.apply_as("bystander", &config_map("c", json!({"other": "1"})));

    for _ in 0..11 {
        world.apply_as("rival", &config_map("c", json!({"mode": "theirs"})));
        world.wait_for_field(CONFIG_MAP, "c", "/data/mode", "ours");
    }

    let message = world.wait_for_warning(THING, "a", "ReconcileLoop");
    assert!(
        message.contains("data.mode of ConfigMap") && message.contains(r#"the field manager "rival":"#),
        "{message}"
    );
}

#[test]
fn writes_that_follow_a_user_or_a_busy_child_are_no_loop() {
    let world = World::new();
    let host = start(
        &world,
        json!([
            {"child": config_map("c", json!({"size": "size ${object.spec.size}"}))},
            {"get": CONFIG_MAP.named("c"), "as": "child"},
            {"status": {"progress": "${child.data.progress}"}},
        ]),
    );
    world.wait_for(CONFIG_MAP, "c");

    for step in 0..15 {
        world.patch(CONFIG_MAP, "c", json!({"data": {"progress": step.to_string()}}));
        world.wait_for_field(THING, "a", "/status/progress", step.to_string());
    }
    for size in 2..17 {
        world.patch(THING, "a", json!({"spec": {"size": size}}));
        world.wait_for_field(CONFIG_MAP, "c", "/data/size", format!("size {size}"));
    }

    host.settle();
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn work_in_steps_that_is_counted_in_the_status_is_no_loop() {
    let world = World::new();
    let host = start(
        &world,
        json!([
            {"children": CONFIG_MAP, "as": "have"},
            {"if": {"$lt": ["${have.#}", "${object.spec.size}"]}, "create": CONFIG_MAP},
            {"if": {"$lt": ["${object.spec.size}", "${have.#}"]}, "delete": CONFIG_MAP.named("${have.0.metadata.name}")},
            {"status": {"count": "${have.#}"}},
        ]),
    );

    for size in [20, 1] {
        world.patch(THING, "a", json!({"spec": {"size": size}}));
        eventually("the last step", || {
            assert_eq!(world.warnings(), Vec::<Value>::new());
            world.field(THING, "a", "/status/count") == size
        });
        host.assert_at_rest(THING, "a");
    }
}

#[test]
fn child_that_is_made_and_deleted_by_turns_is_slowed() {
    let world = World::new();
    let steps = json!([
        {"children": CONFIG_MAP, "as": "have"},
        {"unless": "${have}", "create": CONFIG_MAP},
        {"prune": CONFIG_MAP},
        {"status": {"count": "${have.#}"}},
    ]);
    let host = start(&world, steps);
    wait_until_slowed(&world, &host);
}
