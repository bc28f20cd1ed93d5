//! Modules that the real cosign has signed, in a real registry and in files.

use super::registry_server::Registry;
use super::*;

const OFFLINE: [&str; 3] = ["--yes", "--use-signing-config=false", "--tlog-upload=false"];

/// Makes a key pair, and gives its public key.
fn key(registry: &Registry, name: &str) -> String {
    registry.cosign(&["generate-key-pair", "--output-key-prefix", name]);
    String::from_utf8(registry.read(&format!("{name}.pub"))).unwrap()
}

fn sign(registry: &Registry, key: &str, arguments: &[&str]) {
    registry.cosign(&[&["sign", "--key", &format!("{key}.key")], &OFFLINE[..], arguments].concat());
}

fn signature_tag(pinned: &str) -> String {
    pinned.rsplit('@').next().unwrap().replace(':', "-")
}

#[test]
fn unsigned_wrongly_signed_and_swapped_modules_are_refused_uncompiled_and_the_last_good_one_runs_on() {
    let world = world();
    let (registry, host) = (Registry::start(&world, false), leading(trusting_host(&world)));
    let (ours, _) = (key(&registry, "ours"), key(&registry, "theirs"));
    world.create(&SECRET.object("keys", json!({"stringData": {"cosign.pub": ours}})));
    let good = registry.push(&Module::script(), "good");
    sign(&registry, "ours", &[&good]);
    let source =
        json!({"secretKeyRef": {"namespace": world.namespace(), "name": "keys", "key": "cosign.pub"}});
    let module = json!({"oci": registry.reference("good"), "plainHttp": true, "verify": {"keys": [source]}});
    let name = world.unique("mirror");
    world.create(&plugin(&name, world.namespace(), merged(mirror("t"), json!({"module": module}))));
    wait_for_reason(&world, &name, "Running", &good);

    let bad = ["unsigned", "wrong", "swapped"].map(|tag| {
        (tag, Module::from_bytes([Module::script().bytes(), b"\0\x02\x01", &tag.as_bytes()[..1]].concat()))
    });
    let [_, wrong, swapped] = bad.each_ref().map(|(tag, module)| {
        registry.write("bad.wasm", module.bytes());
        let pushed = registry.oras(&[
            "push",
            &registry.reference(tag),
            "bad.wasm:application/wasm",
            "--format=go-template={{.reference}}",
        ]);
        pushed.trim().to_owned()
    });
    sign(&registry, "theirs", &[&wrong]);
    // The good module's signatures, in both formats, are put where those of another belong.
    sign(&registry, "ours", &["--new-bundle-format=false", &good]);
    for suffix in ["", ".sig"] {
        let [from, to] = [&good, &swapped].map(|pinned| signature_tag(pinned) + suffix);
        registry.oras(&["tag", &registry.reference(&from), &to]);
    }
    let words = [
        "has no signature",
        "no signature of the module is by a key in spec.module.verify.keys",
        "has no signature",
    ];
    for ((tag, module), words) in bad.iter().zip(words) {
        world.patch(PLUGIN, &name, json!({"spec": {"module": {"oci": registry.reference(tag)}}}));

        assert_eq!(wait_for_reason(&world, &name, "NotLoaded", words)["status"]["reference"], good);
        assert_eq!(registry.downloads(module.digest()), 0);
    }
    world.create(&thing("a", json!({})));
    world.wait_for(CONFIG_MAP, "a");

    let older = registry.push(&Module::script_version("v2"), "older");
    sign(&registry, "ours", &["--new-bundle-format=false", &older]);
    world.patch(PLUGIN, &name, json!({"spec": {"module": {"oci": registry.reference("older")}}}));
    world.wait_for_field(CONFIG_MAP, "a", "/data/version", "v2");
    let pull = |key: &str| {
        let mut pull = tholepin();
        pull.args(["pull", &older, "--key", key]);
        registry.reaching(pull)
    };
    assert_has(&error_of(&mut pull("theirs.pub")), &["is by a key in --key"]);
    assert_has(&error_of(&mut pull("ours.key")), &["--key ours.key", "holds no public key"]);
    output_of(&mut pull("ours.pub"));
    drop(host);
}

#[test]
fn hosts_keys_bind_every_plugin_and_what_ran_before_they_were_required() {
    let world = World::new();
    let mut registry = Registry::start(&world, false);
    let mut host = world.host();
    let pinned = registry.push(&Module::script(), "1");
    let pulled = merged(
        script_spec(json!({"for": SERVICE}), json!([])),
        json!({"module": {"oci": pinned, "plainHttp": true}}),
    );
    host.plugins.put("pulled.yaml", plugin_file("pulled", pulled));
    host.add("filed", &Module::script_version("v2"), mirror("t"));
    host.start();
    host.stop();
    // As an editor on Windows saves it.
    let required =
        host.file("cosign.pub", format!("\u{feff}{}", key(&registry, "ours").replace('\n', "\r\n")));
    let mut host = host.flag("--require-signed", required);

    host.spawn();

    for name in ["pulled", "filed"] {
        let entry = wait_for_state(&host, name, "NotLoaded");
        assert_has(entry["message"].as_str().unwrap(), &["--require-signed asks for one", "cosign sign"]);
        assert_eq!(entry["digest"], Value::Null);
    }
    sign(&registry, "ours", &[&pinned]);
    let module =
        host.plugins.path().join(Folder::file_of(&Module::script_version("v2"))).display().to_string();
    registry.cosign(
        &[&["sign-blob", "--key=ours.key", "--bundle", &format!("{module}.bundle"), &module], &OFFLINE[..]]
            .concat(),
    );
    for name in ["pulled", "filed"] {
        wait_for_state(&host, name, "Running");
    }
    registry.stop();
    host.restart();
    wait_for_state(&host, "pulled", "Running");
}
