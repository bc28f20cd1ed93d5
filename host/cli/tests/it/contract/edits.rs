//! `apply`, `unapply`, `patch` and `delete` on objects that are not children.

use super::*;

fn writing(kind: Kind, more: Value) -> Value {
    json!({"writes": [kind.with(merged(json!({"verbs": ["apply", "patch", "delete"]}), more))]})
}

#[test]
fn two_parents_each_keep_an_entry_in_one_object_and_unapply_removes_only_their_own() {
    let world = World::new();
    let host = start(&world, writing(CONFIG_MAP, json!({})));
    let entry = json!([{"apply": config_map("shared", json!({"${object.metadata.name}": "here"}))}]);
    set_plan(&world, "a", entry.clone());
    set_plan(&world, "b", entry);
    world.wait_for_field(CONFIG_MAP, "shared", "/data", json!({"a": "here", "b": "here"}));
    host.assert_at_rest(THING, "a");

    set_plan(&world, "a", json!([{"unapply": CONFIG_MAP.named("shared")}]));

    world.wait_for_field(CONFIG_MAP, "shared", "/data", json!({"b": "here"}));
    host.assert_at_rest(THING, "a");
    assert_eq!(world.field(CONFIG_MAP, "shared", "/metadata/ownerReferences"), Value::Null);
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn applies_to_one_object_are_one_write_and_if_absent_skip_creates_nothing() {
    let world = World::new();
    let host = start(&world, writing(CONFIG_MAP, json!({})));

    carry_out(
        &world,
        json!([
            {"apply": config_map("c", json!({"a": "1"}))},
            {"apply": config_map("absent", json!({})), "options": {"ifAbsent": "skip"}},
            {"apply": config_map("c", json!({"b": "2"}))},
        ]),
    );

    host.assert_at_rest(THING, "parent");
    assert_eq!(world.field(CONFIG_MAP, "c", "/data"), json!({"a": "1", "b": "2"}));
    assert_eq!(world.audit().writes_to("configmaps").len(), 1);
}

#[test]
fn each_type_of_patch_is_sent_once() {
    let world = World::new();
    let host = start(&world, writing(DEPLOYMENT, json!({})));
    ["merge", "json", "strategic"].iter().for_each(|name| drop(world.create(&deployment(name, 1))));
    let patch = |name: &str, with: Value| json!({"patch": DEPLOYMENT.named(name), "with": with, "options": {"patchType": name}});
    let sidecar =
        json!({"spec": {"template": {"spec": {"containers": [{"name": "sidecar", "image": "s"}]}}}});
    host.settle();

    carry_out(
        &world,
        json!([
            patch("merge", json!({"spec": {"replicas": 2}})),
            patch("json", json!([{"op": "replace", "path": "/spec/replicas", "value": 3}])),
            patch("strategic", sidecar),
            {"patch": DEPLOYMENT.named("absent"), "with": {"spec": {"replicas": 2}}},
        ]),
    );

    host.assert_at_rest(THING, "parent");
    assert_eq!(["merge", "json"].map(|name| world.field(DEPLOYMENT, name, "/spec/replicas")), [2, 3]);
    assert_eq!(
        world.field(DEPLOYMENT, "strategic", "/spec/template/spec/containers").as_array().unwrap().len(),
        2
    );
    assert_eq!(world.audit().writes_to("deployments").len(), 3);
}

#[test]
fn status_and_scale_of_another_object_are_written_and_settle() {
    let world = World::new();
    let host = start(&world, writing(DEPLOYMENT, json!({"subresources": ["status", "scale"]})));
    world.create(&deployment("d", 1));
    let status = json!({"apply": DEPLOYMENT.object("d", json!({"status": {"collisionCount": 3}})), "options": {"subresource": "status"}});
    let scale = json!({"apply": DEPLOYMENT.object("d", json!({"spec": {"replicas": 4}})), "options": {"subresource": "scale"}});

    carry_out(&world, json!([status, scale]));
    world.wait_for_field(DEPLOYMENT, "d", "/spec/replicas", 4);
    assert_eq!(world.field(DEPLOYMENT, "d", "/status/collisionCount"), 3);
    host.assert_at_rest(THING, "parent");

    carry_out(
        &world,
        json!([{"patch": DEPLOYMENT.named("d"), "with": {"spec": {"replicas": 5}}, "options": {"subresource": "scale"}}]),
    );
    assert_eq!(world.field(DEPLOYMENT, "d", "/spec/replicas"), 5);
    host.assert_at_rest(THING, "parent");
}

#[test]
fn object_itself_is_changed_and_deleted_with_no_declaration() {
    let world = World::new();
    let host = start(&world, json!({}));

    carry_out(
        &world,
        json!([{"apply": labelled(THING.object("parent", json!({})), json!({"seen": "yes"}))}]),
    );
    assert_eq!(world.field(THING, "parent", "/metadata/labels/seen"), "yes");
    host.assert_at_rest(THING, "parent");

    set_plan(&world, "parent", json!([{"delete": THING.named("parent")}, {"status": {"done": true}}]));
    world.wait_until_gone(THING, "parent");
    host.settle();
    assert_eq!((world.exists(THING, "parent"), world.warnings().len()), (false, 0));
}

#[test]
fn verb_or_subresource_that_is_not_declared_is_refused_by_name() {
    let world = World::new();
    let _host = start(&world, json!({"writes": [DEPLOYMENT]}));
    world.create(&deployment("d", 1));

    set_plan(&world, "a", json!([{"delete": DEPLOYMENT.named("d")}]));
    set_plan(&world, "b", json!([{"apply": deployment("d", 2), "options": {"subresource": "scale"}}]));

    assert!(world.wait_for_warning(THING, "a", "InvalidPlan").contains("with the verb delete"));
    assert!(world.wait_for_warning(THING, "b", "InvalidPlan").contains("the subresource scale"));
    assert_eq!(world.audit().writes_to("deployments").len(), 0);
}

#[test]
fn delete_takes_its_propagation_and_is_not_repeated() {
    let world = World::new();
    let host = start(&world, writing(CONFIG_MAP, json!({})));
    let owner = world.create(&config_map("owner", json!({})));
    let reference = json!([merged(CONFIG_MAP.named("owner"), json!({"uid": owner["metadata"]["uid"]}))]);
    world.create(&merged(
        config_map("dependent", json!({})),
        json!({"metadata": {"ownerReferences": reference}}),
    ));

    carry_out(&world, json!([{"delete": CONFIG_MAP.named("owner"), "options": {"propagation": "Orphan"}}]));

    world.wait_until_gone(CONFIG_MAP, "owner");
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.names(CONFIG_MAP), ["dependent"]);
    assert_eq!(world.audit().writes_to("configmaps").len(), 1);
}

