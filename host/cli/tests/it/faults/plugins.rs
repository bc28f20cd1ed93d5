//! Objects that a plugin cannot handle, and plugins that change or go at a bad moment.

use crate::harness::*;

#[test]
fn object_that_does_not_fit_the_plugins_types_fails_alone_and_names_the_field() {
    let world = World::new();
    // Without a schema, the server takes what the plugin cannot.
    let kind = world.install_crd(&Kind::new(&format!("{}/v1alpha1", world.group()), "AppService").crd());
    let spec = json!({"config": {"group": world.group()}});
    let host = world.run("app-service", &Module::named("app-service"), spec);

    world.apply(&kind.object("misfit", json!({"spec": {"deploymentName": "odd", "replicas": "three"}})));
    world.apply(&kind.with(app_service("shop", "web", 1)));

    let warning = eventually("a warning", || world.events(kind, "misfit").pop());
    assert!(warning["message"].as_str().unwrap().contains("spec.replicas"), "{warning}");
    world.wait_for_field(kind, "shop", "/status/observedGeneration", 1);
    host.assert_at_rest(kind, "shop");
    assert_eq!(world.names(DEPLOYMENT), ["web"]);
}

#[test]
fn plugins_whose_first_calls_hang_keep_no_other_from_starting() {
    let (world, gate) = (World::new(), Endpoint::ok());
    world.create(&thing("a", json!({})));
    gate.hold();
    let (mut host, count) = (world.host(), tholepin_runtime::shared::FIRST_PASSES + 4);
    for number in 0..count {
        host.add(&format!("hanging-{number}"), &Module::script(), calling(gate.url(), json!([])));
    }
    host.start();

    gate.wait_for_requests(count);
    gate.release();
}

/// `count` objects fail for ever in one plugin, while another plugin works.
fn assert_failures_stay_bounded(count: usize) {
    let world = World::new();
    let failing = json!({"metadata": {"labels": {"failing": "yes"}}});
    world.create_all((0..count).map(|n| THING.object(&format!("failing-{n}"), failing.clone())));
    // Events are answered at once: a slow server would bound them in the host's place.
    let proxy = world.proxy();
    let events = proxy.on("write", "events").answer_with(200, EVENT.object("any", json!({"count": 1})));
    let mut host = world.host().through(&proxy);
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
    let failures = 7 * count as u64;
    eventually_within(5 * patience(), "many failures", || host.reconciles("failing/Thing") >= failures);
    host.stop();

    // A burst, and then a rate: a slow machine is allowed more.
    let bound = 550 + 50 * start.elapsed().as_secs() as usize;
    let (lines, events) = (host.logged(json!({})).len(), events.hits().len());
    assert!((1..bound).contains(&lines), "{lines} lines for {failures} failures");
    assert!((1..bound).contains(&events), "{events} events for {failures} failures");
}

#[test]
#[ignore = "long"]
fn three_hundred_failing_objects_leave_logs_and_events_bounded() {
    assert_failures_stay_bounded(300);
}

#[test]
#[ignore = "long"]
fn ten_thousand_failing_objects_leave_logs_and_events_bounded() {
    assert_failures_stay_bounded(10_000);
}

