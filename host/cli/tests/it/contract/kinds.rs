//! Kinds that come, change and go, and the less usual shapes of a kind.

use super::*;

fn reporting_size() -> Value {
    json!([{"status": {"size": "${object.spec.size}"}}])
}

fn without_status_subresource(kind: Kind) -> Value {
    let mut crd = kind.crd();
    crd["spec"]["versions"][0].as_object_mut().unwrap().remove("subresources");
    crd
}

#[test]
fn status_with_no_subresource_is_written_and_the_generation_stops_rising() {
    let world = World::new();
    let kind = world.install_crd(&without_status_subresource(world.own_kind("Widget")));
    let steps = json!([
        {"steps": reporting_size()},
        {"condition": {"type": "Ready", "status": "True"}},
        {"apply": labelled(kind.object("w", json!({})), json!({"seen": "yes"}))},
    ]);
    let host = world.run_script(json!({"for": kind}), steps);

    world.create(&kind.object("w", json!({"spec": {"size": 1}})));

    world.wait_for_condition(kind, "w", "Ready", "True");
    host.assert_at_rest(kind, "w");
    let widget = world.get(kind, "w");
    assert_eq!([&widget["status"]["size"], &widget["metadata"]["generation"]], [1, 2]);
    assert_eq!(widget["metadata"]["labels"]["seen"], "yes");
}

#[test]
fn crd_that_gains_a_status_subresource_is_followed() {
    let world = World::new();
    let kind = world.install_crd(&without_status_subresource(world.own_kind("Widget")));
    let host = world.run_script(json!({"for": kind}), reporting_size());
    world.apply(&kind.object("w", json!({"spec": {"size": 1}})));
    world.wait_for_field(kind, "w", "/status/size", 1);

    world.install_crd(&kind.crd());
    eventually("the subresource", || world.try_patch(kind, "w/status", json!({})).is_ok());
    world.apply(&kind.object("w", json!({"spec": {"size": 2}})));

    world.wait_for_field(kind, "w", "/status/size", 2);
    assert_eq!(
        world.field(kind, "w", "/status/observedGeneration"),
        world.field(kind, "w", "/metadata/generation")
    );
    host.assert_at_rest(kind, "w");
}

#[test]
fn crd_that_is_deleted_and_made_again_is_served_again() {
    let world = World::new();
    let kind = world.install_crd(&world.own_kind("Widget").crd());
    let _host = world.run_script(json!({"for": kind}), reporting_size());

    for size in [1, 2] {
        world.install_crd(&kind.crd());
        eventually("the kind to take objects", || {
            world.try_create(&kind.object("w", json!({"spec": {"size": size}})))
        });
        world.wait_for_field(kind, "w", "/status/size", size);
        world.delete(CRD, name_of(&kind.crd()));
        world.wait_until_gone(CRD, name_of(&kind.crd()));
    }
}

#[test]
fn optional_kind_reads_as_empty_until_it_is_installed() {
    let world = World::new();
    let kind = world.own_kind("Widget");
    let _host = start(&world, json!({"reads": [kind.with(json!({"optional": true}))]}));
    carry_out(
        &world,
        json!([
            {"list": kind, "as": "all"},
            {"get": kind.named("w"), "as": "one"},
            {"status": {"found": ["${all.#}", "${one.metadata.name ?? \"absent\"}"]}},
        ]),
    );
    assert_eq!(world.field(THING, "parent", "/status/found"), json!([0, "absent"]));

    world.install_crd(&kind.crd());
    world.create(&kind.object("w", json!({})));

    world.wait_for_field(THING, "parent", "/status/found", json!([1, "w"]));
}

#[test]
fn cluster_scoped_parent_owns_namespaced_children_by_reference() {
    let world = World::new();
    let kind =
        world.install_crd(&merged(world.own_kind("Widget").crd(), json!({"spec": {"scope": "Cluster"}})));
    let child =
        merged(config_map("c", json!({"a": "1"})), json!({"metadata": {"namespace": world.namespace()}}));
    let host = world.run_script(
        json!({"for": kind, "owns": [CONFIG_MAP]}),
        json!([{"child": child}, {"steps": reporting_size()}]),
    );

    let parent = world.create(&kind.object("w", json!({"spec": {"size": 1}})));

    world.wait_for_field(
        CONFIG_MAP,
        "c",
        "/metadata/ownerReferences/0/uid",
        parent["metadata"]["uid"].clone(),
    );
    world.patch(CONFIG_MAP, "c", json!({"data": {"a": "2"}}));
    world.wait_for_field(CONFIG_MAP, "c", "/data/a", "1");
    world.wait_for_field(kind, "w", "/status/size", 1);
    host.assert_at_rest(kind, "w");
}

#[test]
fn reload_may_add_a_version_to_its_crd_but_not_drop_a_stored_one() {
    let world = World::new();
    let old = world.own_kind("Widget");
    let new = Kind::new(&format!("{}/v2", world.group()), "Widget");
    let bringing = |kind: Kind, versions: Value| {
        let crd = merged(kind.crd(), json!({"spec": {"versions": versions}}));
        merged(
            script_spec(json!({"for": kind}), reporting_size()),
            json!({"config": {"manifest": {"crds": [{"text": crd.to_string()}]}}}),
        )
    };
    let version = |kind: Kind, storage: bool| {
        merged(kind.crd()["spec"]["versions"][0].clone(), json!({"storage": storage}))
    };
    let host = world.run("widgets", &Module::script(), bringing(old, json!([version(old, true)])));

    let dropping = || host.add("widgets", &Module::script(), bringing(new, json!([version(new, true)])));
    host.causing(json!({"message": "plugin not loaded", "error": "would drop the stored version"}), dropping);
    world.apply(&old.object("w", json!({"spec": {"size": 1}})));
    world.wait_for_field(old, "w", "/status/size", 1);

    host.load("widgets", &Module::script(), bringing(new, json!([version(old, false), version(new, true)])));
    world.apply(&new.object("w", json!({"spec": {"size": 2}})));
    world.wait_for_field(new, "w", "/status/size", 2);
}
