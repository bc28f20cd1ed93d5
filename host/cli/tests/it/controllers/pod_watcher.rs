//! `pod-watcher`.

use super::{annotate, label, pod};
use crate::harness::*;

/// What it has logged, with `NS` for the test's namespace.
fn lines(world: &World, host: &Host) -> Vec<String> {
    let logged = host.logged(json!({"plugin": "pod-watcher"}));
    let messages = logged.iter().filter_map(|line| line["message"].as_str());
    messages
        .filter(|text| text.starts_with("pod "))
        .map(|text| text.replace(world.namespace(), "NS"))
        .collect()
}

/// Makes a change, and asserts that the next line is this one.
#[track_caller]
fn logs<T>(world: &World, host: &Host, change: impl FnOnce() -> T, expected: &str) {
    let before = lines(world, host).len();
    change();
    assert_eq!(eventually(expected, || lines(world, host).into_iter().nth(before)), expected);
}

#[test]
fn add_update_and_delete_are_logged_with_only_read_permissions() {
    let world =
        World::restricted(json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}]));
    let module = Module::named("pod-watcher");
    let host = world.run("pod-watcher", &module, json!({}));

    let add = || world.create(&pod("a", json!({"labels": {"app": "web"}})));
    logs(&world, &host, add, "pod added: NS/a phase=Pending labels=[app=web]");
    let start = || world.patch_status(POD, "a", json!({"phase": "Running"}));
    let update = r#"pod updated: NS/a phase=Running labels=[app=web]: status.phase: "Pending" -> "Running""#;
    logs(&world, &host, start, update);

    host.settle();
    let before = host.reconciles("pod-watcher/Pod");
    host.load("pod-watcher", &module, json!({"limits": {"workers": 2}}));
    eventually("a pass over the pod", || host.reconciles("pod-watcher/Pod") > before);

    logs(&world, &host, || world.delete(POD, "a"), "pod deleted: NS/a phase=Running labels=[app=web]");
    assert_eq!(lines(&world, &host).len(), 3);
    world.audit().assert_no_writes();
}

#[test]
fn config_narrows_it_by_label_and_annotation() {
    let world = World::new();
    let config = json!({"config": {"labels": "app in (web,db)", "annotations": "watch=yes"}});
    let host = world.run("pod-watcher", &Module::named("pod-watcher"), config);
    world.create(&pod("a", json!({"labels": {"app": "web"}})));
    world.create(&pod("b", json!({"annotations": {"watch": "yes"}})));
    world.delete(POD, "b");

    let select = || annotate(&world, POD, "a", "watch", "yes");
    logs(&world, &host, select, "pod added: NS/a phase=Pending labels=[app=web]");
    label(&world, POD, "a", "app", "other");

    host.wait_for_log(json!({"message": format!("pod no longer selected: {}/a ", world.namespace())}));
    assert_eq!(lines(&world, &host).len(), 2);
}
