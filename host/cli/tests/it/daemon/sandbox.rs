//! Plugins under their limits, in a running host.

use crate::harness::*;

/// Runs `careless` and `neighbour` on the same Things. The first misbehaves on one of them.
/// Checks that all else carries on, and gives the failure's message.
#[track_caller]
fn failure_of(misbehaviour: &str, limits: Value, reason: &str) -> String {
    let world = World::new();
    let mut host = world.host();
    let steps =
        json!([{"if": "${object.spec.trouble}", "misbehave": misbehaviour}, {"status": {"fine": true}}]);
    let mut careless = script_spec(json!({"for": THING}), steps);
    careless["limits"] = limits;
    host.add("careless", &Module::script(), careless);
    host.add("neighbour", &Module::script(), mirror(""));
    host.start();

    world.create(&thing("trouble", json!({"trouble": true})));
    let message = world.wait_for_warning(THING, "trouble", reason);

    world.create(&thing("calm", json!({})));
    world.wait_for_field(THING, "calm", "/status/fine", true);
    eventually_eq(|| world.names(CONFIG_MAP), ["calm", "trouble"]);
    let object = format!("Thing {}/trouble", world.namespace());
    host.wait_for_log(
        json!({"message": "reconcile failed", "plugin": "careless", "object": object, "reason": reason}),
    );

    world.patch(THING, "trouble", json!({"spec": {"trouble": false}}));
    world.wait_for_field(THING, "trouble", "/status/fine", true);
    message
}

#[test]
fn endless_loop_fails_one_reconcile_and_names_the_time_limit() {
    let message = failure_of("loop", json!({"timeout": "1s"}), "LimitExceeded");
    assert!(message.contains("timeout") && message.contains("1s"), "{message}");
}

#[test]
fn endless_allocation_fails_one_reconcile_and_names_the_memory_limit() {
    let message = failure_of("allocate", json!({"memory": "16Mi"}), "LimitExceeded");
    assert!(message.contains("memory") && message.contains("16"), "{message}");
}

#[test]
fn panic_fails_one_reconcile_and_names_its_line() {
    let message = failure_of("panic", json!({}), "PluginCrashed");
    assert!(
        message.contains("the script asked for a panic") && message.contains("misbehave.rs:"),
        "{message}"
    );
}

#[test]
fn neighbour_carries_on_while_every_worker_of_a_plugin_spins() {
    let world = World::new();
    let mut host = world.host();
    let mut spinner = script_spec(json!({"for": THING}), json!([{"misbehave": "loop"}]));
    spinner["limits"] = json!({"timeout": "10m", "workers": 4});
    host.add("spinner", &Module::script(), spinner);
    host.add("neighbour", &Module::script(), mirror(""));
    host.start();
    world.create_all((0..4).map(|n| thing(&format!("early-{n}"), json!({}))));
    let spinning =
        || host.metrics().sum("controller_runtime_active_workers", &[("controller", "spinner/Thing")]);
    eventually_eq(spinning, 4.0);

    world.create(&thing("late", json!({})));

    world.wait_for(CONFIG_MAP, "late");
    assert!(host.is_ready());
    assert_eq!(host.reconciles("spinner/Thing"), 0);
}

#[test]
fn log_line_carries_the_plugin_and_the_object_and_stays_one_line() {
    let world = World::new();
    let forged = "first\n{\"level\":\"ERROR\",\"message\":\"forged\"}";
    let host = world.run_script(json!({"for": THING}), json!([{"log": forged, "level": "warn"}]));

    world.create(&thing("a", json!({})));

    let line = host.wait_for_log(json!({"message": "first"}));
    assert_eq!(line["plugin"], "script");
    assert_eq!(line["object"], format!("Thing {}/a", world.namespace()));
    assert_eq!(line["level"].as_str().unwrap().to_lowercase(), "warn");
    assert!(line["timestamp"].is_string());
    assert!(host.logged(json!({})).iter().all(|line| line["message"] != "forged"));
}

#[test]
fn clock_stands_at_the_time_of_the_call_and_random_bytes_are_new_for_each() {
    let world = World::new();
    let steps = json!([{"random": 16, "as": "bytes"}, {"log": "drew ${bytes} at ${now}"}]);
    let host = world.run_script(json!({"for": THING}), steps);
    let before = jiff::Timestamp::now().as_millisecond();

    world.create_all(["a", "b"].map(|name| thing(name, json!({}))));

    let lines = eventually("two calls", || {
        Some(host.logged(json!({"message": "drew "}))).filter(|lines| lines.len() == 2)
    });
    let words: Vec<Vec<&str>> =
        lines.iter().map(|line| line["message"].as_str().unwrap().split(' ').collect()).collect();
    assert_ne!(words[0][1], words[1][1]);
    assert!((before..=jiff::Timestamp::now().as_millisecond()).contains(&words[0][3].parse().unwrap()));
}

#[test]
fn module_is_compiled_once_for_all_its_plugins_and_restarts() {
    use std::os::unix::fs::MetadataExt;

    let world = World::new();
    let mut host = world.host().compiling_alone();
    for name in ["first", "second"] {
        host.add(name, &Module::script(), script_spec(json!({"for": THING}), json!([])));
    }
    host.start();
    let compiled = host.compiled_files();
    assert_eq!(compiled.len(), 1, "{compiled:?}");
    let inode = compiled[0].metadata().unwrap().ino();

    host.restart();

    assert_eq!(host.compiled_files(), compiled);
    assert_eq!(compiled[0].metadata().unwrap().ino(), inode);
}
