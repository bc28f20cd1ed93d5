//! All that a plugin can make the host hold or do has a bound, and reaching it costs that plugin alone.

use super::*;

/// A host that is killed if it takes more than 1 GiB, with the plugin `careless` beside a [`mirror`].
fn capped_host(world: &World, careless: Value) -> Host {
    let mut host = world.host().under(&["sh", "-c", r#"ulimit -d 1048576 && exec "$@""#, "sh"]);
    host.add("careless", &Module::script(), careless);
    host.add("good", &Module::script(), good());
    host.start();
    host
}

fn good() -> Value {
    let mut spec = mirror("t");
    spec["config"]["manifest"]["controllers"][0]["for"] = THING.with(json!({"labels": "!careless"}));
    spec
}

fn careless(mut controller: Value, steps: Value, memory: &str) -> Value {
    controller["for"] = THING.with(json!({"labels": "careless"}));
    let mut spec = script_spec(controller, steps);
    spec["limits"] = json!({"memory": memory, "timeout": "5m"});
    spec
}

fn careless_thing(name: &str, spec: Value) -> Value {
    THING.object(name, json!({"metadata": {"labels": {"careless": "yes"}}, "spec": spec}))
}

/// The message with which a plugin of these steps meets a limit, while its neighbour works on.
#[track_caller]
fn limit_met(world: &World, controller: Value, steps: Value, memory: &str) -> String {
    let _host = capped_host(world, careless(controller, steps, memory));
    world.create_all(["a", "b"].map(|name| careless_thing(name, json!({}))));
    let message = world.wait_for_warning(THING, "a", "LimitExceeded");
    assert_mirrors(world, "neighbour");
    message
}

#[test]
fn plan_counts_against_the_calls_memory_however_dense_it_is() {
    let long = json!({"$repeat": ["x", 1_000_000]});
    let large =
        json!([{"repeat": 30, "as": "n", "do": [{"child": config_map("c${n}", json!({"v": long}))}]}]);
    let dense = json!([
        {"let": {"$repeat": [r#"{"a":0},"#, 120_000]}, "as": "items"},
        {"repeat": 30, "do": [{"status": {"$raw": r#"{"list":[${items}0]}"#}}]},
    ]);
    for steps in [large, dense] {
        let message = limit_met(&World::new(), json!({"owns": [CONFIG_MAP]}), steps, "8Mi");
        assert!(message.contains("its plan together passed its memory limit of 8Mi"), "{message}");
    }
}

fn large_objects(world: &World, kind: Kind, count: usize) {
    let data = json!({"data": {"v": "eHh4".repeat(225_000)}});
    world.create_all((0..count).map(|n| kind.object(&format!("large-{n}"), data.clone())));
}

#[test]
fn reads_from_the_api_server_count_against_the_calls_memory() {
    let world = World::new();
    large_objects(&world, SECRET, 12);
    let get = json!({"get": SECRET.named("large-${n}")});
    let uncached = json!({"reads": [SECRET.with(json!({"cache": "none"}))]});

    let message = limit_met(&world, uncached, json!([{"repeat": 12, "as": "n", "do": [get]}]), "8Mi");

    assert!(message.contains("reads from the API server passed its memory limit"), "{message}");
}

#[test]
fn subscriptions_of_a_controller_count_against_its_memory() {
    let steps = json!([{"repeat": 20_000, "as": "n", "do": [{"get": SECRET.named("s${n}")}]}]);
    let message = limit_met(&World::new(), json!({"reads": [SECRET]}), steps, "2Mi");
    assert!(message.contains("watching all that the controller's reconciles have read"), "{message}");
}

#[test]
fn lists_that_would_make_every_event_costly_meet_a_limit() {
    for (options, words) in [
        (json!({"fields": {"data.key${n}": "x"}}), "limit of 64 different fields"),
        (json!({"labels": "!key${n}"}), "limit of 1000 lists"),
    ] {
        let steps = json!([{"repeat": 10_000, "as": "n", "do": [{"list": CONFIG_MAP, "options": options}]}]);
        let message = limit_met(&World::new(), json!({"reads": [CONFIG_MAP]}), steps, "128Mi");
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn list_that_many_objects_read_wakes_each_of_them_for_each_change() {
    let world = World::new();
    let steps = json!([{"list": SECRET, "as": "all"}, {"status": {"secrets": "${all.#}"}}]);
    let _host = capped_host(&world, careless(json!({"reads": [SECRET]}), steps, "128Mi"));
    world.create_all((0..40).map(|n| careless_thing(&format!("t{n}"), json!({}))));

    for count in 1..=3 {
        world.create(&SECRET.object(&format!("s{count}"), json!({})));
        eventually_eq(|| world.list(THING).iter().filter(|it| it["status"]["secrets"] == count).count(), 40);
    }
}

#[test]
fn secrets_that_a_recording_needs_are_counted_and_too_many_are_let_go() {
    let world = World::new();
    large_objects(&world, SECRET, 4);
    large_objects(&world, CONFIG_MAP, 4);
    let steps = json!([
        {"list": CONFIG_MAP}, {"repeat": "${object.spec.secrets}", "as": "n", "do": [{"get": SECRET.named("large-${n}")}]},
    ]);
    let host = capped_host(&world, careless(json!({"reads": [SECRET, CONFIG_MAP]}), steps, "128Mi"));
    let recorded = |name: &str, secrets: u32| {
        world.create(&careless_thing(name, json!({"secrets": secrets})));
        eventually("a recording", || {
            let recordings: Value =
                serde_json::from_str(&host.probe(&format!("/recordings?kind=thing&name={name}")).1).unwrap();
            recordings.get(0).cloned()
        })
    };

    assert_eq!(recorded("one", 1)["subject"]["object"]["spec"]["secrets"], 1);
    assert!(host.metrics().sum("tholepin_recorder_bytes", &[]) > 900_000.0);

    // Without its Secrets nothing of it could be masked, so only the object's name is left.
    assert_eq!(recorded("four", 4)["subject"]["object"]["spec"], Value::Null);
}

#[test]
fn deleted_objects_of_a_plugin_that_has_fallen_behind_are_bounded_and_counted() {
    let (world, gate) = (World::new(), Endpoint::ok());
    let mut spec = calling(gate.url(), json!([]));
    spec["config"]["manifest"]["controllers"][0] =
        json!({"for": THING.with(json!({"labels": "careless"})), "tombstones": true});
    spec["limits"] = json!({"memory": "4Mi", "workers": 1, "timeout": "5m"});
    let host = capped_host(&world, spec);
    gate.hold();

    for n in 0..100 {
        world.create(&careless_thing(&format!("t{n}"), json!({"padding": "x".repeat(100_000)})));
        world.delete(THING, &format!("t{n}"));
    }

    let metric = |name| host.metrics().sum(name, &[("controller", "careless/Thing")]);
    eventually_eq(|| metric("tholepin_tombstones_dropped_total"), 90.0);
    assert!(metric("tholepin_tombstone_bytes") <= f64::from(1 << 20) && metric("workqueue_depth") <= 11.0);
    gate.release();
    eventually_eq(|| metric("tholepin_tombstone_bytes"), 0.0);
}

#[test]
fn plugins_that_wait_on_live_reads_of_a_cached_kind_leave_slots_for_the_others() {
    let world = World::new();
    let proxy = world.proxy();
    let mut host = world.host().through(&proxy);
    let mut spec = careless(
        json!({"reads": [SECRET]}),
        json!([{"get": SECRET.named("s"), "options": {"live": true}}]),
        "128Mi",
    );
    spec["limits"]["workers"] = 32.into();
    (0..4).for_each(|n| host.add(&format!("careless-{n}"), &Module::script(), spec.clone()));
    host.add("good", &Module::script(), good());
    host.start();
    let reads = proxy.on("get", "secrets").hold();

    world.create_all((0..32).map(|n| careless_thing(&format!("t{n}"), json!({}))));
    reads.wait_for_hits(64);
    eventually_eq(|| host.metrics().sum("controller_runtime_active_workers", &[]), 128.0);

    assert_mirrors(&world, "neighbour");
    assert!(reads.hits().len() <= 64 + 4 * 4);
    assert_eq!(host.metrics().sum("controller_runtime_reconcile_errors_total", &[]), 0.0);
}
