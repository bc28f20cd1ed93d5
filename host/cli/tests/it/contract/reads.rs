//! Reads are watches.

use super::*;

/// Steps that log their object's name, and show the names that `read` finds in `status.found`.
fn listing(read: Value) -> Value {
    json!([merged(read, json!({"as": "found"})), {"status": {"found": "${found.*.metadata.name}"}}])
}

#[test]
fn object_that_appears_changes_and_goes_wakes_its_readers_and_no_other() {
    let world = World::new();
    let steps = json!([
        {"log": "called for ${object.metadata.name}"},
        {"get": CONFIG_MAP.named("${object.spec.source}"), "as": "source"},
        {"status": {"mode": "${source.data.mode ?? \"absent\"}"}},
    ]);
    let host = world.run_script(for_things(json!({"reads": [CONFIG_MAP]})), steps);
    world.apply(&thing("reader", json!({"source": "settings"})));
    world.apply(&thing("bystander", json!({"source": "settings"})));
    world.wait_for_field(THING, "bystander", "/status/mode", "absent");
    world.apply(&thing("bystander", json!({"source": "elsewhere"})));
    world.wait_for_field(THING, "bystander", "/status/observedGeneration", 2);
    world.wait_for_field(THING, "reader", "/status/mode", "absent");
    host.settle();
    let bystander_calls = || host.logged(json!({"message": "called for bystander"})).len();
    let before = bystander_calls();

    for mode in ["slow", "fast"] {
        world.apply(&config_map("settings", json!({"mode": mode})));
        world.wait_for_field(THING, "reader", "/status/mode", mode);
    }
    world.delete(CONFIG_MAP, "settings");
    world.wait_for_field(THING, "reader", "/status/mode", "absent");

    assert_eq!(bystander_calls(), before);
}

