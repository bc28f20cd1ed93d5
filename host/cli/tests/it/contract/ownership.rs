//! Whose child an object is.

use super::*;

fn child(name: &str) -> Value {
    json!({"child": config_map(name, json!({"parent": "${object.metadata.name}"}))})
}

#[test]
fn of_two_parents_that_want_one_child_at_once_one_has_it_and_the_other_when_it_is_freed() {
    let world = World::new();
    let proxy = world.proxy();
    let _host = start_through(
        &world,
        &proxy,
        script_spec(for_things(json!({"owns": [CONFIG_MAP]})), json!([child("shared")])),
    );
    let creates = proxy.on("apply", "configmaps").hold();
    world.create_all([thing("a", json!({})), thing("b", json!({}))]);
    creates.wait_for_hits(2);

    creates.release();

    let (winner, loser) =
        if world.wait_for(CONFIG_MAP, "shared")["data"]["parent"] == "a" { ("a", "b") } else { ("b", "a") };
    assert!(
        world
            .wait_for_warning(THING, loser, "ErrResourceExists")
            .contains(&format!("belongs to Thing {winner}"))
    );
    assert_eq!(world.field(CONFIG_MAP, "shared", "/metadata/ownerReferences/0/name"), winner);
    world.delete(THING, winner);
    world.wait_for_field(CONFIG_MAP, "shared", "/data/parent", loser);
}

#[test]
fn prune_leaves_what_only_looks_like_a_child_and_another_plugins_children() {
    let world = World::new();
    let mut host = world.host();
    for name in ["one", "two"] {
        let steps = json!([child(name), {"prune": CONFIG_MAP}]);
        host.add(name, &Module::script(), script_spec(for_things(json!({"owns": [CONFIG_MAP]})), steps));
    }
    host.start();
    let parent = world.create(&thing("parent", json!({})));
    let owners = world.wait_for(CONFIG_MAP, "one")["metadata"]["ownerReferences"].clone();

    world.create(&labelled(
        config_map("labelled", json!({})),
        json!({"tholepin.dev/owner": parent["metadata"]["uid"]}),
    ));
    world.create(&merged(
        config_map("referring", json!({})),
        json!({"metadata": {"ownerReferences": owners}}),
    ));

    world.wait_for(CONFIG_MAP, "two");
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.names(CONFIG_MAP), ["labelled", "one", "referring", "two"]);
    assert_eq!(world.audit().writes().len(), 2);
}

#[test]
fn child_that_is_renamed_onto_a_taken_name_is_not_pruned() {
    let world = World::new();
    let host = start(&world, json!({"owns": [CONFIG_MAP]}));
    let stranger = world.create(&config_map("taken", json!({})));
    carry_out(&world, json!([child("working")]));

    set_plan(&world, "parent", json!([child("taken"), {"prune": CONFIG_MAP}]));

    world.wait_for_warning(THING, "parent", "ErrResourceExists");
    host.settle();
    assert!(world.exists(CONFIG_MAP, "working"));
    assert_eq!(world.get(CONFIG_MAP, "taken"), stranger);
    world.delete(CONFIG_MAP, "taken");
    eventually_eq(|| world.names(CONFIG_MAP), ["taken"]);
}

#[test]
fn adopt_takes_only_an_ownerless_object_and_orphan_lets_it_go() {
    let world = World::new();
    let host = start(&world, json!({"owns": [CONFIG_MAP]}));
    let before = world.create(&config_map("c", json!({"theirs": "1"})));
    let adopting = json!([merged(child("c"), json!({"options": {"adopt": true}}))]);

    carry_out(&world, adopting.clone());
    assert_eq!(world.field(CONFIG_MAP, "c", "/data"), json!({"theirs": "1", "parent": "parent"}));
    assert_eq!(uid(&world, CONFIG_MAP, "c"), before["metadata"]["uid"]);
    set_plan(&world, "rival", adopting);
    world.wait_for_warning(THING, "rival", "ErrResourceExists");
    world.delete(THING, "rival");

    host.settle();
    carry_out(&world, json!([{"orphan": CONFIG_MAP.named("c")}, {"prune": CONFIG_MAP}]));
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.field(CONFIG_MAP, "c", "/metadata/ownerReferences"), Value::Null);
    assert_eq!(world.field(CONFIG_MAP, "c", "/data/parent"), "parent");
}

/// Deletes the parent so, while the host hears only of what happens to the child.
fn deleted_parent_claims_nothing(propagation: &str, child_afterwards: impl Fn(&World)) {
    let world = World::new();
    let proxy = world.proxy();
    let steps = json!([merged(child("c"), json!({"options": {"adopt": true}}))]);
    let host = start_through(&world, &proxy, script_spec(for_things(json!({"owns": [CONFIG_MAP]})), steps));
    world.create(&thing("parent", json!({})));
    world.wait_for(CONFIG_MAP, "c");
    host.settle();
    let audit = world.audit_from_now();
    proxy.watches("things").hold();

    world.delete_with(THING, "parent", propagation);

    child_afterwards(&world);
    eventually("the parent to be confirmed", || !audit.with_verb("get", "things").is_empty());
    proxy.watches("things").release();
    host.settle();
    audit.assert_no_writes();
}

