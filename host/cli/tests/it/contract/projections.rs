//! A projection narrows what a plugin is given, and saves the calls that could not change its plan.

use rand::rngs::ChaCha20Rng;
use rand::{RngExt, SeedableRng};

use crate::harness::*;

fn entry(api_version: &str, kind: &str, projection: Option<&[&str]>) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "projection": projection})
}

/// Runs a Deployment for each Thing, and reports one field of that and one of a ConfigMap.
fn run(world: &World, is_projected: bool) -> Host {
    let only = |paths: &'static [&'static str]| is_projected.then_some(paths);
    let controller = json!({
        "for": entry("test.tholepin.dev/v1", "Thing", only(&["spec.size"])),
        "owns": [entry("apps/v1", "Deployment", only(&["status.replicas"]))],
        "reads": [entry("v1", "ConfigMap", only(&["data.mode"]))],
    });
    let labels = json!({"app": "${object.metadata.name}"});
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "app", "image": "nginx"}]}});
    let steps = json!([
        {"child": {
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "${object.metadata.name}"},
            "spec": {"replicas": "${object.spec.size}", "selector": {"matchLabels": labels}, "template": template},
        }},
        {"children": {"apiVersion": "apps/v1", "kind": "Deployment"}, "as": "children"},
        {"get": {"apiVersion": "v1", "kind": "ConfigMap", "name": "settings"}, "as": "settings"},
        {"log": "saw ${object.spec} ${children.0.status} ${settings.data}"},
        {"status": {"pods": "${children.0.status.replicas ?? 0}", "mode": "${settings.data.mode ?? \"none\"}"}},
    ]);
    world.run_script(controller, steps)
}

fn calls(host: &Host) -> [f64; 2] {
    ["tholepin_calls_total", "tholepin_calls_saved_total"].map(|name| host.metrics().sum(name, &[]))
}

fn converged(world: &World) -> Host {
    world.create(&config_map("settings", json!({"mode": "slow", "other": "x"})));
    let host = run(world, true);
    world.create(&thing("a", json!({"size": 1, "colour": "red"})));
    world.wait_for_field(THING, "a", "/status/mode", "slow");
    host.settle();
    host
}

#[test]
fn change_to_a_field_that_is_not_read_needs_no_call() {
    let world = World::new();
    let host = converged(&world);
    let [made, saved] = calls(&host);

    world.patch_status(DEPLOYMENT, "a", json!({"collisionCount": 3}));
    world.patch(CONFIG_MAP, "settings", json!({"data": {"other": "y"}}));

    eventually("both changes", || calls(&host)[1] >= saved + 2.0);
    host.settle();
    assert_eq!(calls(&host)[0], made);

    world.patch_status(DEPLOYMENT, "a", json!({"replicas": 1}));

    world.wait_for_field(THING, "a", "/status/pods", 1);
    host.wait_for_log(json!({"message": r#"saw {"size":1} {"replicas":1} {"mode":"slow"}"#}));
    host.settle();
    // The echo of that status needs none either.
    assert_eq!(calls(&host)[0], made + 1.0);
}

#[test]
fn drift_is_repaired_in_fields_that_are_not_read() {
    let world = World::new();
    let _host = converged(&world);

    world.patch(DEPLOYMENT, "a", json!({"spec": {"replicas": 7}}));
    world.wait_for_field(DEPLOYMENT, "a", "/spec/replicas", 1);

    world.patch_status(THING, "a", json!({"mode": "forged"}));
    world.wait_for_field(THING, "a", "/status/mode", "slow");
}

#[test]
fn controller_with_no_status_is_not_called_for_that_of_its_objects() {
    let world = World::new();
    let controller = json!({"for": entry("test.tholepin.dev/v1", "Thing", Some(&["status.phase"]))});
    let host = world.run_script(controller, json!([{"log": "phase ${object.status.phase}"}]));
    world.create(&thing("a", json!({})));
    world.patch_status(THING, "a", json!({"phase": "One"}));
    host.wait_for_log(json!({"message": "phase One"}));
    host.settle();
    let [made, saved] = calls(&host);

    world.patch_status(THING, "a", json!({"heartbeat": 1}));

    eventually("the change", || calls(&host)[1] > saved);
    assert_eq!(calls(&host)[0], made);
    world.patch_status(THING, "a", json!({"phase": "Two"}));
    host.wait_for_log(json!({"message": "phase Two"}));
}

#[test]
fn list_by_a_field_outside_the_projection_is_refused() {
    let world = World::new();
    let things = entry("test.tholepin.dev/v1", "Thing", None);
    let controller = json!({"for": things, "reads": [entry("v1", "Pod", Some(&["status.phase"]))]});
    let list =
        json!({"list": {"apiVersion": "v1", "kind": "Pod"}, "options": {"fields": {"spec.nodeName": "n"}}});
    let _host = world.run_script(controller, json!([list]));

    world.create(&thing("a", json!({})));

    let warning = world.wait_for_warning(THING, "a", "InvalidRead");
    assert!(warning.contains(r#"add "spec.nodeName" to its projection"#), "{warning}");
}

/// Makes the edits of `seed` with no pause, and gives the state that they end in.
fn end_state(seed: u64, is_projected: bool) -> Vec<Value> {
    const NAMES: [&str; 3] = ["a", "b", "c"];
    let (world, mut dice) = (World::new(), ChaCha20Rng::seed_from_u64(seed));
    world.create(&config_map("settings", json!({})));
    let host = run(&world, is_projected);
    for name in NAMES {
        world.create(&thing(name, json!({"size": 1})));
        world.wait_for(DEPLOYMENT, name);
    }
    for _ in 0..60 {
        let (name, number) = (NAMES[dice.random_range(0..3)], dice.random_range(0..3));
        match dice.random_range(0..9) {
            0 => world.patch(THING, name, json!({"spec": {"size": number}})),
            1 => world.patch(THING, name, json!({"spec": {"colour": number}})),
            2 => world.patch_status(THING, name, json!({"pods": 10 + number})),
            3 => world.patch_status(THING, name, json!({"other": number})),
            4 => world.patch(DEPLOYMENT, name, json!({"spec": {"replicas": 10 + number}})),
            5 => world.patch_status(DEPLOYMENT, name, json!({"replicas": number})),
            6 => world.patch_status(DEPLOYMENT, name, json!({"observedGeneration": number})),
            7 => world.patch(CONFIG_MAP, "settings", json!({"data": {"mode": number.to_string()}})),
            _ => world.patch(CONFIG_MAP, "settings", json!({"data": {"other": number.to_string()}})),
        };
    }
    host.settle();
    assert_eq!(calls(&host)[1] > 0.0, is_projected);
    let state = |name| [world.field(THING, name, "/status"), world.field(DEPLOYMENT, name, "/spec/replicas")];
    NAMES.into_iter().flat_map(state).collect()
}

#[test]
fn the_same_edits_end_alike_with_and_without_projections() {
    for seed in 0..2 {
        assert_eq!(end_state(seed, true), end_state(seed, false), "seed {seed}");
    }
}
