//! When reconciles happen, and how many at once.

use crate::harness::*;

const CONTROLLER: &str = "script/Thing";

#[test]
fn changes_during_a_reconcile_bring_exactly_one_more_after_it() {
    let world = World::new();
    let gate = Endpoint::ok();
    let host = world.run(
        "script",
        &Module::script(),
        calling(gate.url(), json!([{"log": "size ${object.spec.size}"}])),
    );
    gate.hold();
    world.create(&thing("a", json!({"size": 0})));
    gate.wait_for_requests(1);

    for size in 1..=5 {
        world.patch(THING, "a", json!({"spec": {"size": size}}));
    }
    // Its event comes after the five changes, and a free worker takes it.
    world.create(&thing("later", json!({})));
    gate.wait_for_requests(2);
    assert_eq!(gate.paths(), ["/a/original", "/later/original"]);
    gate.release();

    host.wait_for_log(json!({"message": "size 5"}));
    host.settle();
    assert_eq!(host.reconciles(CONTROLLER), 3);
}

#[test]
fn as_many_objects_run_at_once_as_there_are_workers() {
    let world = World::new();
    let gate = Endpoint::ok();
    let mut spec = calling(gate.url(), json!([mirror_step("")]));
    spec["limits"]["workers"] = 3.into();
    let host = world.run("script", &Module::script(), spec);
    gate.hold();

    world.create_all((0..5).map(|n| thing(&format!("thing-{n}"), json!({}))));

    gate.wait_for_requests(3);
    eventually_eq(|| host.metrics().sum("workqueue_depth", &[("controller", CONTROLLER)]), 2.0);
    assert_eq!(host.metrics().sum("controller_runtime_active_workers", &[("controller", CONTROLLER)]), 3.0);
    assert_eq!(gate.requests().len(), 3);
    gate.release();
    eventually_eq(|| world.names(CONFIG_MAP).len(), 5);
}

#[test]
fn transient_failure_is_retried_with_growing_pauses_until_it_passes() {
    let world = World::new();
    let steps = json!([
        {"log": "attempt at ${now}"},
        {"if": {"$lt": ["${lastFailure.attempts ?? 0}", 8]}, "fail": "not yet"},
        mirror_step(""),
    ]);
    let host = world.run_script(json!({"for": THING, "owns": [CONFIG_MAP]}), steps);

    world.create(&thing("a", json!({})));

    world.wait_for(CONFIG_MAP, "a");
    let time = |line: Value| line["message"].as_str().unwrap()["attempt at ".len()..].parse::<u64>().unwrap();
    let times: Vec<u64> = eventually("nine attempts", || {
        Some(host.logged(json!({"message": "attempt at "}))).filter(|lines| lines.len() >= 9)
    })
    .into_iter()
    .map(time)
    .collect();
    // The eighth pause is 640 ms before jitter. Load can only make it longer.
    assert!(times[8] - times[7] >= 300, "{times:?}");
    assert_eq!(world.wait_for_warning(THING, "a", "ReconcileFailed"), "not yet");
}

#[test]
fn object_that_waits_to_retry_does_not_keep_the_only_worker() {
    let world = World::new();
    let mut spec = mirror("");
    spec["limits"] = json!({"workers": 1});
    let _host = world.run("script", &Module::script(), spec);
    world.create(&thing(
        "failing",
        json!({"script": [{"fail": "later", "options": {"retryAfterMs": 3_600_000}}]}),
    ));
    world.wait_for_warning(THING, "failing", "ReconcileFailed");

    world.create(&thing("healthy", json!({})));
    world.wait_for(CONFIG_MAP, "healthy");

    // Nor does its pause hold back a change to it.
    world.patch(THING, "failing", json!({"spec": {"script": null}}));
    world.wait_for(CONFIG_MAP, "failing");
}

#[test]
fn requeue_after_brings_reconciles_without_a_change() {
    let world = World::new();
    let host =
        world.run_script(json!({"for": THING}), json!([{"requeueAfter": 3_600_000}, {"requeueAfter": 50}]));

    world.create(&thing("a", json!({})));

    eventually("four reconciles", || host.reconciles(CONTROLLER) >= 4);
    world.audit().assert_no_writes();
}

#[test]
fn resync_passes_over_every_object_from_the_cache() {
    let world = World::new();
    let host = world.run_script(json!({"for": THING, "resync": "1s"}), json!([{"log": "pass"}]));

    world.create_all(["a", "b"].map(|name| thing(name, json!({}))));

    for name in ["a", "b"] {
        let pass = json!({"message": "pass", "object": format!("Thing {}/{name}", world.namespace())});
        eventually("three passes", || host.logged(pass.clone()).len() >= 3);
    }
    assert_eq!(world.audit().lists("things").len(), 1);
}

#[test]
fn change_of_a_child_reconciles_its_owner_and_no_other() {
    let world = World::new();
    let host = world.run("script", &Module::script(), mirror(""));
    world.create_all(["a", "b", "c"].map(|name| thing(name, json!({}))));
    eventually_eq(|| world.names(CONFIG_MAP).len(), 3);
    host.settle();
    let before = host.reconciles(CONTROLLER);

    world.create(&config_map("stranger", json!({})));
    world.patch(CONFIG_MAP, "b", json!({"data": {"extra": "field"}}));

    eventually("a reconcile", || host.reconciles(CONTROLLER) > before);
    host.settle();
    assert_eq!(host.reconciles(CONTROLLER), before + 1);
}
