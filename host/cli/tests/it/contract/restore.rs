//! Ownership through a restore, a rename, a retired API version and a suspension.

use super::ownership::across_namespaces;
use super::*;

/// An object as a backup brings it back: with a new uid, and written by someone else.
fn restored(object: &Value) -> Value {
    merged(object.clone(), json!({"metadata": {"uid": null, "resourceVersion": null, "managedFields": null}}))
}

/// Deletes the parent while no host runs, and gives it as it was.
fn lose_parent(world: &World) -> Value {
    let parent = world.get(THING, "parent");
    world.patch(THING, "parent", json!({"metadata": {"finalizers": null}}));
    world.delete(THING, "parent");
    parent
}

fn owner_of(api: &Api, name: &str) -> Value {
    api.get(CONFIG_MAP, name)["metadata"]["labels"]["tholepin.dev/owner"].clone()
}

#[test]
fn restored_parent_has_its_children_again_and_a_copy_is_left_alone() {
    let world = World::new();
    let (mut host, other, far) = across_namespaces(&world, json!([CONFIG_MAP]));
    let generated = CONFIG_MAP.with(json!({"metadata": {"namespace": other.namespace()}}));
    let plan =
        json!([{"children": CONFIG_MAP, "as": "have"}, far, {"unless": "${have}", "create": generated}]);
    carry_out(&world, plan);
    host.settle();
    host.stop();
    let (parent, children) = (lose_parent(&world), other.list(CONFIG_MAP));
    for child in &children {
        other.delete(CONFIG_MAP, name_of(child));
        other.create(&restored(child));
    }
    let copy = other.create(&merged(restored(&children[0]), json!({"metadata": {"name": "copy"}})));
    let new_uid = world.create(&restored(&parent))["metadata"]["uid"].clone();
    let audit = world.audit_from_now();

    host.start();

    children.iter().for_each(|child| eventually_eq(|| owner_of(&other, name_of(child)), new_uid.clone()));
    host.assert_at_rest(THING, "parent");
    assert_eq!((children.len(), audit.creates("configmaps").len(), world.warnings().len()), (2, 0, 0));
    set_plan(&world, "parent", json!([merged(far, json!({"child": {"metadata": {"name": "copy"}}}))]));
    world.wait_for_warning(THING, "parent", "ErrResourceExists");
    world.delete(THING, "parent");
    world.wait_until_gone(THING, "parent");
    assert_eq!(other.list(CONFIG_MAP), [copy]);
}

#[test]
fn child_that_is_restored_without_its_parent_is_updated_and_deleted_with_it() {
    let world = World::new();
    let (mut host, other, far) = across_namespaces(&world, json!([CONFIG_MAP]));
    carry_out(&world, json!([far]));
    host.settle();
    let restore_alone = |host: &mut Host| {
        host.stop();
        let child = other.get(CONFIG_MAP, "far");
        other.delete(CONFIG_MAP, "far");
        other.create(&restored(&child));
    };
    restore_alone(&mut host);
    let copy = merged(restored(&other.get(CONFIG_MAP, "far")), json!({"metadata": {"name": "copy"}}));
    let copy = other.create(&copy);
    set_plan(&world, "parent", json!([merged(far, json!({"child": {"data": {"more": "yes"}}}))]));

    host.start();
    eventually_eq(|| other.field(CONFIG_MAP, "far", "/data/more"), json!("yes"));
    host.assert_at_rest(THING, "parent");
    restore_alone(&mut host);
    world.delete(THING, "parent");
    host.start();

    world.wait_until_gone(THING, "parent");
    assert_eq!((other.list(CONFIG_MAP), world.warnings()), (vec![copy], Vec::new()));
}

