//! What only some controllers need: see docs/capabilities.md.

mod addresses;
mod eviction;
mod kubelet;
mod metrics;
mod questions;
mod refusals;
mod singleton;
mod subresources;

use std::fmt::Display;

use crate::harness::*;

const NODE: Kind = Kind::known("v1", "Node");
const JSON: &str = "application/json";

fn pod(name: &str, more: Value) -> Value {
    merged(POD.object(name, json!({"spec": {"containers": [{"name": "main", "image": "nginx"}]}})), more)
}

/// Runs `tholepin`, checks its exit code, and gives all that it printed.
#[track_caller]
fn run(code: i32, arguments: &[&str]) -> String {
    let output = tholepin().args(arguments).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{arguments:?}:\n{printed}");
    printed
}

/// Runs a subcommand that asks a running host.
#[track_caller]
fn ask(host: &Host, arguments: &[&str]) -> String {
    let line = host.wait_for_log(json!({"message": "serving probes and metrics"}));
    run(0, &[arguments, &["--addr", line["address"].as_str().unwrap()]].concat())
}

/// Saves the last recording of `object`, replays it, and checks that it becomes a case that passes.
/// Gives what the replay printed, and the case's file.
#[track_caller]
fn replay(host: &Host, object: &str) -> (String, String) {
    let [file, case] = ["json", "yaml"].map(|ending| {
        host.home().join(object.replace('/', "-")).with_extension(ending).display().to_string()
    });
    ask(host, &["explain", object, "--save", &file]);
    let replayed = run(0, &["replay", &file, "--save-case", &case]);
    assert_has(
        run(0, &["test", &case, "--module", Module::path_of("script").to_str().unwrap()]),
        &["1 passed"],
    );
    (replayed, case)
}

#[track_caller]
fn assert_has(text: impl Display, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

fn confined(world: &World, spec: Value) -> Value {
    merged(spec, json!({"namespaces": [world.namespace()]}))
}

/// Starts `host` with a plugin whose ServiceAccount has only the roles that `tholepin rbac` prints.
/// Roles can be cluster-scoped, so the plugin and its ServiceAccount are named as the test's namespace.
#[track_caller]
fn start_with_roles(world: &World, mut host: Host, module: &str, mut spec: Value) -> Host {
    let name = world.namespace();
    spec["serviceAccount"] = json!({"namespace": name, "name": name});
    let mut rbac = tholepin();
    rbac.arg("rbac").arg(Module::path_of(module)).args(["-o", "json"]);
    rbac.arg("--config").arg(host.file("plugin.yaml", plugin_file(name, spec.clone())));
    let output =
        rbac.arg("--kubeconfig").arg(host.file("rbac", world.kubeconfig().to_string())).output().unwrap();
    let printed: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let is_the_plugins = |object: &&Value| !name_of(object).starts_with("tholepin:host:");
    let objects = printed["items"].as_array().unwrap().iter().filter(is_the_plugins);
    let objects: Vec<Value> = objects.map(|object| world.apply(object)).collect();
    for role in objects.iter().filter(|object| object["rules"].is_array()) {
        let rule = &role["rules"][0];
        let attributes = json!({
            "namespace": role["metadata"]["namespace"], "group": rule["apiGroups"][0],
            "resource": rule["resources"][0], "name": rule["resourceNames"][0], "verb": rule["verbs"][0],
        });
        let review = json!({"spec": {"user": account(world, name), "resourceAttributes": attributes}});
        eventually("the roles to take effect", || {
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            world.send("POST", path, Some((JSON, &review))).unwrap()["status"]["allowed"] == true
        });
    }
    host.add(name, &Module::named(module), spec);
    host.start();
    host
}

/// As [`World::run_script`], but confined, and with only the printed roles.
#[track_caller]
fn run_with_roles(world: &World, controller: Value, steps: Value) -> Host {
    start_with_roles(world, world.host(), "script", confined(world, script_spec(controller, steps)))
}

/// The user name of a ServiceAccount in the test's namespace.
fn account(world: &World, name: &str) -> String {
    format!("system:serviceaccount:{}:{name}", world.namespace())
}

/// The user that a TokenReview for this audience finds, or null.
fn user_of(world: &World, token: &str, audience: &str) -> Value {
    let review = json!({"spec": {"token": token, "audiences": [audience]}});
    let reply = world.send("POST", "/apis/authentication.k8s.io/v1/tokenreviews", Some((JSON, &review)));
    reply.unwrap()["status"]["user"]["username"].take()
}

/// A controller for Things that its own status does not wake.
fn for_things(more: Value) -> Value {
    merged(json!({"for": THING.with(json!({"triggers": ["generation"]}))}), more)
}

/// Gives a Thing these steps, and waits until they have been carried out. Its status then shows `${result}`.
#[track_caller]
fn carry_out(world: &World, name: &str, steps: Value) -> Value {
    let script = json!([{"steps": steps}, {"status": {"result": "${result}"}}]);
    let generation = world.apply(&thing(name, json!({"script": script})))["metadata"]["generation"].take();
    world.wait_for_field(THING, name, "/status/observedGeneration", generation);
    world.field(THING, name, "/status/result")
}

/// Gives a Thing this step, and the message of the Warning that it must bring.
#[track_caller]
fn refusal_of(world: &World, name: &str, step: Value, reason: &str) -> String {
    world.apply(&thing(name, json!({"script": [step]})));
    world.wait_for_warning(THING, name, reason)
}

/// Each write to a resource as `VERB NAME[/SUBRESOURCE] CODE`.
fn writes_to(audit: &Audit, resource: &str) -> Vec<String> {
    let line = |write: Audited| {
        let target = format!("{}/{}", write.name, write.subresource);
        format!("{} {} {}", write.verb, target.trim_end_matches('/'), write.code)
    };
    audit.writes_to(resource).into_iter().map(line).collect()
}