#[test]
fn on_error_continue_sends_the_rest_and_fails_at_the_end() {
    let world = World::new();
    let host = start(&world, writing(CONFIG_MAP, json!({})));
    let plan = |on_error: &str| {
        let refused =
            json!({"apply": config_map("bad", json!({"bad key": ""})), "options": {"onError": on_error}});
        set_plan(&world, on_error, json!([refused, {"apply": config_map(on_error, json!({}))}]));
        world.wait_for_warning(THING, on_error, "WriteFailed");
    };

    plan("stop");
    plan("continue");

    host.settle();
    assert_eq!(world.names(CONFIG_MAP), ["continue"]);
}

/// Holds the plan's one write to the ConfigMap `c` while `meanwhile` happens, and gives what is there afterwards.
fn after_a_stale_write(action: Value, meanwhile: impl Fn(&World)) -> Value {
    let world = World::new();
    let proxy = world.proxy();
    let steps = json!([
        {"get": CONFIG_MAP.named("c"), "as": "c"},
        {"if": {"$eq": ["${c.data.state}", "old"]}, "steps": [action]},
        {"status": {"saw": "${c.data.state ?? \"nothing\"}"}},
    ]);
    world.create(&config_map("c", json!({"state": "old"})));
    let _host = start_through(&world, &proxy, script_spec(for_things(writing(CONFIG_MAP, json!({}))), steps));
    let held = proxy.on("write", "configmaps").hold();
    world.create(&thing("parent", json!({})));
    held.wait_for_hit();

    meanwhile(&world);
    held.release();

    let saw = eventually("a fresh reconcile", || {
        world.field(THING, "parent", "/status/saw").as_str().map(str::to_owned)
    });
    assert_ne!(saw, "old");
    assert_eq!(world.warnings(), Vec::<Value>::new());
    world.field(CONFIG_MAP, "c", "/data")
}

fn each_edit(options: Value) -> [Value; 4] {
    let (target, json_patch) =
        (CONFIG_MAP.named("c"), json!([{"op": "add", "path": "/data/mark", "value": "x"}]));
    [
        json!({"apply": config_map("c", json!({"mark": "x"}))}),
        json!({"patch": target, "with": {"data": {"mark": "x"}}}),
        json!({"patch": target, "with": json_patch, "options": {"patchType": "json"}}),
        json!({"delete": target}),
    ]
    .map(|action| merged(action, json!({"options": options})))
}

#[test]
fn write_never_lands_on_a_new_object_of_the_same_name() {
    for action in each_edit(json!({})) {
        let replace = |world: &World| {
            world.delete(CONFIG_MAP, "c");
            world.create(&config_map("c", json!({"state": "new"})));
        };
        assert_eq!(after_a_stale_write(action.clone(), replace), json!({"state": "new"}), "{action}");
    }
}

#[test]
fn if_unchanged_write_gives_way_to_a_newer_change() {
    for action in each_edit(json!({"ifUnchanged": true})) {
        let edit = |world: &World| drop(world.patch(CONFIG_MAP, "c", json!({"data": {"state": "new"}})));
        assert_eq!(after_a_stale_write(action.clone(), edit), json!({"state": "new"}), "{action}");
    }
}

#[test]
fn apply_never_brings_a_deleted_object_back() {
    let [apply, ..] = each_edit(json!({}));
    assert_eq!(after_a_stale_write(apply, |world| world.delete(CONFIG_MAP, "c")), Value::Null);
}