#[test]
fn object_that_enters_or_leaves_a_listed_selector_wakes_the_reader() {
    let world = World::new();
    let _host = start(&world, json!({"reads": [CONFIG_MAP]}));
    let expression = json!({"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["db"]}]});
    let lists = [
        ("text", json!({"labels": "tier in (web,cache)"})),
        ("object", json!({"labels": expression})),
        ("field", json!({"fields": {"data.tier": "web"}})),
    ];
    for (name, options) in &lists {
        set_plan(&world, name, listing(json!({"list": CONFIG_MAP, "options": options})));
    }

    for (tier, found) in [("db", json!([])), ("web", json!(["c"])), ("db", json!([]))] {
        world.apply(&labelled(config_map("c", json!({"tier": tier})), json!({"tier": tier})));
        lists.iter().for_each(|(name, _)| world.wait_for_field(THING, name, "/status/found", found.clone()));
    }
}

#[test]
fn list_covers_its_own_namespace_another_or_all_that_are_granted() {
    let world = World::new();
    let (granted, hidden) = (world.another_namespace("granted"), world.another_namespace("hidden"));
    for (api, name) in [(&*world, "own"), (&granted, "granted"), (&hidden, "hidden")] {
        api.create(&config_map(name, json!({})));
    }
    let mut host = world.host().flag("--namespace", granted.namespace());
    host.add("script", &Module::script(), script_spec(for_things(json!({"reads": [CONFIG_MAP]})), json!([])));
    host.start();
    let list = |name: &str, options: Value| {
        set_plan(&world, name, listing(json!({"list": CONFIG_MAP, "options": options})))
    };

    list("own", json!({}));
    list("other", json!({"namespace": granted.namespace()}));
    list("all", json!({"allNamespaces": true}));
    list("hidden", json!({"namespace": hidden.namespace()}));

    world.wait_for_field(THING, "own", "/status/found", json!(["own"]));
    world.wait_for_field(THING, "other", "/status/found", json!(["granted"]));
    world.wait_for_field(THING, "all", "/status/found", json!(["own", "granted"]));
    assert!(world.wait_for_warning(THING, "hidden", "InvalidRead").contains("is not granted the namespace"));
}

#[test]
fn read_of_an_undeclared_kind_names_the_missing_declaration() {
    let world = World::new();
    let _host = start(&world, json!({}));

    set_plan(&world, "parent", json!([{"get": SECRET.named("token")}]));

    let expected =
        r#"cannot read Secret token: add {apiVersion: v1, kind: Secret} to "reads" in its manifest"#;
    assert_eq!(world.wait_for_warning(THING, "parent", "InvalidRead"), expected);
}

#[test]
fn live_get_sees_what_the_cache_does_not_yet() {
    let world = World::new();
    let proxy = world.proxy();
    let _host =
        start_through(&world, &proxy, script_spec(for_things(json!({"reads": [CONFIG_MAP]})), json!([])));
    proxy.watches("configmaps").hold();
    world.create(&config_map("c", json!({"a": "1"})));

    carry_out(
        &world,
        json!([
            {"get": CONFIG_MAP.named("c"), "as": "cached"},
            {"get": CONFIG_MAP.named("c"), "options": {"live": true}, "as": "live"},
            {"status": {"seen": ["${cached.data.a ?? \"absent\"}", "${live.data.a}"]}},
        ]),
    );

    assert_eq!(world.field(THING, "parent", "/status/seen"), json!(["absent", "1"]));
}

#[test]
fn uncached_kind_is_read_live_and_never_watched() {
    let world = World::new();
    let host = start(&world, json!({"owns": [CONFIG_MAP.with(json!({"cache": "none"}))]}));
    world.create(&config_map("stranger", json!({})));

    carry_out(
        &world,
        json!([{"child": config_map("child", json!({}))}, {"steps": listing(json!({"list": CONFIG_MAP}))}]),
    );

    world.wait_for_field(THING, "parent", "/status/found", json!(["child", "stranger"]));
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.audit().watches("configmaps").len(), 0);
}

#[test]
fn narrow_reader_has_a_narrow_watch_and_sees_no_more_when_a_neighbour_widens_it() {
    let world = World::new();
    world.create(&labelled(config_map("selected", json!({"a": "1"})), json!({"app": "web"})));
    world.create(&config_map("other", json!({"a": "1"})));
    let reading = |entry: Value, field: &str| {
        let report = json!({"status": {field: {"names": "${all.*.metadata.name}", "data": "${all.0.data ?? \"none\"}"}}});
        script_spec(
            for_things(json!({"reads": [CONFIG_MAP.with(entry)]})),
            json!([{"list": CONFIG_MAP, "as": "all"}, report]),
        )
    };
    let host = world.run(
        "narrow",
        &Module::script(),
        reading(json!({"selector": "app=web", "cache": "metadata"}), "narrow"),
    );
    world.create(&thing("parent", json!({})));
    let narrow = json!({"names": ["selected"], "data": "none"});
    world.wait_for_field(THING, "parent", "/status/narrow", narrow.clone());
    assert!(
        world.audit().lists("configmaps").iter().all(|list| list.uri.contains("labelSelector=app%3Dweb"))
    );

    host.load("wide", &Module::script(), reading(json!({}), "wide"));

    world.wait_for_field(
        THING,
        "parent",
        "/status/wide",
        json!({"names": ["other", "selected"], "data": {"a": "1"}}),
    );
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.field(THING, "parent", "/status/narrow"), narrow);
}

#[test]
fn child_of_a_metadata_only_kind_is_repaired_and_settles() {
    let world = World::new();
    let host = start(&world, json!({"owns": [CONFIG_MAP.with(json!({"cache": "metadata"}))]}));
    carry_out(&world, json!([{"child": config_map("c", json!({"a": "1"}))}]));

    world.patch(CONFIG_MAP, "c", json!({"data": {"a": "2"}}));

    world.wait_for_field(CONFIG_MAP, "c", "/data/a", "1");
    host.assert_at_rest(THING, "parent");
    assert_eq!(world.audit().writes_to("configmaps").len(), 2);
}

#[test]
fn fresh_change_goes_ahead_of_the_backlog() {
    let world = World::new();
    let endpoint = Endpoint::ok();
    world.create_all((10..40).map(|n| thing(&format!("t{n}"), json!({}))));
    endpoint.hold();
    let host = world.run(
        "script",
        &Module::script(),
        merged(calling(endpoint.url(), json!([])), json!({"limits": {"workers": 1}})),
    );
    endpoint.wait_for_requests(1);

    world.create(&thing("urgent", json!({})));
    eventually_eq(|| host.metrics().sum("workqueue_depth", &[]), 30.0);
    endpoint.release();

    endpoint.wait_for_requests(31);
    assert!(endpoint.paths()[1].starts_with("/urgent/"), "{:?}", endpoint.paths());
}
