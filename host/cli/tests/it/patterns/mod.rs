//! Kinds chosen at run time, as `docs/capabilities.md` describes them. Each test names its plugin `it`.

mod janitor;
mod reads;
mod resource_set;

use std::collections::BTreeSet;

use tholepin_model::document;

use crate::changing::plan::plan;
use crate::harness::*;

fn any() -> Value {
    json!({"group": "*", "kind": "*"})
}

/// A spec that narrows the patterns to these kinds.
fn within(kinds: &[Kind]) -> Value {
    json!({"kinds": Vec::from_iter(kinds.iter().map(|kind| json!({"group": kind.group(), "kind": kind.kind})))})
}

/// The same, for a plugin with a ServiceAccount in the test's namespace.
fn confined(world: &World, kinds: &[Kind]) -> Value {
    let account = json!({"namespace": world.namespace(), "name": "it"});
    merged(within(kinds), json!({"serviceAccount": account, "namespaces": [world.namespace()]}))
}

/// Gives that ServiceAccount what `tholepin rbac` prints for `module` within these kinds.
#[track_caller]
fn grant(host: &Host, world: &World, module: &str, kinds: &[Kind]) {
    let path = Module::path_of(module);
    let spec = merged(confined(world, kinds), json!({"module": {"file": path}}));
    let config = host.file("rbac.yaml", plugin_file(&world.unique(module), spec));
    let kubeconfig = host.file("rbac-kubeconfig", world.kubeconfig().to_string());
    let [path, config, kubeconfig] = [&path, &config, &kubeconfig].map(|path| path.to_str().unwrap());
    let objects = [
        run(&["inspect", path, "--crds"]),
        run(&["rbac", path, "--config", config, "--kubeconfig", kubeconfig]),
    ];
    for object in objects.iter().flat_map(|yaml| document::from_yaml(yaml.as_bytes()).unwrap()) {
        world.apply(&object);
    }
}

/// What a command that succeeds prints.
#[track_caller]
fn run(arguments: &[&str]) -> String {
    let output = tholepin().args(arguments).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{arguments:?} ended with {}:\n{stdout}\n{stderr}", output.status);
    stdout
}

/// What `/status` says about the host's one plugin.
fn status(host: &Host) -> Value {
    serde_json::from_str::<Value>(&host.probe("/status").1).unwrap()["plugins"][0].take()
}

/// The resources that have been watched, in order, each once.
fn watched(audit: &Audit) -> Vec<String> {
    let watches = audit.requests().into_iter().filter(|request| request.verb == "watch");
    Vec::from_iter(BTreeSet::from_iter(watches.map(|watch| watch.resource)))
}

/// Asks for a version, and gives the log line that holds it.
#[track_caller]
fn held(host: &Host, module: &Module, spec: Value) -> Value {
    host.causing(json!({"message": "plugin held"}), || host.add("it", module, spec))
}

/// Asserts that each recording of `object` gives the same plan in a replay, and that one of them wrote something.
#[track_caller]
fn assert_replays(host: &Host, object: &str) {
    host.settle();
    let line = host.wait_for_log(json!({"message": "serving probes and metrics"}));
    let explain = |more: &[&str]| {
        run(&[&["explain", object, "--addr", line["address"].as_str().unwrap()], more].concat())
    };
    let recordings: Vec<Value> = serde_json::from_str(&explain(&["-o", "json", "--last", "100"])).unwrap();
    assert!(recordings.iter().any(|recording| recording["writes"][0].is_string()), "{recordings:?}");
    let file = host.home().join("recording.json");
    for recording in recordings {
        explain(&["--id", &recording["id"].to_string(), "--save", file.to_str().unwrap()]);
        assert_has(&run(&["replay", file.to_str().unwrap()]), &["identical to the recorded one"]);
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
