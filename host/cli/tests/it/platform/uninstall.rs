//! Retiring a plugin whose finalizers are on objects.

use super::*;
use crate::cases::webhooks::widgets;

/// Each Thing gets a ConfigMap beside it and one in `far`, and a clean-up that never ends.
fn holding(far: &Api) -> Value {
    let mut copy = config_map("${object.metadata.name}", json!({}));
    copy["metadata"]["namespace"] = far.namespace().into();
    let steps = json!([{"in": "live", "steps": [mirror_step("t"), {"child": copy}]}]);
    script_spec(json!({"for": THING, "owns": [CONFIG_MAP], "finalizer": true}), steps)
}

/// Makes a Thing that stays, with someone else's finalizer too, and one that is being deleted.
fn add_things(world: &World, far: &Api) {
    world.create(&THING.object("stays", json!({"metadata": {"finalizers": ["example.com/other"]}})));
    world.create(&thing("goes", json!({})));
    for name in ["stays", "goes"] {
        far.wait_for(CONFIG_MAP, name);
    }
    world.delete(THING, "goes");
}

#[test]
fn uninstall_shows_first_then_removes_its_finalizers_and_nothing_of_its_users() {
    let world = world();
    let far = world.another_namespace("far");
    let _host = leading(trusting_host(&world).flag("--namespace", far.namespace()));
    let (mut spec, crd) = (holding(&far), world.own_kind("Brought").crd());
    spec["config"]["manifest"]["crds"] = json!([{"text": crd.to_string()}]);
    let name = add_script(&world, "holder", spec);
    add_things(&world, &far);
    let before = wait_until_running(&world, &name);

    let (shown, error) = finished(command(&world, "uninstall").arg(&name), false);

    let (stays, goes) =
        (format!("Thing {}/stays\n", world.namespace()), format!("{}/goes (is being", world.namespace()));
    assert_has(
        &shown,
        &[&stays, &goes, "clean-up will never run", " ConfigMap\n", "1 CustomResourceDefinition"],
    );
    assert_has(&error, &["nothing was changed", "--yes"]);
    output_of(command(&world, "uninstall").args([&name, "--dry-run"]));
    assert_eq!(world.field(PLUGIN, &name, "/spec"), before["spec"]);
    assert_eq!(world.field(THING, "stays", "/metadata/finalizers").as_array().unwrap().len(), 3);

    let answer = std::fs::File::open(file(&world, "answer", "y\n")).unwrap();
    assert_has(&output_of(command(&world, "uninstall").arg(&name).stdin(answer)), &["Uninstalled"]);

    assert!(!world.exists(PLUGIN, &name) && !world.exists(THING, "goes"));
    assert_eq!(world.field(THING, "stays", "/metadata/finalizers"), json!(["example.com/other"]));
    assert!(
        world.exists(CONFIG_MAP, "stays")
            && far.exists(CONFIG_MAP, "stays")
            && world.exists(CRD, name_of(&crd))
    );
}

#[test]
fn deleted_plugin_that_still_holds_finalizers_says_so_and_goes_with_the_last() {
    let world = world();
    let _host = leading(trusting_host(&world));
    let steps = json!([{"in": "deleting", "release": true}]);
    let name = add_script(&world, "holder", script_spec(json!({"for": THING, "finalizer": true}), steps));
    world.create(&thing("a", json!({})));
    world.wait_for_field(THING, "a", "/metadata/finalizers/0", format!("tholepin.dev/{name}"));
    wait_until_running(&world, &name);

    world.delete(PLUGIN, &name);

    wait_for_reason(&world, &name, "FinalizersRemain", &format!("tholepin uninstall {name}"));
    world.delete(THING, "a");
    world.wait_until_gone(PLUGIN, &name);
}

#[test]
fn deleted_plugin_with_children_in_another_namespace_says_so_until_it_is_uninstalled() {
    let world = world();
    let far = world.another_namespace("far");
    let _host = leading(trusting_host(&world).flag("--namespace", far.namespace()));
    let mut spec = holding(&far);
    spec["config"]["manifest"]["controllers"][0]["finalizer"] = false.into();
    let name = add_script(&world, "holder", spec);
    world.create(&thing("a", json!({})));
    world.wait_for_field(PLUGIN, &name, "/metadata/finalizers/0", "plugins.tholepin.dev/clean-up");

    world.delete(PLUGIN, &name);

    wait_for_reason(&world, &name, "FinalizersRemain", "still carry its finalizer");
    output_of(command(&world, "uninstall").args([&name, "--yes"]));
    assert!(!world.exists(PLUGIN, &name) && world.exists(THING, "a"));
    assert_eq!(world.field(THING, "a", "/metadata/finalizers"), Value::Null);
}

#[test]
fn uninstall_finds_the_objects_of_a_folder_plugin_that_was_removed() {
    let world = World::new();
    let (far, name) = (world.another_namespace("far"), world.unique("holder"));
    let mut host = world.host().flag("--namespace", far.namespace());
    host.add(&name, &Module::script(), holding(&far));
    host.start();
    add_things(&world, &far);
    host.causing(json!({"message": "plugin removed"}), || host.remove(&name));

    output_of(command(&world, "uninstall").args([&name, "--yes"]));

    assert_eq!(world.names(THING), ["stays"]);
    assert_eq!(world.field(THING, "stays", "/metadata/finalizers"), json!(["example.com/other"]));
    assert_has(&output_of(command(&world, "uninstall").arg(&name)), &["nothing to do"]);
}

#[test]
fn uninstall_deletes_the_webhooks_of_a_dead_host_and_keeps_a_conversion_while_it_is_needed() {
    // Every kind is searched, and other tests leave kinds that cannot be read.
    let world = World::private();
    let (name, crd) = (world.unique("widgets"), format!("widgets.{}", world.group()));
    let (configuration, mut host) = (format!("tholepin-{name}"), world.host().serving_webhooks());
    host.add(&name, &Module::script(), json!({"config": widgets(&world.group()), "crds": "create"}));
    host.start();
    for kind in [MUTATING, VALIDATING] {
        world.wait_for(kind, &configuration);
    }
    // The preferred version is v2, at which this cannot be listed once the host is dead.
    world.create(&world.own_kind("Widget").object("w", json!({"spec": {"size": 1, "colour": "red"}})));
    host.kill();
    world.patch(MUTATING, &configuration, json!({"metadata": {"labels": null}}));
    let uninstall = || output_of(command(&world, "uninstall").args([&name, "--yes"]));

    assert_has(
        &uninstall(),
        &[&format!("{configuration} will be deleted"), &format!("{crd} still needs its conversion")],
    );

    assert!(!world.exists(VALIDATING, &configuration), "it has the plugin's label");
    assert!(world.exists(MUTATING, &configuration), "it lacks the plugin's label");
    assert_eq!(world.field(CRD, &crd, "/spec/conversion/strategy"), "Webhook");

    let stored = world.field(CRD, &crd, "/spec/versions/0");
    world.patch(CRD, &crd, json!({"spec": {"versions": [stored]}}));
    assert_has(&uninstall(), &["will no longer call it"]);
    assert_eq!(world.field(CRD, &crd, "/spec/conversion"), json!({"strategy": "None"}));
    assert_has(&uninstall(), &["nothing to do"]);
}
