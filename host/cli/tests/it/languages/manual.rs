//! The plugins that the manual shows in Python, TypeScript and Go, and the example that uses only what it names.

use std::process::Command;

use tholepin_devkit::process::Scratch;
use tholepin_devkit::{disk, tools};

use crate::authoring::Authored;
use crate::controllers::manual::{blocks_of, follows_the_guide, spec_in};
use crate::harness::*;

fn guide_in(language: &str, fence: &str, file: &str, templates_test: &str) {
    let plugin = Authored::new(language, &["--kind", "Website", "--api-version", "example.com/v1"]);
    let yaml = blocks_of("guide", "yaml");
    let of_kind = |kind: &str| yaml.iter().find(|block| block.contains(&format!("kind: {kind}\n"))).unwrap();
    plugin.write("crd.yaml", of_kind("CustomResourceDefinition"));
    plugin.write("cases/example.yaml", of_kind("TestCase"));
    plugin.write(file, blocks_of("guide", fence).join("\n"));
    std::fs::remove_file(plugin.dir.join(templates_test)).unwrap();

    // It builds the module first.
    plugin.succeeds(&["test"]);

    follows_the_guide(&World::private(), &plugin.module());
}

#[test]
#[ignore = "long"]
fn guide_in_python() {
    guide_in("python", "python", "plugin.py", "test_plugin.py");
}

#[test]
#[ignore = "long"]
fn guide_in_typescript() {
    guide_in("typescript", "ts", "src/index.ts", "src/index.test.ts");
}

#[test]
#[ignore = "long"]
fn guide_in_go() {
    guide_in("go", "go", "main.go", "main_test.go");
}

#[test]
#[ignore = "long"]
fn plugin_takes_over_from_the_real_kopf() {
    let [operator, replacement] = blocks_of("from-kopf", "python").try_into().unwrap();
    let plugin = Authored::new("python", &[]);
    plugin.write("plugin.py", replacement);
    plugin.succeeds(&["build", "--dev", "-o", "dist/greeter.wasm"]);
    let (world, scratch) = (World::private(), Scratch::new("tholepin-kopf-").unwrap());
    let note = world.install_crd(&Kind::known("example.com/v1", "Note").crd());
    let mut kopf =
        Command::new(tools::venv("kopf", &["kopf==1.45.2", "kubernetes"]).unwrap().join("bin/python"));
    disk::write(&scratch.path().join("notes.py"), operator).unwrap();
    kopf.args(["-m", "kopf", "run", "--standalone", "--namespace", world.namespace()]);
    kopf.arg(scratch.path().join("notes.py")).env("KUBECONFIG", world.plane().admin_kubeconfig());
    let kopf = scratch.spawn("kopf", kopf.env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1")).unwrap();
    for name in ["live", "dying"] {
        world.create(&note.object(name, json!({"spec": {"text": "one"}})));
        eventually("kopf", || match world.field(note, name, "/status/create/configMap") == name {
            true => Ok(()),
            false => Err(scratch.log_tail("kopf")),
        });
    }
    drop(kopf);
    let child = world.field(CONFIG_MAP, "live", "/metadata/uid");
    world.delete(note, "dying");

    let host = world.run("notes", &plugin.module(), spec_in("from-kopf"));

    world.wait_until_gone(note, "dying");
    host.wait_for_log(json!({"message": "dying is going"}));
    world.wait_for_field(note, "live", "/status", json!({"configMap": "live", "observedGeneration": 1}));
    assert_eq!(world.field(note, "live", "/metadata/finalizers"), json!(["tholepin.dev/notes"]));
    world.patch(note, "live", json!({"spec": {"text": "two"}}));
    world.wait_for_field(CONFIG_MAP, "live", "/data/text", "two");
    assert_eq!(world.field(CONFIG_MAP, "live", "/metadata/uid"), child);
}

#[test]
#[ignore = "long"]
fn ordered_set_starts_in_order_and_rolls_and_ends_in_reverse() {
    let world = World::new();
    let host = world.run("ordered-set", &Module::named("ordered-set"), json!({}));
    let kind = world.wait_for_crd("orderedsets.examples.tholepin.dev");
    let become_ready = |number: u32, image: &str| {
        let (name, writes) = (format!("db-{number}"), || world.audit().writes_to("pods").len());
        world.wait_for_field(POD, &name, "/spec/containers/0/image", image);
        let before = writes();
        host.settle();
        assert!(writes() <= before + 1, "it did not wait for {name}");
        world.patch_status(POD, &name, json!({"conditions": [{"type": "Ready", "status": "True"}]}));
    };

    world.create(&kind.object("db", json!({"spec": {"image": "one", "replicas": 3}})));
    (0..3).for_each(|number| become_ready(number, "one"));
    world.wait_for_condition(kind, "db", "Ready", "True");
    world.patch(kind, "db", json!({"spec": {"image": "two"}}));
    (0..3).rev().for_each(|number| become_ready(number, "two"));
    world.wait_for_condition(kind, "db", "Ready", "True");
    host.assert_at_rest(kind, "db");
    world.delete(kind, "db");
    world.wait_until_gone(kind, "db");

    let order =
        |requests: Vec<Audited>| requests.iter().map(|it| it.name.replace("db-", "")).collect::<String>();
    eventually_eq(|| order(world.audit().with_verb("delete", "pods")), "210210");
    assert_eq!(order(world.audit().creates("pods")), "012210");
    assert_eq!(world.audit().creates("persistentvolumeclaims").len(), 3);
}
