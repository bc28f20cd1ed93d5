//! Modules from a real registry.

use super::registry_server::{PASSWORD, Registry};
use super::*;

fn set_module(world: &World, name: &str, module: Value) {
    world.patch(PLUGIN, name, json!({"spec": {"module": module}}));
}

fn mirror_from(world: &World, module: Value) -> String {
    let (name, mut spec) = (world.unique("mirror"), mirror("t"));
    spec["module"] = module;
    let manifest = file(world, "plugin.json", plugin(&name, world.namespace(), spec).to_string());
    output_of(kubectl(world).args(["apply", "-f"]).arg(manifest));
    name
}

/// Shows that this version reconciles, by a change that it must follow.
#[track_caller]
fn assert_reconciles(world: &World, version: &str) {
    let size = format!("{:x}", rand::random::<u64>());
    world.apply(&thing("a", json!({"size": size})));
    world.wait_for_field(CONFIG_MAP, "a", "/data/size", size);
    assert_eq!(world.field(CONFIG_MAP, "a", "/data/version"), version);
}

#[test]
fn pushed_module_runs_and_a_new_tag_rolls_out_and_each_fault_leaves_it_running() {
    let world = world();
    let (registry, host) = (Registry::start(&world, true), leading(trusting_host(&world)));
    let (v2, v3) = (Module::script_version("v2"), Module::script_version("v3"));
    let pinned = registry.push(&Module::script(), "1");
    world.create(&registry.pull_secret("login", PASSWORD));
    world.create(&registry.pull_secret("stale", "wrong-horse"));
    let secret = |name: &str| json!({"namespace": world.namespace(), "name": name});
    let ca = json!({"value": world.plane().ca_certificate()});

    let name =
        mirror_from(&world, json!({"oci": registry.reference("1"), "pullSecret": secret("login"), "ca": ca}));

    output_of(kubectl(&world).args(["wait", "--for=condition=Ready", "--timeout=5m", "plugin", &name]));
    assert_has(&output_of(kubectl(&world).args(["get", "plugins", &name])), &["True", "Running"]);
    assert_eq!(world.field(PLUGIN, &name, "/status/digest"), Module::script().digest());
    assert_eq!(world.field(PLUGIN, &name, "/status/lastGood/pin/reference"), pinned);
    assert_reconciles(&world, "original");

    registry.push(&v2, "2");
    set_module(&world, &name, json!({"oci": registry.reference("2")}));
    assert_eq!(wait_until_running(&world, &name)["status"]["digest"], v2.digest());

    registry.push(&v3, "3");
    registry.damage(v3.digest());
    let absent = format!("{}@sha256:{}", registry.reference("2"), "0".repeat(64));
    for (module, words) in [
        (json!({"oci": absent}), "has no digest sha256:0000"),
        (json!({"oci": registry.reference("9")}), "has no tag 9"),
        (json!({"oci": registry.reference("3")}), "does not match its digest"),
        (
            json!({"oci": registry.reference("1"), "pullSecret": secret("stale")}),
            "refuses this user name and password",
        ),
        (json!({"pullSecret": null}), "wants a login"),
        (json!({"pullSecret": secret("absent")}), "the Secret does not exist"),
        (json!({"pullSecret": secret("login"), "ca": null}), "set spec.module.ca"),
        (json!({"oci": "https://example/a"}), "write REGISTRY/NAME:TAG"),
    ] {
        set_module(&world, &name, module);

        let plugin = wait_for_reason(&world, &name, "NotLoaded", words);
        assert_eq!(condition(&plugin, "Stalled")["status"], "True");
        assert_has(plugin["status"]["lastError"].as_str().unwrap(), &[words]);
        assert_eq!(plugin["status"]["digest"], v2.digest());
        assert_reconciles(&world, "v2");
    }
    assert!(!host.log().contains("-horse"), "a password is in the log");
}

#[test]
fn moved_tag_is_followed_only_on_request_and_a_cached_module_outlives_its_registry() {
    let world = world();
    let (mut registry, mut host) = (Registry::start(&world, false), leading(trusting_host(&world)));
    let (original, v2) = (Module::script(), Module::script_version("v2"));
    registry.push(&original, "latest");
    let name = mirror_from(&world, json!({"oci": registry.reference("latest")}));
    wait_for_reason(&world, &name, "NotLoaded", "set spec.module.plainHttp");
    set_module(&world, &name, json!({"plainHttp": true}));
    wait_until_running(&world, &name);

    world.patch(PLUGIN, &name, json!({"spec": {"logLevel": "debug"}}));
    wait_until_running(&world, &name);
    assert_eq!(registry.downloads(original.digest()), 1);

    // A host with nothing on its disk goes by the digest in the status.
    registry.push(&v2, "latest");
    host.stop();
    let mut host = leading(trusting_host(&world));
    assert_reconciles(&world, "original");

    world.patch(PLUGIN, &name, json!({"metadata": {"annotations": {"tholepin.dev/reconcile-at": "now"}}}));
    world.wait_for_field(PLUGIN, &name, "/status/digest", v2.digest());
    world.wait_for_field(PLUGIN, &name, "/status/lastHandledReconcileAt", "now");

    registry.stop();
    host.restart();
    assert_reconciles(&world, "v2");
    wait_until_running(&world, &name);
}

#[test]
fn oras_pulls_what_is_pushed_and_what_oras_pushes_runs() {
    let world = world();
    let (registry, module) = (Registry::start(&world, false), Module::script());
    let pinned = registry.push(&module, "ours");
    assert_eq!(registry.push(&module, "again"), pinned);

    registry.oras(&["pull", &pinned, "--output", "pulled"]);
    assert!(registry.read("pulled/module.wasm") == module.bytes());
    let parsed = |text: String| serde_json::from_str::<Value>(&text).unwrap();
    let manifest = parsed(registry.oras(&["manifest", "fetch", &pinned]));
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(manifest["layers"][0]["mediaType"], "application/wasm");
    let config = parsed(registry.oras(&["manifest", "fetch-config", &pinned]));
    assert_eq!(
        (&config["architecture"], &config["layerDigests"]),
        (&json!("wasm"), &json!([module.digest()]))
    );

    let _host = leading(trusting_host(&world));
    registry.write("v2.wasm", Module::script_version("v2").bytes());
    registry.write("v3.wasm", Module::script_version("v3").bytes());
    registry.oras(&["push", &registry.reference("typed"), "v2.wasm:application/wasm"]);
    registry.oras(&["push", &registry.reference("bare"), "v3.wasm"]);
    registry.oras(&["push", &registry.reference("other"), "ca.crt"]);
    let name = mirror_from(&world, json!({"oci": registry.reference("typed"), "plainHttp": true}));
    assert_reconciles(&world, "v2");
    set_module(&world, &name, json!({"oci": registry.reference("bare")}));
    wait_until_running(&world, &name);
    assert_reconciles(&world, "v3");
    set_module(&world, &name, json!({"oci": registry.reference("other")}));
    wait_for_reason(&world, &name, "NotLoaded", "no layer of type application/wasm");
}

#[test]
fn push_names_a_wrong_password_and_refuses_what_is_no_plugin() {
    let registry = Registry::start(&World::new(), true);
    let not_wasm = error_of(&mut registry.push_command(&Module::from_bytes("text"), "1"));
    assert_has(&not_wasm, &["error: ", "module.wasm"]);

    registry.log_in("wrong-horse");

    let refused = error_of(&mut registry.push_command(&Module::script(), "1"));
    assert_has(&refused, &["refuses this user name and password", "docker login"]);
    assert!(!refused.contains("horse"));
}
