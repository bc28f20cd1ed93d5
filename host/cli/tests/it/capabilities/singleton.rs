//! A controller with no object.

use super::*;
use crate::changing::plan::plan;

/// It copies the Secret `source`'s label into the ConfigMap `child`, and prunes any other child.
fn keeping(namespace: &str, child: &str) -> Value {
    let child = merged(
        config_map(child, json!({"size": "${source.metadata.labels.size ?? \"none\"}"})),
        json!({"metadata": {"namespace": namespace}}),
    );
    let steps = json!([
        {"get": SECRET.with(json!({"namespace": namespace, "name": "source"})), "as": "source"},
        {"child": child},
        {"prune": CONFIG_MAP},
        {"event": {"reason": "Kept", "message": "by ${object.kind}"}},
        {"if": "${source.metadata.labels.ticks}", "requeueAfter": 150},
    ]);
    script_spec(json!({"owns": [CONFIG_MAP], "reads": [SECRET]}), steps)
}

#[test]
fn it_keeps_a_config_map_through_drift_reads_timers_a_restart_and_a_new_version() {
    let (world, module) = (World::new(), Module::script());
    let name = world.namespace();
    let (code, text) = plan(&world, &module, &keeping(name, "first"), &[]);
    assert_eq!(code, 2, "{text}");
    assert_has(text, &["Singleton it", &format!("+ create ConfigMap {name}/first"), "1 judged"]);
    world.audit().assert_no_writes();

    let mut host = start_with_roles(&world, world.host(), "script", confined(&world, keeping(name, "first")));

    let size_becomes = |size: &str| world.wait_for_field(CONFIG_MAP, "first", "/data/size", size);
    size_becomes("none");
    host.wait_for_log(json!({"message": "Kept: by Singleton"}));
    world.patch(CONFIG_MAP, "first", json!({"data": {"size": "drifted"}}));
    size_becomes("none");
    world.delete(CONFIG_MAP, "first");
    size_becomes("none");
    world.create(&SECRET.object("source", json!({"metadata": {"labels": {"size": "large"}}})));
    size_becomes("large");
    host.settle();
    let (object, controller) = (format!("singleton/{name}"), format!("{name}/Singleton"));
    assert_has(ask(&host, &["explain", &object, "--last", "9"]), &[&format!("Secret {name}/source")]);
    assert_has(replay(&host, &object).0, &["identical"]);

    let audit = world.audit_from_now();
    host.restart();
    world.patch(SECRET, "source", json!({"metadata": {"labels": {"ticks": "yes"}}}));
    eventually("its timer to fire", || host.reconciles(&controller) >= 5);
    world.patch(SECRET, "source", json!({"metadata": {"labels": {"ticks": null}}}));
    let mut next = confined(&world, keeping(name, "second"));
    next["serviceAccount"] = json!({"namespace": name, "name": name});
    let held = host.causing(json!({"message": "plugin held"}), || host.add(name, &module, next.clone()));
    assert_eq!([&held["judged"], &held["deletes"]], [1, 1], "{held}");
    audit.assert_no_writes();

    next["rollout"] = json!({"approve": held["approve"]});
    host.load(name, &module, next);
    eventually_eq(|| world.names(CONFIG_MAP), ["second"]);

    host.load("neighbour", &module, keeping(name, "third"));
    world.wait_for(CONFIG_MAP, "third");
    host.causing(json!({"message": "plugin removed"}), || host.remove(name));
    host.settle();
    assert_eq!(world.names(CONFIG_MAP), ["second", "third"]);
    assert_eq!(world.list(EVENT), [] as [Value; 0]);
}

#[test]
fn its_case_converges() {
    let folder = tempfile::tempdir().unwrap();
    let (file, module) = (folder.path().join("case.yaml"), Module::path_of("script"));
    let config = &keeping("default", "kept")["config"];
    std::fs::write(&file, format!("apiVersion: tholepin.dev/v1alpha1\nkind: TestCase\nconfig: {config}\n"))
        .unwrap();
    let test = |flag| run(0, &["test", file.to_str().unwrap(), "--module", module.to_str().unwrap(), flag]);
    test("--update");

    assert_has(test("--converge"), &["settles; children deleted: 1, altered: 1", "1 passed"]);
}