#[test]
fn module_replaced_during_a_call_takes_over_that_key_only_when_the_call_has_ended() {
    let (world, gate) = (World::new(), Endpoint::ok());
    let mut spec = calling(gate.url(), json!([{"log": "${version} ends"}, mirror_step("")]));
    // A call in shadow would send a GET too, and this is about the real ones.
    spec["config"]["script"][0]["request"]["method"] = "POST".into();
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
fn new_version_replaces_an_objects_timer_and_carries_its_backoff_on() {
    let world = World::new();
    let with = |step: Value| script_spec(json!({"for": THING}), json!([{"log": "${version} ticks"}, step]));
    let host = world.run("script", &Module::script(), with(json!({"requeueAfter": 3_600_000})));
    world.create(&thing("a", json!({})));
    host.wait_for_log(json!({"message": "original ticks"}));

    host.load("script", &Module::script_version("v2"), with(json!({"requeueAfter": 20})));
    eventually("three ticks", || host.logged(json!({"message": "v2 ticks"})).len() >= 3);

    // If the old timer went on, the host would never go quiet.
    host.load("script", &Module::script_version("v3"), with(json!({"status": {}})));
    world.wait_for_field(THING, "a", "/status/observedGeneration", 1);
    host.settle();

    let failing = json!({"script": [{"fail": "${version} fails", "options": {"retryAfterMs": 3_600_000}}]});
    world.patch(THING, "a", json!({"spec": failing}));
    assert_eq!(host.wait_for_log(json!({"error": "v3 fails"}))["attempts"], 1);
    host.load("script", &Module::script(), with(json!({"status": {}})));
    assert_eq!(host.wait_for_log(json!({"error": "original fails"}))["attempts"], 2);
}

#[test]
fn panic_in_the_host_costs_one_reconcile() {
    let world = World::new();
    let mut spec = mirror("t");
    spec["limits"] = json!({"workers": 1});
    let mut host = world.run("script", &Module::script(), spec);
    let asking = |value: Value| json!({"metadata": {"labels": {"debug.tholepin.dev/panic": value}}});

    world.create(&THING.object("a", asking("now".into())));
    host.wait_for_log(json!({"message": "reconcile failed", "error": "the host failed"}));

    world.create(&thing("b", json!({})));
    world.wait_for(CONFIG_MAP, "b");
    world.patch(THING, "a", asking(Value::Null));
    world.wait_for(CONFIG_MAP, "a");
    host.stop();
}

#[test]
fn plugin_that_is_removed_and_put_back_during_a_call_never_runs_the_key_twice_at_once() {
    let (world, gate) = (World::new(), Endpoint::ok());
    let spec = calling(gate.url(), json!([mirror_step("")]));
    let host = world.run("script", &Module::script(), spec.clone());
    gate.hold();
    world.create(&thing("a", json!({})));
    gate.wait_for_requests(1);

    host.remove("script");
    eventually("the removal", || host.metrics().values("tholepin_plugin_ready", &[]).is_empty());
    host.load("script", &Module::script(), spec);
    world.create(&thing("later", json!({})));

    gate.wait_for_requests(2);
    assert_eq!(gate.paths(), ["/a/original", "/later/original"]);
    gate.release();
    eventually_eq(|| world.names(CONFIG_MAP), ["a", "later"]);
}

/// Removes a plugin whose finalizer is on three objects, and checks what the host says and leaves.
fn assert_removal_counts_finalizers(remove: impl FnOnce(&mut Host)) {
    let world = World::new();
    let mut host = world.run_script(json!({"for": THING, "finalizer": true}), json!([{"release": true}]));
    let finalizers = json!(["tholepin.dev/script"]);
    for name in ["a", "b", "c"] {
        world.create(&thing(name, json!({})));
        world.wait_for_field(THING, name, "/metadata/finalizers", finalizers.clone());
    }
    host.settle();

    remove(&mut host);

    host.wait_for_log(json!({"plugin": "script", "objects": 3, "message": "tholepin uninstall script"}));
    host.wait_for_log(json!({"plugin": "script", "message": "plugin removed"}));
    assert_eq!(world.field(THING, "a", "/metadata/finalizers"), finalizers);
}

#[test]
fn removing_a_plugin_says_how_many_objects_carry_its_finalizer_and_how_to_clear_them() {
    assert_removal_counts_finalizers(|host| host.remove("script"));
}

#[test]
fn plugin_that_was_removed_while_no_host_ran_has_its_finalizers_counted_too() {
    assert_removal_counts_finalizers(|host| {
        host.stop();
        host.remove("script");
        host.start();
    });
}
