//! Which changes bring a reconcile: the plugin's own predicates, handlers and indexes.

use std::collections::BTreeSet;

use super::*;

fn watching(kinds: Value, route: Value, steps: Value) -> Value {
    let mut spec = script_spec(merged(controller(), json!({"watches": kinds})), steps);
    spec["config"]["route"] = route;
    spec
}

fn enqueue(name: &str) -> Value {
    json!({"enqueue": {"namespace": "${change.object.metadata.namespace}", "name": name}})
}

fn is_of(kind: Kind) -> Value {
    json!({"$eq": ["${change.of.kind}", kind.kind]})
}

#[test]
fn predicates_and_handlers_decide_and_a_read_of_a_watched_kind_wakes_nothing() {
    let world = World::new();
    world.create(&thing("early", json!({"wanted": 1})));
    world.create(&thing("unwanted", json!({})));
    let route = json!([
        {"log": "routed ${change.type} ${change.object.metadata.name}"},
        {"if": is_of(THING), "unless": {"$eq": ["${change.old.spec.wanted}", "${change.object.spec.wanted}"]},
            "steps": [enqueue("${change.object.metadata.name}")]},
        {"if": "${change.object.data.for}", "steps": [enqueue("${change.object.data.for}")]},
        {"if": "${change.object.data.later}",
            "steps": [merged(enqueue("later"), json!({"enqueue": {"afterMs": 50}}))]},
    ]);
    let steps = json!([{"list": CONFIG_MAP}, {"log": "reconciled ${object.metadata.name} ${state}"}]);
    let host = world.run("script", &Module::script(), watching(json!([THING, CONFIG_MAP]), route, steps));
    let routed = |change: &str| eventually(change, || said(&host, "routed ").contains(&change.to_owned()));
    routed("initial unwanted");
    eventually_eq(|| said(&host, "reconciled "), ["early live"]);

    world.patch(THING, "early", json!({"spec": {"other": 1}}));
    world.create(&config_map("plain", json!({})));
    routed("updated early");
    routed("created plain");
    world.create(&config_map("pointer", json!({"for": "nowhere"})));
    eventually_eq(|| said(&host, "reconciled "), ["early live", "nowhere gone"]);
    world.delete(CONFIG_MAP, "pointer");
    routed("deleted pointer");
    eventually_eq(|| said(&host, "reconciled ").len(), 3);
    world.create(&config_map("timer", json!({"later": "yes"})));
    eventually_eq(|| said(&host, "reconciled ").len(), 4);
    host.reconcile(THING, "unwanted");

    let expected = ["early live", "nowhere gone", "nowhere gone", "later gone", "unwanted live"];
    assert_eq!(said(&host, "reconciled "), expected);
}

#[test]
fn handler_that_crashes_or_writes_loses_only_its_own_change() {
    let world = World::new();
    for name in ["a", "crashes", "writes", "z"] {
        world.create(&thing(name, json!({name: true})));
    }
    let write =
        merged(create(config_map("x", json!({})), "_"), json!({"send": {"namespace": world.namespace()}}));
    let route = json!([
        {"if": "${change.object.spec.crashes}", "misbehave": "panic"},
        {"if": "${change.object.spec.writes}", "steps": [write]},
        enqueue("${change.object.metadata.name}"),
    ]);
    let mut spec = watching(json!([THING]), route, json!([{"log": "reconciled ${object.metadata.name}"}]));
    spec["limits"] = json!({"workers": 1});

    let host = world.run("script", &Module::script(), spec);

    eventually_eq(
        || BTreeSet::from_iter(said(&host, "reconciled ")),
        BTreeSet::from(["a".into(), "z".to_owned()]),
    );
    let dropped = |name: &str| {
        host.wait_for_log(json!({"message": "event handler failed", "dropped": format!("Thing {}/{name}", world.namespace())}))
    };
    assert_eq!(dropped("crashes")["reason"], "PluginCrashed");
    assert!(dropped("writes")["error"].as_str().unwrap().contains("only a reconcile can write"));
    assert!(!world.exists(CONFIG_MAP, "x"));
}

#[test]
fn plain_owns_needs_no_handler_and_a_read_of_another_kind_is_a_watch() {
    let world = World::new();
    let steps = json!([
        get(CONFIG_MAP, "child", "child"), get(SECRET, "read", "read"),
        {"log": "saw ${child.data.n ?? 0} ${read.metadata.name ?? 0}"},
    ]);
    let host = world.run_script(merged(controller(), json!({"owns": [CONFIG_MAP]})), steps);
    let mut owner = THING.named("a");
    (owner["uid"], owner["controller"]) =
        (world.create(&thing("a", json!({})))["metadata"]["uid"].clone(), json!(true));
    eventually_eq(|| said(&host, "saw "), ["0 0"]);

    world.create(&merged(
        config_map("child", json!({"n": "1"})),
        json!({"metadata": {"ownerReferences": [owner]}}),
    ));
    eventually_eq(|| said(&host, "saw "), ["0 0", "1 0"]);
    world.create(&SECRET.object("read", json!({})));

    eventually_eq(|| said(&host, "saw "), ["0 0", "1 0", "1 read"]);
}

#[test]
fn list_by_an_index_gives_the_matches_and_what_has_changed_since_it_was_noted() {
    let world = World::new();
    for (name, colour) in [("one", "red"), ("three", "blue"), ("two", "blue")] {
        world.create(&config_map(name, json!({"colour": colour})));
    }
    let reference = CONFIG_MAP.with(json!({"namespace": HERE, "name": "${it.metadata.name}"}));
    let steps = json!([
        {"list": CONFIG_MAP, "options": {"index": {"name": "colour", "value": "red"}}, "as": "all"},
        {"each": "${all}", "as": "it", "do": [{"noteIndex": reference, "field": "colour", "with": ["${it.data.colour}"]}]},
        {"log": "got ${all.*.metadata.name}"},
    ]);
    let route = json!([{"if": "${change.old}", "steps": [enqueue("a")]}]);
    let host = world.run("script", &Module::script(), watching(json!([CONFIG_MAP]), route, steps));
    world.create(&thing("a", json!({})));
    eventually_eq(|| said(&host, "got ").len(), 1);
    host.reconcile(THING, "a");

    world.patch(CONFIG_MAP, "two", json!({"data": {"colour": "green"}}));
    eventually_eq(|| said(&host, "got ").len(), 3);
    host.reconcile(THING, "a");

    assert_eq!(
        said(&host, "got "),
        [r#"["one","three","two"]"#, r#"["one"]"#, r#"["one","two"]"#, r#"["one"]"#]
    );
}
