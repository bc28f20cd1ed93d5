//! The `Plugin` resource: its schema, its status and what it may use of the host's.

use std::collections::BTreeSet;

use tholepin_model::spec::Spec;

use super::*;

/// The names that serde expects at `path` in a spec, which it lists when it meets another.
fn fields_of_spec(path: &[&str]) -> BTreeSet<String> {
    let probe = path.iter().rev().fold(json!({"?": null}), |inner, name| json!({*name: inner}));
    let error = serde_json::from_value::<Spec>(probe).unwrap_err().to_string();
    let (_, expected) = error.split_once("expected ").unwrap_or_else(|| panic!("{path:?}: {error}"));
    expected.split('`').skip(1).step_by(2).map(str::to_owned).collect()
}

fn assert_same_fields(schema: &Value, path: &[&str]) {
    if let Some(properties) = schema["properties"].as_object() {
        let mut fields = fields_of_spec(path);
        // A file's check refuses a token as a CA certificate, and the schema has no such field.
        fields.retain(|field| field != "serviceAccountToken" || path.last() != Some(&"ca"));
        assert_eq!(properties.keys().cloned().collect::<BTreeSet<_>>(), fields, "at {path:?}");
        properties
            .iter()
            .for_each(|(name, inner)| assert_same_fields(inner, &[path, &[name.as_str()]].concat()));
    } else if schema["additionalProperties"].is_object() {
        assert_same_fields(&schema["additionalProperties"], &[path, &["any"]].concat());
    }
}

#[test]
fn objects_and_files_have_the_same_fields() {
    assert_same_fields(
        &plugin_crd()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"],
        &[],
    );
}

#[test]
fn suspended_plugin_writes_nothing_until_it_is_resumed() {
    let world = world();
    let host = leading(trusting_host(&world));
    let name = add_script(&world, "mirror", mirror("t"));
    wait_until_running(&world, &name);

    world.patch(PLUGIN, &name, json!({"spec": {"suspend": true}}));
    let suspended = wait_for_reason(&world, &name, "Suspended", "");
    world.create(&thing("a", json!({})));

    assert_eq!(condition(&suspended, "Suspended")["status"], "True");
    assert_eq!(condition(&suspended, "Stalled"), Value::Null);
    eventually_eq(|| host.metrics().sum("tholepin_cache_objects", &[("kind", "Thing")]), 1.0);
    host.settle();
    assert_eq!(world.audit().writes_to("configmaps").len(), 0);
    world.patch(PLUGIN, &name, json!({"spec": {"suspend": false}}));
    world.wait_for(CONFIG_MAP, "a");
}

#[test]
fn host_lends_its_identity_files_and_environment_only_by_flag() {
    let world = world();
    let host = leading(host_of(&world, world.namespace()));
    let account = json!({"namespace": ACCOUNTS, "name": world.namespace()});
    world.create(&thing("a", json!({})));

    let name = add_script(&world, "mirror", mirror("t"));
    wait_for_reason(&world, &name, "NotLoaded", "--allow-host identity");
    world.patch(PLUGIN, &name, json!({"spec": {"serviceAccount": account}}));
    wait_for_reason(&world, &name, "NotLoaded", "--allow-host files");
    let module = json!({"file": null, "oci": "127.0.0.1:1/a", "ca": {"env": "HOME"}});
    world.patch(PLUGIN, &name, json!({"spec": {"module": module}}));
    wait_for_reason(&world, &name, "NotLoaded", "--allow-host env");

    host.settle();
    assert!(!world.exists(CONFIG_MAP, "a"));
}

#[test]
fn each_plugin_logs_at_its_own_level_and_a_removed_one_leaves_its_objects() {
    let world = world();
    let host = leading(trusting_host(&world));
    let with_level = |level: &str, steps: Value| {
        let mut spec = script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), steps);
        spec["logLevel"] = level.into();
        add_script(&world, level, spec)
    };
    let detail = json!({"log": "a detail", "level": "debug"});
    let (chatty, quiet) =
        (with_level("debug", json!([detail, mirror_step("t")])), with_level("warn", json!([detail])));
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");
    eventually("both to have run", || host.reconciles(&format!("{quiet}/Thing")) > 0);

    host.causing(json!({"message": "plugin removed", "plugin": chatty}), || world.delete(PLUGIN, &chatty));

    let lines = host.logged(json!({"message": "a detail"}));
    assert!(!lines.is_empty() && lines.iter().all(|line| line["plugin"] == chatty), "{lines:?}");
    assert!(world.exists(THING, "a") && world.exists(CONFIG_MAP, "a"));
}

#[test]
fn held_version_shows_in_the_status_and_stays_held_across_a_failover() {
    let world = world();
    let naming = |suffix: &str| {
        let child = config_map(&format!("${{object.metadata.name}}-{suffix}"), json!({}));
        script_spec(
            json!({"for": THING, "owns": [CONFIG_MAP]}),
            json!([{"child": child}, {"prune": CONFIG_MAP}]),
        )
    };
    let mut leader = leading(trusting_host(&world));
    let name = add_script(&world, "gated", naming("old"));
    wait_until_running(&world, &name);
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a-old");
    leader.settle();

    world.patch(PLUGIN, &name, json!({"spec": naming("new")}));
    let held = wait_for_reason(&world, &name, "Held", "1 deletes")["status"]["held"].clone();
    assert_eq!([&held["judged"], &held["deletes"]], [1, 1]);

    // The successor has never seen the old version, and knows of it only from the status.
    leader.stop();
    let successor = leading(trusting_host(&world));
    successor.wait_for_log(json!({"message": "plugin held", "approve": held["approve"]}));
    world.create(&thing("b", json!({})));
    eventually_eq(|| world.names(CONFIG_MAP), ["a-old", "b-old"]);

    world.patch(PLUGIN, &name, json!({"spec": {"rollout": {"approve": held["approve"]}}}));
    assert_eq!(wait_until_running(&world, &name)["status"].get("held"), None);
    eventually_eq(|| world.names(CONFIG_MAP), ["a-new", "b-new"]);
}
