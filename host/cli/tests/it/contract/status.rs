//! The status and its conditions.

use super::*;

fn set_condition(name: &str, status: &str) -> Value {
    json!({"condition": {"type": name, "status": status}})
}

/// A kind whose status has exactly these properties.
fn kind_with_status(world: &World, properties: Value) -> Kind {
    let mut crd = world.own_kind("Widget").crd();
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"type": "object", "properties": {"spec": spec, "status": {"type": "object", "properties": properties}}});
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"] = schema;
    world.install_crd(&crd)
}

fn conditions_schema(list: Value) -> Value {
    let text = json!({"type": "string"});
    let properties =
        json!({"type": text, "status": text, "reason": text, "message": text, "lastTransitionTime": text});
    merged(
        json!({"type": "array", "items": {"type": "object", "required": ["type"], "properties": properties}}),
        list,
    )
}

#[test]
fn field_that_the_plan_drops_goes_but_a_plan_with_only_a_condition_drops_none() {
    let world = World::new();
    let host = start(&world, json!({}));
    carry_out(&world, json!([{"status": {"kept": 1, "dropped": 1}}, set_condition("Old", "True")]));
    world.patch_status(THING, "parent", json!({"theirs": 1}));
    let present =
        || ["kept", "dropped", "theirs"].map(|name| world.get(THING, "parent")["status"].get(name).is_some());

    set_plan(&world, "parent", json!([set_condition("Ready", "True")]));
    world.wait_for_condition(THING, "parent", "Ready", "True");
    assert_eq!(present(), [true, true, true]);

    carry_out(&world, json!([{"status": {"kept": 1}}, {"removeCondition": "Old"}]));
    assert_eq!(present(), [true, false, true]);
    let parent = world.get(THING, "parent");
    assert_eq!(
        (condition(&parent, "Old"), &condition(&parent, "Ready")["status"]),
        (Value::Null, &json!("True"))
    );
    host.assert_at_rest(THING, "parent");
}

#[test]
fn status_that_needed_no_write_is_written_once_the_plan_or_the_object_differs() {
    let world = World::new();
    world.create(&config_map("source", json!({"mode": "a"})));
    let steps = json!([{"get": CONFIG_MAP.named("source"), "as": "source"}, {"status": {"mode": "${source.data.mode}"}}]);
    let host = world.run_script(json!({"for": THING, "reads": [CONFIG_MAP]}), steps);
    world.create(&thing("a", json!({})));
    let rest_at = |mode: &str| {
        world.wait_for_field(THING, "a", "/status/mode", mode);
        for round in 0..2 {
            host.settle();
            let (calls, before) = (host.reconciles("script/Thing"), world.get(THING, "a"));
            world.patch(CONFIG_MAP, "source", json!({"data": {"other": format!("{calls} {round}")}}));
            eventually("a reconcile", || host.reconciles("script/Thing") > calls);
            assert_eq!(world.get(THING, "a"), before);
        }
    };
    rest_at("a");

    world.patch(CONFIG_MAP, "source", json!({"data": {"mode": "b"}}));
    rest_at("b");

    world.patch_status(THING, "a", json!({"mode": "theirs"}));
    world.patch(CONFIG_MAP, "source", json!({"data": {"other": "last"}}));
    world.wait_for_field(THING, "a", "/status/mode", "b");
}

#[test]
fn condition_keeps_its_time_until_its_status_changes() {
    let world = World::new();
    let host = start(&world, json!({}));
    carry_out(&world, json!([set_condition("Ready", "True")]));
    let long_ago = "2020-01-01T00:00:00Z";
    let since = "/status/conditions/0/lastTransitionTime";
    world.patch(THING, "parent/status", json!([{"op": "replace", "path": since, "value": long_ago}]));
    host.assert_at_rest(THING, "parent");

    carry_out(&world, json!([{"condition": {"type": "Ready", "status": "True", "message": "still"}}]));
    assert_eq!(world.field(THING, "parent", since), long_ago);

    carry_out(&world, json!([set_condition("Ready", "False")]));
    assert_ne!(world.field(THING, "parent", since), long_ago);
}

fn two_plugins_share_conditions(list: Value) {
    let world = World::new();
    let kind = kind_with_status(
        &world,
        json!({"conditions": conditions_schema(list), "observedGeneration": {"type": "integer"}}),
    );
    let mut host = world.host();
    for (plugin, name) in [("one", "First"), ("two", "Second")] {
        let steps = json!([set_condition(name, "${object.spec.truth}")]);
        host.add(plugin, &Module::script(), script_spec(json!({"for": kind}), steps));
    }
    host.start();

    for truth in ["True", "False"] {
        world.apply(&kind.object("w", json!({"spec": {"truth": truth}})));
        world.wait_for_condition(kind, "w", "First", truth);
        world.wait_for_condition(kind, "w", "Second", truth);
        host.assert_at_rest(kind, "w");
    }
    let audit = world.audit_from_now();
    host.restart();
    host.assert_at_rest(kind, "w");
    audit.assert_no_writes();
    assert_eq!(world.field(kind, "w", "/status/conditions").as_array().unwrap().len(), 2);
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn two_plugins_share_a_keyed_list_of_conditions() {
    two_plugins_share_conditions(
        json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}),
    );
}

