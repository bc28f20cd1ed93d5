//! A module from a registry, while its tag moves, the registry is down or the compiler is killed.

use super::registry_server::Registry;
use super::*;

/// A registry without TLS that has `module` under the tag `latest`, and a Plugin that names it.
fn from_registry(world: &World, module: &Module) -> (Registry, String) {
    let (registry, name, mut spec) = (Registry::start(world, false), world.unique("mirror"), mirror("t"));
    registry.push(module, "latest");
    spec["module"] = json!({"oci": registry.reference("latest"), "plainHttp": true});
    world.create(&plugin(&name, world.namespace(), spec));
    (registry, name)
}

#[test]
fn edit_that_is_not_about_the_module_keeps_its_digest_after_the_tag_has_moved() {
    let world = world();
    let _host = leading(trusting_host(&world));
    let (registry, name) = from_registry(&world, &Module::script());
    wait_until_running(&world, &name);
    registry.push(&Module::script_version("v2"), "latest");

    for (edit, reason) in [
        (json!({"logLevel": "debug"}), "Running"),
        (json!({"suspend": true}), "Suspended"),
        (json!({"suspend": false, "limits": {"workers": 2}}), "Running"),
    ] {
        world.patch(PLUGIN, &name, json!({"spec": edit}));
        assert_eq!(wait_for_reason(&world, &name, reason, "")["status"]["digest"], Module::script().digest());
    }
}

#[test]
fn new_pod_that_cannot_get_the_leaders_module_is_not_ready() {
    let world = world();
    let _leader = leading(trusting_host(&world));
    let (mut registry, name) = from_registry(&world, &Module::script());
    wait_until_running(&world, &name);
    registry.stop();

    let mut pod = trusting_host(&world);
    pod.spawn();

    pod.wait_for_log(json!({"message": "plugin not loaded", "error": "cannot reach the registry"}));
    eventually("the status to say so", || pod.probe("/status").1.contains("NotLoaded"));
    assert!(!pod.is_ready());
    world.patch(PLUGIN, &name, json!({"spec": {"module": {"oci": registry.reference("next")}}}));
    let plugin = wait_for_reason(&world, &name, "NotLoaded", "cannot reach the registry");
    assert_eq!(condition(&plugin, "Reconciling")["status"], "True");
    world.delete(PLUGIN, &name);
    pod.wait_until_ready();
}

#[test]
fn compiler_that_is_killed_is_run_again_with_no_second_pull() {
    let world = world();
    let host = leading(trusting_host(&world).compiling_alone());
    let (registry, name) = from_registry(&world, &Module::script());

    eventually("a compiler to kill", || host.kill_compilers() > 0);

    host.wait_for_log(json!({"message": "plugin not loaded", "error": "the compiler was stopped"}));
    wait_until_running(&world, &name);
    assert_eq!(registry.downloads(Module::script().digest()), 1);
}
