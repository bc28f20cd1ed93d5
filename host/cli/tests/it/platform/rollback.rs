//! A plugin's history, and `tholepin rollback`.

use super::registry_server::Registry;
use super::*;

fn pruning() -> Value {
    script_spec(
        json!({"for": THING, "owns": [CONFIG_MAP]}),
        json!([mirror_step("old"), {"prune": CONFIG_MAP}]),
    )
}

/// A version with a second child, which a return to [`pruning`] deletes.
fn with_extra() -> Value {
    let extra = json!({"child": config_map("${object.metadata.name}-extra", json!({}))});
    script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), json!([mirror_step("new"), extra]))
}

#[test]
fn cluster_plugin_gets_its_earlier_spec_and_digest_with_no_approval_or_canary() {
    let world = world();
    let (registry, host) = (Registry::start(&world, false), leading(trusting_host(&world)));
    let (name, first) = (world.unique("mirror"), registry.push(&Module::script(), "latest"));
    let module = json!({"module": {"oci": registry.reference("latest"), "plainHttp": true}});
    world.create(&plugin(&name, world.namespace(), merged(pruning(), module)));
    world.create(&thing("a", json!({})));
    wait_until_running(&world, &name);
    let rollback = |flag: &str| asking(&world, &host, &["rollback", &name, flag]);
    assert_has(&error_of(&mut rollback("--yes")), &["no earlier version"]);
    let second = registry.push(&Module::script_version("v2"), "latest");
    let canary = |duration| json!({"rollout": {"canary": {"percent": 10, "duration": duration}}});
    world.patch(PLUGIN, &name, json!({"spec": merged(with_extra(), canary("1h"))}));
    wait_for_reason(&world, &name, "Canary", "");
    world.patch(PLUGIN, &name, json!({"spec": canary("1s")}));
    wait_for_reason(&world, &name, "Running", &second);
    world.patch(PLUGIN, &name, json!({"spec": canary("1h")}));
    wait_until_running(&world, &name);
    world.wait_for(CONFIG_MAP, "a-extra");
    assert_has(&output_of(&mut asking(&world, &host, &["status", &name])), &["SINCE", &first, &second]);

    let deleted = format!("delete these:\n  ConfigMap {}/a-extra\n", world.namespace());
    assert_has(&output_of(&mut rollback("--dry-run")), &[&first, &deleted]);
    assert_has(&error_of(&mut asking(&world, &host, &["rollback", &name])), &["nothing was changed"]);
    assert!(world.exists(CONFIG_MAP, "a-extra"));
    output_of(&mut rollback("--yes"));

    let plugin = wait_for_reason(&world, &name, "Running", &first);
    world.wait_until_gone(CONFIG_MAP, "a-extra");
    world.wait_for_field(CONFIG_MAP, "a", "/data/version", "original");
    assert_eq!(plugin["spec"]["module"]["oci"], first);
    let history: Vec<_> =
        plugin["status"]["history"].as_array().unwrap().iter().map(|it| &it["reference"]).collect();
    assert_eq!(history, [&first, &second, &first]);
    eventually_eq(|| event_reasons(&world, &name), ["CanaryStarted", "RolledBack", "RolledOut", "RolledOut"]);
}

#[test]
fn plugin_from_the_folder_stays_rolled_back_until_its_file_names_another_version() {
    let world = World::new();
    let mut host = world.run("mirror", &Module::script(), pruning());
    world.create(&thing("a", json!({})));
    host.load("mirror", &Module::script_version("v2"), with_extra());
    world.wait_for(CONFIG_MAP, "a-extra");
    host.plugins.remove(&Folder::file_of(&Module::script()));
    host.restart();
    wait_for_state(&host, "mirror", "Running");

    let shown = output_of(&mut asking(&world, &host, &["rollback", "mirror", "--yes"]));

    assert_has(&shown, &[Module::script().digest(), "a-extra"]);
    world.wait_until_gone(CONFIG_MAP, "a-extra");
    world.wait_for_field(CONFIG_MAP, "a", "/data/version", "original");
    host.restart();
    assert_eq!(wait_for_state(&host, "mirror", "RolledBack")["digest"], Module::script().digest());
    assert_has(&error_of(&mut asking(&world, &host, &["rollback", "mirror", "--yes"])), &["runs already"]);

    host.load("mirror", &Module::script_version("v2"), mirror("mended"));
    world.wait_for_field(CONFIG_MAP, "a", "/data/tag", "mended");
}

#[test]
fn rollback_that_names_no_version_from_a_preview_is_refused() {
    let world = World::new();
    let host = world.run("mirror", &Module::script(), pruning());
    host.load("mirror", &Module::script(), mirror("new"));
    let client = plain_client().build().unwrap();

    let answer = client.post(format!("http://{}/rollback?plugin=mirror&version=0", address_of(&host))).send();

    assert_eq!(answer.unwrap().status(), 409);
}
