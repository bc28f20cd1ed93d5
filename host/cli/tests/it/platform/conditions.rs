//! A `Plugin` says what keeps it from its work, and whether that takes a person.

use super::*;

#[track_caller]
fn assert_reconciling(plugin: &Value) {
    assert_eq!(
        (&condition(plugin, "Reconciling")["status"], condition(plugin, "Stalled")),
        (&json!("True"), Value::Null)
    );
}

#[test]
fn plugin_that_waits_for_a_kind_is_reconciling() {
    let world = world();
    let (_host, kind) = (leading(trusting_host(&world)), world.own_kind("Widget"));

    let name = add_script(&world, "early", script_spec(json!({"for": kind}), json!([])));

    assert_reconciling(&wait_for_reason(&world, &name, "Waiting", "does not exist"));
    world.install_crd(&kind.crd());
    wait_until_running(&world, &name);
}

#[test]
fn plugin_whose_cache_can_no_longer_be_kept_fresh_waits_and_says_why() {
    for code in [503, 403] {
        let world = world();
        let proxy = world.proxy();
        let host = leading(trusting_host(&world).through(&proxy));
        let steps = json!([{"get": SECRET.named("s"), "as": "found"}, {"status": {"found": "${found.metadata.name}"}}]);
        let name = add_script(&world, "reader", script_spec(json!({"for": THING, "reads": [SECRET]}), steps));
        wait_until_running(&world, &name);

        let down = proxy.on("watch", "secrets").answer(code);
        proxy.watches("secrets").cut();

        let plugin = wait_for_reason(&world, &name, "Waiting", "cannot read Secret");
        assert_eq!(condition(&plugin, "Stalled").is_object(), code == 403);
        world.create_all([SECRET.object("s", json!({})), thing("a", json!({}))]);
        eventually("the Thing to be queued", || host.metrics().sum("workqueue_depth", &[]) == 1.0);
        assert_eq!(world.field(THING, "a", "/status"), Value::Null);
        down.release();
        world.wait_for_field(THING, "a", "/status/found", "s");
        wait_until_running(&world, &name);
    }
}

#[test]
fn two_plugins_that_want_one_child_both_say_so() {
    let world = world();
    let _host = leading(trusting_host(&world));
    let names = ["one", "two"].map(|name| add_script(&world, name, mirror(name)));

    world.create(&thing("a", json!({})));

    for (name, other) in names.iter().zip(names.iter().rev()) {
        let ready = condition(&wait_for_reason(&world, name, "Conflict", other), "Ready");
        assert_has(ready["message"].as_str().unwrap(), &["ConfigMap"]);
    }
    world.delete(THING, "a");
    names.iter().for_each(|name| drop(wait_until_running(&world, name)));
}

#[test]
fn two_plugins_that_fight_over_a_field_both_say_so_until_one_goes() {
    let world = world();
    let proxy = world.proxy();
    let host = leading(trusting_host(&world).through(&proxy));
    let spec = |mode| {
        script_spec(
            json!({"for": THING, "writes": [CONFIG_MAP]}),
            json!([{"apply": config_map("c", json!({"mode": mode}))}]),
        )
    };
    let [one, two] = ["one", "two"].map(|name| add_script(&world, name, spec(name)));

    world.create(&thing("a", json!({})));

    for name in [&one, &two] {
        wait_for_reason(&world, name, "Conflict", "data.mode");
    }
    // One more write of the fight ends after the plugin has stopped.
    let late = proxy.on("apply", "configmaps").hold();
    late.wait_for_hit();
    world.delete(PLUGIN, &two);
    wait_until_running(&world, &one);
    late.release();

    late.wait_until_served();
    world.wait_for_field(CONFIG_MAP, "c", "/data/mode", "one");
    host.settle();
    assert_eq!(host.metrics().sum("tholepin_plugin_ready", &[("plugin", &one)]), 1.0);
}

#[test]
fn deleted_plugin_that_waits_for_its_objects_only_cleans_up() {
    let world = world();
    let host = leading(trusting_host(&world));
    let steps = json!([{"in": "deleting", "release": true}, mirror_step("t")]);
    let name = add_script(
        &world,
        "holder",
        script_spec(json!({"for": THING, "owns": [CONFIG_MAP], "finalizer": true}), steps),
    );
    world.create(&thing("old", json!({})));
    world.wait_for(CONFIG_MAP, "old");
    wait_until_running(&world, &name);
    world.delete(PLUGIN, &name);
    wait_for_reason(&world, &name, "FinalizersRemain", "1 objects");
    let adds = || host.metrics().sum("workqueue_adds_total", &[]);
    let before = adds();

    world.create(&thing("new", json!({})));

    eventually("the new object to be queued", || adds() > before);
    host.settle();
    assert_eq!(
        (world.field(THING, "new", "/metadata/finalizers"), world.exists(CONFIG_MAP, "new")),
        (Value::Null, false)
    );
    world.delete(THING, "old");
    world.wait_until_gone(PLUGIN, &name);
}