#[test]
fn child_that_the_first_release_marked_works_on_and_survives_a_restore() {
    let world = World::new();
    let (mut host, other, far) = across_namespaces(&world, json!([CONFIG_MAP]));
    carry_out(&world, json!([far]));
    let as_released = |uid: &Value| {
        let child =
            labelled(config_map("far", json!({"parent": "parent"})), json!({"tholepin.dev/owner": uid}));
        other.delete(CONFIG_MAP, "far");
        other.apply_as("tholepin/script", &child)["metadata"]["uid"].clone()
    };
    for is_restored in [false, true] {
        host.stop();
        let child = as_released(&uid(&world, THING, "parent"));
        if is_restored {
            world.create(&restored(&lose_parent(&world)));
        }

        host.start();

        eventually("the child to be marked", || {
            other.field(CONFIG_MAP, "far", "/metadata/annotations").is_object()
        });
        host.assert_at_rest(THING, "parent");
        assert_eq!(
            (uid(&other, CONFIG_MAP, "far"), owner_of(&other, "far")),
            (child, uid(&world, THING, "parent"))
        );
    }
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn owner_references_follow_the_parents_api_version_and_no_child_is_recreated() {
    // A garbage collector that looks for the owner at the retired version takes the 404 for its absence.
    let world = World::private();
    let (old, mut crd) = (world.own_kind("Widget"), world.own_kind("Widget").crd());
    let new = Kind::new(&format!("{}/v2", world.group()), "Widget");
    let second = merged(crd["spec"]["versions"][0].clone(), json!({"name": "v2", "storage": false}));
    crd["spec"]["versions"].as_array_mut().unwrap().push(second);
    world.install_crd(&crd);
    let child =
        |name, strategy| json!({"child": config_map(name, json!({})), "options": {"strategy": strategy}});
    let steps = json!([
        {"children": CONFIG_MAP, "as": "have"}, {"unless": "${have}", "create": CONFIG_MAP},
        child("a", "recreate"), child("b", "createOnly"), child("c", "inPlace"),
    ]);
    let spec = |kind| script_spec(json!({"for": kind, "owns": [CONFIG_MAP]}), steps.clone());
    let host = world.run("script", &Module::script(), spec(old));
    world.create(&old.object("w", json!({})));
    eventually_eq(|| world.names(CONFIG_MAP).len(), 4);
    host.settle();
    let audit = world.audit_from_now();

    crd["spec"]["versions"][0]["served"] = false.into();
    world.apply(&crd);
    host.load("script", &Module::script(), spec(new));

    for name in world.names(CONFIG_MAP) {
        world.wait_for_field(CONFIG_MAP, &name, "/metadata/ownerReferences/0/apiVersion", new.api_version);
    }
    host.assert_at_rest(new, "w");
    assert_eq!((audit.creates("configmaps").len(), audit.with_verb("delete", "configmaps").len()), (0, 0));
}

#[test]
fn renamed_plugin_takes_over_children_fields_and_finalizers() {
    let world = World::new();
    let other = world.another_namespace("other");
    let controller = for_things(json!({"owns": [CONFIG_MAP], "writes": [SECRET], "finalizer": true}));
    let far = merged(config_map("far", json!({})), json!({"metadata": {"namespace": other.namespace()}}));
    let spec = |tag: &str| {
        let steps = json!([
            {"in": "deleting", "steps": [{"release": true}, {"return": true}]},
            {"child": far}, {"child": config_map("near", json!({tag: "1"}))},
            {"apply": SECRET.object("shared", json!({"stringData": {tag: "1"}}))}, {"status": {tag: 1}},
        ]);
        script_spec(controller.clone(), steps)
    };
    let mut host = world.host().flag("--namespace", other.namespace());
    host.add("old", &Module::script(), spec("old"));
    host.start();
    world.create(&thing("parent", json!({})));
    world.wait_for_field(THING, "parent", "/status/old", 1);
    host.causing(json!({"message": "plugin removed"}), || host.remove("old"));
    let audit = world.audit_from_now();

    host.load(
        "new",
        &Module::script(),
        merged(spec("new"), json!({"takeOver": {"fieldManagers": ["tholepin/old"]}})),
    );

    world.wait_for_field(THING, "parent", "/status", json!({"new": 1, "observedGeneration": 1}));
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.field(CONFIG_MAP, "near", "/data"), json!({"new": "1"}));
    assert_eq!(world.field(SECRET, "shared", "/data"), json!({"new": "MQ=="}));
    let finalizers = world.field(THING, "parent", "/metadata/finalizers");
    assert_eq!(finalizers, json!(["tholepin.dev/new", "children.tholepin.dev/new"]));
    assert_eq!((audit.creates("configmaps").len(), world.warnings().len()), (0, 0));
    world.delete(THING, "parent");
    world.wait_until_gone(THING, "parent");
    assert!(!other.exists(CONFIG_MAP, "far"));
}

#[test]
fn tracked_child_stays_when_its_parent_is_deleted_with_orphans_during_a_suspension() {
    let world = World::new();
    let (host, other, far) = across_namespaces(&world, json!([CONFIG_MAP]));
    carry_out(&world, json!([far]));
    let spec = script_spec(for_things(json!({"owns": [CONFIG_MAP]})), json!([]));
    host.load("script", &Module::script(), merged(spec.clone(), json!({"suspend": true})));

    world.delete_with(THING, "parent", "Orphan");
    world.wait_for_field(THING, "parent", "/metadata/finalizers", json!(["children.tholepin.dev/script"]));
    host.settle();
    host.load("script", &Module::script(), spec);

    world.wait_until_gone(THING, "parent");
    assert!(other.exists(CONFIG_MAP, "far"));
}

#[test]
fn object_that_never_had_a_plan_can_be_deleted_and_another_says_how_to_get_out() {
    let world = World::new();
    let steps = json!([{"if": "${object.spec.unfit}", "fail": "size is no number", "options": {"permanent": true}}, {"status": {}}]);
    let mut host = world.run_script(for_things(json!({"finalizer": true})), steps);
    world.create_all([thing("never", json!({"unfit": true})), thing("once", json!({}))]);
    world.wait_for_warning(THING, "never", "ReconcileFailed");
    world.wait_for_field(THING, "once", "/status/observedGeneration", 1);
    world.patch(THING, "once", json!({"spec": {"unfit": true}}));
    host.restart();
    host.settle();

    ["never", "once"].into_iter().for_each(|name| world.delete(THING, name));

    world.wait_until_gone(THING, "never");
    eventually("advice", || {
        let events = world.events(THING, "once");
        events.iter().any(|event| {
            event["message"].as_str().unwrap().contains("removing the finalizer tholepin.dev/script")
        })
    });
}
