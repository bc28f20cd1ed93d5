//! Objects that a plugin cannot handle, and plugins that change or go at a bad moment.

use crate::harness::*;

#[test]
fn object_that_does_not_fit_the_plugins_types_fails_alone_and_names_the_field() {
    let world = World::new();
    let host = world.run("app-service", &Module::named("app-service"), json!({}));

    // The CRD takes any integer, and the plugin 32 bits.
    world.create(&app_service("misfit", "big", u32::MAX));
    world.create(&app_service("shop", "web", 1));

    let warning = eventually("a warning", || world.events(APP_SERVICE, "misfit").pop());
    assert!(warning["message"].as_str().unwrap().contains("spec.replicas"), "{warning}");
    world.wait_for(DEPLOYMENT, "web");
    host.assert_at_rest(APP_SERVICE, "shop");
}

/// `count` objects fail for ever in one plugin, while another plugin works.
fn assert_failures_stay_bounded(count: usize) {
    let world = World::new();
    let failing = json!({"metadata": {"labels": {"failing": "yes"}}});
    world.create_all((0..count).map(|n| THING.object(&format!("failing-{n}"), failing.clone())));
    let mut host = world.host();
    let all = THING.with(json!({"labels": "failing"}));
    host.add(
        "failing",
        &Module::script(),
        script_spec(json!({"for": all}), json!([{"fail": "it never works"}])),
    );
    let rest = json!({"for": THING.with(json!({"labels": "!failing"})), "owns": [CONFIG_MAP]});
    host.add("healthy", &Module::script(), script_spec(rest, json!([mirror_step("")])));
    let start = std::time::Instant::now();
    host.start();

    world.create(&thing("healthy", json!({})));
    world.wait_for(CONFIG_MAP, "healthy");
    let failures = 5 * count as u64;
    eventually_within(5 * patience(), "many failures", || host.reconciles("failing/Thing") >= failures);
    host.stop();

    // A burst, and then a rate: a slow machine is allowed more.
    let bound = 250 + 20 * start.elapsed().as_secs() as usize;
    let (lines, events) = (host.logged(json!({})).len(), world.audit().writes_to("events").len());
    assert!((1..bound).contains(&lines), "{lines} lines for {failures} failures");
    assert!((1..bound).contains(&events), "{events} events for {failures} failures");
}

#[test]
fn five_hundred_failing_objects_leave_logs_and_events_bounded() {
    assert_failures_stay_bounded(500);
}

#[test]
#[ignore = "long"]
fn ten_thousand_failing_objects_leave_logs_and_events_bounded() {
    assert_failures_stay_bounded(10_000);
}

#[test]
fn module_replaced_during_a_call_takes_over_that_key_only_when_the_call_has_ended() {
    let (world, gate) = (World::new(), Endpoint::ok());
    let spec = calling(gate.url(), json!([{"log": "${version} ends"}, mirror_step("")]));
    let host = world.run("script", &Module::script(), spec.clone());
    gate.hold();
    world.create(&thing("a", json!({})));
    gate.wait_for_requests(1);

    let mut next = spec;
    next["config"]["describe"] = json!([{"log": "v2 is described"}]);
    host.add("script", &Module::script_version("v2"), next);
    host.wait_for_log(json!({"message": "v2 is described"}));
    world.patch(THING, "a", json!({"spec": {"size": "large"}}));
    // A reload of another plugin gives the host all the time that it needs to go wrong.
    host.load(
        "other",
        &Module::script(),
        script_spec(json!({"for": THING}), json!([{"status": {"seen": true}}])),
    );
    world.wait_for_field(THING, "a", "/status/seen", true);
    assert_eq!(gate.paths(), ["/a/original"]);
    gate.release();

    world.wait_for_field(CONFIG_MAP, "a", "/data/version", "v2");
    assert_eq!(world.field(CONFIG_MAP, "a", "/data/size"), "large");
    assert_eq!(host.wait_for_log(json!({"message": " ends"}))["message"], "original ends");
    assert_eq!(world.warnings(), [] as [Value; 0]);
}

#[test]
fn tombstone_that_is_pending_at_a_reload_goes_to_the_new_version() {
    let world = World::new();
    let controller = json!({"for": THING, "tombstones": true});
    let put_off = json!([{"in": "gone", "fail": "not now", "options": {"retryAfterMs": 3_600_000}}]);
    let host = world.run_script(controller.clone(), put_off);
    world.create(&thing("a", json!({"size": "last"})));
    host.reconcile(THING, "a");
    host.causing(json!({"message": "reconcile failed"}), || world.delete(THING, "a"));

    let steps = json!([{"log": "${version} sees ${state} ${object.spec.size}"}]);
    host.add("script", &Module::script_version("v2"), script_spec(controller, steps));

    host.wait_for_log(json!({"message": "v2 sees gone last"}));
}

#[test]
fn timer_that_the_old_version_set_still_fires() {
    let world = World::new();
    let host = world.run_script(json!({"for": THING}), json!([{"requeueAfter": 3000}, {"log": "timer set"}]));
    host.load("warm-up", &Module::script_version("v2"), script_spec(json!({"for": SECRET}), json!([])));
    world.create(&thing("a", json!({})));
    host.wait_for_log(json!({"message": "timer set"}));

    // The new version sets none, and nothing changes: its second call can only be the timer's.
    host.load(
        "script",
        &Module::script_version("v2"),
        script_spec(json!({"for": THING}), json!([{"log": "v2 runs"}])),
    );

    eventually("the timer", || host.logged(json!({"message": "v2 runs"})).len() >= 2);
}

#[test]
fn removing_a_plugin_says_how_many_objects_carry_its_finalizer_and_how_to_clear_them() {
    let world = World::new();
    let host = world.run_script(json!({"for": THING, "finalizer": true}), json!([{"release": true}]));
    let finalizers = json!(["tholepin.dev/script"]);
    for name in ["a", "b", "c"] {
        world.create(&thing(name, json!({})));
        world.wait_for_field(THING, name, "/metadata/finalizers", finalizers.clone());
    }
    host.settle();

    host.remove("script");

    let line = host.wait_for_log(json!({"plugin": "script", "level": "WARN"})).to_string();
    for part in ["3 ", "tholepin.dev/script", "tholepin uninstall"] {
        assert!(line.contains(part), "no `{part}` in {line}");
    }
    assert_eq!(world.field(THING, "a", "/metadata/finalizers"), finalizers);
}
