//! What a pipeline relies on: a CRD that refuses mistakes, and commands that take a reference.

use super::registry_server::Registry;
use super::*;
use crate::compatibility::frozen::DIRECT_MODE;

#[test]
fn crd_refuses_what_no_host_could_run_and_takes_every_spelling_that_one_reads() {
    let world = world();
    let reply = |spec: Value| {
        world.dry_run(&plugin(&world.unique("p"), "none", merged(json!({"module": {"oci": "a"}}), spec)))
    };

    for (spec, words) in [
        (json!({"module": {"oci": null}}), "give one of oci and file"),
        (json!({"module": {"file": "/a.wasm"}}), "give one of oci and file"),
        (json!({"module": {"oci": null, "file": "/a.wasm", "plainHttp": true}}), "need oci"),
        (json!({"limits": {"memory": "lots"}}), "spec.limits.memory"),
        (json!({"limits": {"memory": "128MB"}}), "spec.limits.memory"),
        (json!({"limits": {"timeout": "10"}}), "spec.limits.timeout"),
        (json!({"rollout": {"canary": {"percent": 100, "duration": "1m"}}}), "spec.rollout.canary.percent"),
        (json!({"module": {"verify": {"keys": []}}}), "spec.module.verify.keys"),
    ] {
        let reply = reply(spec.clone());
        assert!(reply.code == 422 && reply.message().contains(words), "{spec}: {}", reply.message());
    }
    for (memory, timeout) in [
        (json!("1.5Gi"), "1h30m"),
        (json!("1e8"), "1.5s"),
        (json!(134217728), "500ms"),
        (json!("64M"), "2000µs"),
    ] {
        let limits = json!({"limits": {"memory": memory, "timeout": timeout}});
        assert_eq!(reply(limits.clone()).code, 201, "{limits}");
    }
}

#[test]
fn plugins_that_were_stored_under_the_first_crd_run_before_and_after_its_upgrade() {
    let world = World::private();
    world.install_crd(&documents(&String::from_utf8(DIRECT_MODE.read("plugin.crd.yaml")).unwrap())[0]);
    let host = leading(trusting_host(&world));
    let good = add_script(&world, "good", mirror("t"));
    let wrong = add_script(&world, "wrong", json!({"limits": {"memory": "lots"}}));
    world.create(&plugin("empty", world.namespace(), json!({"module": {}})));
    assert_eq!(wait_until_running(&world, &good)["status"]["history"], Value::Null);
    host.wait_for_log(json!({"message": "the Plugin CRD is older than this host"}));
    drop(host);

    world.apply(&plugin_crd());
    world.wait_for_dry_run(&plugin("new", "none", json!({"module": {}})), |reply| reply.code == 422);
    world.delete(LEASE, &format!("tholepin-{}", world.namespace()));
    for name in [&wrong, "empty"] {
        world.patch(PLUGIN, name, json!({"spec": {"logLevel": "debug"}}));
    }
    let _host = leading(trusting_host(&world));

    world.wait_for_field(PLUGIN, &good, "/status/history/0/digest", Module::script().digest());
    wait_for_reason(&world, &wrong, "NotLoaded", "is not a size");
    wait_for_reason(&world, "empty", "NotLoaded", "needs oci");
    world.delete(PLUGIN, &wrong);
    world.wait_until_gone(PLUGIN, &wrong);
}

#[test]
fn commands_take_a_reference_and_the_status_shows_the_digest_that_push_printed() {
    let world = world();
    let (registry, host) = (Registry::start(&world, true), leading(trusting_host(&world)));
    let (pinned, tagged, name) =
        (registry.push(&Module::script(), "1"), registry.reference("1"), world.unique("mirror"));
    world.create(&registry.pull_secret("login", registry_server::PASSWORD));
    let (secret, ca) = (
        json!({"namespace": world.namespace(), "name": "login"}),
        json!({"value": world.plane().ca_certificate()}),
    );
    let spec = merged(mirror("t"), json!({"module": {"oci": tagged, "pullSecret": secret, "ca": ca}}));
    let object = plugin(&name, world.namespace(), spec);
    let config = file(&world, "plugin.yaml", object.to_string()).display().to_string();
    world.create(&thing("a", json!({})));
    let run = |arguments: &[&str]| {
        let mut command = tholepin();
        command.args(arguments).env("KUBECONFIG", kubeconfig_file(&world));
        registry.reaching(command)
    };

    assert_has(&output_of(&mut run(&["inspect", &tagged])), &[Module::script().digest()]);
    assert_has(
        &output_of(&mut run(&["rbac", &pinned, "--config", &config])),
        &[&format!("tholepin:plugin:{name}")],
    );
    let planned = run(&["plan", &tagged, "--plugin", &config, "-n", world.namespace()]).output().unwrap();
    assert_eq!(planned.status.code(), Some(2), "{planned:?}");
    assert_eq!(output_of(&mut run(&["pull", &tagged])).trim(), pinned);
    assert_eq!(registry.read("plugin.wasm"), Module::script().bytes());
    assert_has(&error_of(&mut run(&["pull", &registry.reference("2")])), &["cannot pull", "has no tag 2"]);
    assert_has(&error_of(&mut run(&["inspect", "target/missing"])), &["cannot read target/missing"]);

    world.create(&object);
    assert_eq!(wait_until_running(&world, &name)["status"]["reference"], pinned);
    assert_has(&output_of(kubectl(&world).args(["get", "plugin", &name, "-o=wide"])), &[&pinned]);
    let short = &pinned.rsplit_once(':').unwrap().1[..12];
    assert_has(&output_of(&mut asking(&world, &host, &["status"])), &[short]);
}

/// kstatus calls an object Current if it has observed its generation, has neither `Reconciling` nor `Stalled`, and
/// is Ready.
#[test]
fn suspended_plugin_is_current_to_kstatus() {
    let world = world();
    let _host = leading(trusting_host(&world));
    let name = add_script(&world, "mirror", merged(mirror("t"), json!({"suspend": true})));

    let plugin = wait_for_reason(&world, &name, "Suspended", "");

    let conditions = plugin["status"]["conditions"].as_array().unwrap();
    let conditions: Vec<_> = conditions.iter().map(|it| json!([it["type"], it["status"]])).collect();
    assert_eq!(conditions, [json!(["Ready", "True"]), json!(["Suspended", "True"])]);
    assert_eq!(plugin["status"]["observedGeneration"], plugin["metadata"]["generation"]);
}