#[test]
fn two_plugins_share_an_atomic_list_of_conditions() {
    two_plugins_share_conditions(json!({}));
}

#[test]
fn status_of_a_schema_with_no_observed_generation_is_written_and_can_be_emptied() {
    let world = World::new();
    let kind = kind_with_status(&world, json!({"phase": {"type": "string"}}));
    let mut host =
        world.run_script(json!({"for": kind}), json!([{"status": {"phase": "${object.spec.phase}"}}]));
    world.apply(&kind.object("w", json!({"spec": {"phase": "Up"}})));
    world.wait_for_field(kind, "w", "/status", json!({"phase": "Up"}));
    let audit = world.audit_from_now();
    host.restart();
    host.assert_at_rest(kind, "w");
    audit.assert_no_writes();

    world.apply(&kind.object("w", json!({"spec": {"other": 1}})));

    world.wait_for_field(kind, "w", "/status/phase", Value::Null);
    host.assert_at_rest(kind, "w");
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn status_never_claims_a_generation_that_the_plugin_did_not_see() {
    let world = World::new();
    let proxy = world.proxy();
    let steps = json!([{"status": {"size": "${object.spec.size}"}}]);
    let _host = start_through(&world, &proxy, script_spec(for_things(json!({})), steps));
    let first = proxy.on("write", "things/status").once().hold();
    let second = proxy.on("write", "things/status").hold();
    world.apply(&thing("a", json!({"size": 1})));
    first.wait_for_hit();

    world.apply(&thing("a", json!({"size": 2})));
    first.release();

    second.wait_for_hit();
    assert_eq!(world.field(THING, "a", "/status"), Value::Null);
    second.release();
    world.wait_for_field(THING, "a", "/status", json!({"size": 2, "observedGeneration": 2}));
    assert_eq!(world.warnings(), Vec::<Value>::new());
}

#[test]
fn failure_condition_shows_a_failure_and_goes_with_it() {
    let world = World::new();
    let host = start(&world, json!({"failureCondition": "Healthy"}));
    carry_out(&world, json!([{"status": {"phase": "Up"}}]));

    set_plan(
        &world,
        "parent",
        json!([{"fail": "no good", "options": {"reason": "Hopeless", "permanent": true}}]),
    );
    let shown = world.wait_for_condition(THING, "parent", "Healthy", "False");
    assert_eq!([&shown["reason"], &shown["message"]], ["Hopeless", "no good"]);
    assert_eq!(world.field(THING, "parent", "/status/phase"), "Up");

    carry_out(&world, json!([]));
    assert_eq!(condition(&world.get(THING, "parent"), "Healthy"), Value::Null);
    host.assert_at_rest(THING, "parent");
}

#[test]
fn failure_whose_message_keeps_changing_does_not_wake_itself() {
    let world = World::new();
    let host = start(&world, json!({"failureCondition": "Ready"}));

    set_plan(
        &world,
        "parent",
        json!([{"random": 8, "as": "id"}, {"fail": "request ${id}", "options": {"retryAfterMs": 3_600_000}}]),
    );

    world.wait_for_condition(THING, "parent", "Ready", "False");
    host.settle();
    assert_eq!(host.reconciles("script/Thing"), 1);
}

#[test]
fn plugin_that_sets_one_condition_leaves_another_controllers_observed_generation_alone() {
    let world = World::new();
    world.create(&thing("a", json!({"truth": "True"})));
    world.patch_status(THING, "a", json!({"observedGeneration": 1}));
    let host =
        world.run_script(for_things(json!({})), json!([set_condition("Audited", "${object.spec.truth}")]));
    world.wait_for_condition(THING, "a", "Audited", "True");

    world.patch(THING, "a", json!({"spec": {"truth": "False"}}));

    assert_eq!(world.wait_for_condition(THING, "a", "Audited", "False")["observedGeneration"], 2);
    assert_eq!(world.field(THING, "a", "/status/observedGeneration"), 1);
    host.assert_at_rest(THING, "a");
}

#[test]
fn status_is_written_whatever_types_the_schema_gives_the_fields_that_the_host_fills() {
    let world = World::new();
    let text = json!({"type": "string"});
    let properties = json!({"type": text, "status": text, "lastTransitionTime": {"type": "integer"}, "observedGeneration": text});
    let conditions = json!({"type": "array", "items": {"type": "object", "properties": properties}});
    let kind = kind_with_status(
        &world,
        json!({"phase": text, "observedGeneration": text, "conditions": conditions}),
    );
    let status = json!({"phase": "Up", "observedGeneration": "${object.spec.own}"});
    let mut host =
        world.run_script(json!({"for": kind}), json!([{"status": status}, set_condition("Ready", "True")]));

    world.create_all([kind.object("w", json!({})), kind.object("own", json!({"spec": {"own": "g1"}}))]);

    let expected = json!({"phase": "Up", "conditions": [{"type": "Ready", "status": "True"}]});
    world.wait_for_field(kind, "w", "/status", expected.clone());
    world.wait_for_field(kind, "own", "/status", merged(expected, json!({"observedGeneration": "g1"})));
    let audit = world.audit_from_now();
    host.restart();
    host.assert_at_rest(kind, "w");
    audit.assert_no_writes();
}