#[test]
fn parent_that_is_deleted_in_the_foreground_makes_no_child_again() {
    deleted_parent_claims_nothing("Foreground", |world| world.wait_until_gone(CONFIG_MAP, "c"));
}

#[test]
fn parent_that_is_deleted_with_orphans_claims_no_child_again() {
    deleted_parent_claims_nothing("Orphan", |world| {
        world.wait_for_field(CONFIG_MAP, "c", "/metadata/ownerReferences", Value::Null)
    });
}

#[test]
fn edit_that_arrives_before_the_object_that_it_names_deletes_nothing() {
    let world = World::new();
    let proxy = world.proxy();
    let steps = json!([
        {"get": CONFIG_MAP.named("${object.spec.source}"), "as": "source"},
        {"if": "${source}", "child": SECRET.object("derived", json!({"stringData": {"from": "${object.spec.source}"}}))},
        {"prune": SECRET},
    ]);
    let _host = start_through(
        &world,
        &proxy,
        script_spec(for_things(json!({"owns": [SECRET], "reads": [CONFIG_MAP]})), steps),
    );
    world.create(&config_map("old", json!({})));
    world.apply(&thing("parent", json!({"source": "old"})));
    world.wait_for(SECRET, "derived");
    proxy.watches("configmaps").hold();

    world.create(&config_map("new", json!({})));
    world.apply(&thing("parent", json!({"source": "new"})));

    eventually("the absence to be confirmed", || !world.audit().with_verb("get", "configmaps").is_empty());
    proxy.watches("configmaps").release();
    world.wait_for_field(SECRET, "derived", "/data/from", "bmV3");
    assert_eq!(world.audit().with_verb("delete", "secrets").len(), 0);
}

/// A host that also serves a second namespace, and a child in that one.
pub(super) fn across_namespaces(world: &World, owns: Value) -> (Host, Api, Value) {
    let other = world.another_namespace("other");
    let mut host = world.host().flag("--namespace", other.namespace());
    host.add("script", &Module::script(), script_spec(for_things(json!({"owns": owns})), json!([])));
    host.start();
    let child = merged(child("far"), json!({"child": {"metadata": {"namespace": other.namespace()}}}));
    (host, other, child)
}

#[test]
fn children_that_a_reference_cannot_reach_are_tracked_by_label_and_go_with_their_parent() {
    let world = World::new();
    let (host, other, far) = across_namespaces(&world, json!([CONFIG_MAP, CLUSTER_ROLE]));
    let role = world.unique("role");
    carry_out(&world, json!([far, {"child": CLUSTER_ROLE.object(&role, json!({}))}, {"prune": CONFIG_MAP}]));
    let labels = other.field(CONFIG_MAP, "far", "/metadata/labels");
    assert_eq!(labels, json!({"tholepin.dev/owner": uid(&world, THING, "parent")}));
    assert_eq!(world.field(THING, "parent", "/metadata/finalizers"), json!(["children.tholepin.dev/script"]));
    other.create(&labelled(config_map("copy", json!({})), labels));
    other.delete(CONFIG_MAP, "far");
    other.wait_for(CONFIG_MAP, "far");
    host.assert_at_rest(THING, "parent");

    world.delete(THING, "parent");

    world.wait_until_gone(THING, "parent");
    assert_eq!(other.names(CONFIG_MAP), ["copy"]);
    assert!(!world.exists(CLUSTER_ROLE, &role));
}

#[test]
fn finalizer_of_tracked_children_goes_with_the_last_of_them() {
    let world = World::new();
    let (_host, other, far) = across_namespaces(&world, json!([CONFIG_MAP]));
    carry_out(&world, json!([far]));

    carry_out(&world, json!([{"prune": CONFIG_MAP}]));

    world.wait_for_field(THING, "parent", "/metadata/finalizers", Value::Null);
    assert!(!other.exists(CONFIG_MAP, "far"));
}

#[test]
fn tracked_child_stays_when_its_parent_is_deleted_with_orphans() {
    let world = World::new();
    let (_host, other, far) = across_namespaces(&world, json!([CONFIG_MAP]));
    carry_out(&world, json!([far]));

    world.delete_with(THING, "parent", "Orphan");

    world.wait_until_gone(THING, "parent");
    assert_eq!(other.wait_for(CONFIG_MAP, "far")["metadata"].get("labels"), None);
}

#[test]
fn child_outside_its_selector_is_refused_and_one_that_loses_its_label_is_repaired() {
    let world = World::new();
    let host = start(&world, json!({"owns": [CONFIG_MAP.with(json!({"selector": "app=web"}))]}));
    set_plan(&world, "parent", json!([child("c")]));
    assert!(world.wait_for_warning(THING, "parent", "InvalidPlan").contains("app=web"));

    carry_out(&world, json!([{"child": labelled(config_map("c", json!({})), json!({"app": "web"}))}]));
    world.patch(CONFIG_MAP, "c", json!({"metadata": {"labels": null}}));

    world.wait_for_field(CONFIG_MAP, "c", "/metadata/labels/app", "web");
    host.assert_at_rest(THING, "parent");
}
