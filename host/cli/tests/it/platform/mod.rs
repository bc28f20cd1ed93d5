//! Hosting for many teams: cluster Plugins, registries, least privilege, election, shards, the
//! operator's commands and what is deployed.
//!
//! Plugin objects have no namespace, so on the shared control plane each test has a shard of its own.

mod canary;
mod chart;
mod chart_values;
mod conditions;
mod election;
mod examples;
mod gitops;
mod image;
mod installing;
mod kubelet;
mod monitoring;
mod permissions;
mod plugins;
mod registry;
mod registry_access;
mod registry_server;
mod replacements;
pub mod roles;
mod rollback;
mod shards;
mod signatures;
mod status;
mod tenants;
mod traces;
mod unhosted;
mod uninstall;
mod upgrades;

use std::path::PathBuf;
use std::process::{Command, Output};
use std::sync::Once;

use tholepin_model::document;

use crate::harness::*;

const PLUGIN: Kind = Kind::known("tholepin.dev/v1alpha1", "Plugin");
const NAMESPACED_PLUGIN: Kind = Kind::known("tholepin.dev/v1alpha1", "NamespacedPlugin");
const LEASE: Kind = Kind::known("coordination.k8s.io/v1", "Lease");
const ROLE: Kind = Kind::known("rbac.authorization.k8s.io/v1", "Role");
const SHARD_LABEL: &str = "tholepin.dev/shard";

fn documents(yaml: &str) -> Vec<Value> {
    document::from_yaml(yaml.as_bytes()).unwrap()
}

fn plugin_crd() -> Value {
    documents(tholepin_daemon::sources::cluster::DEFINITION).remove(0)
}

/// A world on the shared control plane, which has the kind `Plugin`.
fn world() -> World {
    static INSTALLED: Once = Once::new();
    let world = World::new();
    INSTALLED.call_once(|| {
        world.install_crd(&plugin_crd());
    });
    world
}

/// A host of `shard`'s cluster Plugins, not started. No load on the machine can cost it its Lease.
fn host_of(world: &World, shard: &str) -> Host {
    let host = world.host().without("--plugins").switch("--cluster-plugins").flag("--shard", shard);
    host.flag("--leader-elect-namespace", world.namespace()).flag("--leader-elect-lease-duration", "10m")
}

/// A host of the test's own shard, whose Plugins may use its identity and files.
fn trusting_host(world: &World) -> Host {
    host_of(world, world.namespace()).flag("--allow-host", "identity,files")
}

fn with_lease(host: Host, seconds: u64) -> Host {
    host.without("--leader-elect-lease-duration").flag("--leader-elect-lease-duration", format!("{seconds}s"))
}

#[track_caller]
fn leading(mut host: Host) -> Host {
    host.start();
    host.wait_for_log(json!({"message": "leading"}));
    host
}

fn plugin(name: &str, shard: &str, spec: Value) -> Value {
    PLUGIN.object(name, json!({"metadata": {"labels": {SHARD_LABEL: shard}}, "spec": spec}))
}

/// `spec` with the file of this module.
fn from_file(module: &str, mut spec: Value) -> Value {
    spec["module"] = json!({"file": Module::path_of(module)});
    spec
}

/// Creates a script Plugin in the test's own shard, and gives its name.
fn add_script(world: &World, suffix: &str, spec: Value) -> String {
    let name = world.unique(suffix);
    world.create(&plugin(&name, world.namespace(), from_file("script", spec)));
    name
}

/// Waits until the present spec has led to this reason, with these words in its message. Gives the Plugin.
#[track_caller]
fn wait_for_reason(api: &Api, name: &str, reason: &str, words: &str) -> Value {
    eventually(&format!("the Plugin {name} to say {reason}: {words}"), || {
        let plugin = api.get(PLUGIN, name);
        let ready = condition(&plugin, "Ready");
        let fits = ready["observedGeneration"] == plugin["metadata"]["generation"]
            && ready["reason"] == reason
            && ready["message"].as_str().is_some_and(|message| message.contains(words));
        if fits { Ok(plugin) } else { Err(plugin["status"].clone()) }
    })
}

#[track_caller]
fn wait_until_running(api: &Api, name: &str) -> Value {
    wait_for_reason(api, name, "Running", "")
}

/// A file that goes with the test's control plane.
fn file(world: &World, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    let path = world.plane().dir().join(world.namespace()).join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, content).unwrap();
    path
}

fn kubeconfig_file(world: &World) -> PathBuf {
    file(world, "kubeconfig", world.kubeconfig().to_string())
}

fn kubectl(world: &World) -> Command {
    let mut command = tholepin_devkit::control_plane::kubectl().unwrap().command();
    command.arg("--kubeconfig").arg(kubeconfig_file(world));
    command.arg("--cache-dir").arg(world.plane().dir().join("kubectl"));
    command
}

/// A subcommand, pointed at the test's cluster.
fn command(world: &World, subcommand: &str) -> Command {
    let mut command = tholepin();
    command.arg(subcommand).arg("--kubeconfig").arg(kubeconfig_file(world));
    command
}

#[track_caller]
fn finished(command: &mut Command, succeeds: bool) -> (String, String) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
    assert_eq!(status.success(), succeeds, "{command:?} ended with {status}:\n{stdout}\n{stderr}");
    (stdout, stderr)
}

/// What a command that succeeds prints.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    finished(command, true).0
}

/// What a command that fails says.
#[track_caller]
fn error_of(command: &mut Command) -> String {
    finished(command, false).1
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// What `tholepin rbac` prints for this Plugin, whose host has the ServiceAccount `host`.
#[track_caller]
fn roles_for(world: &World, module: &str, plugin: &Value, host: &str) -> Vec<Value> {
    let config = file(world, &format!("{}.yaml", name_of(plugin)), plugin.to_string());
    let mut rbac = command(world, "rbac");
    documents(&output_of(
        rbac.arg(Module::path_of(module)).arg("--config").arg(config).args(["--host-account", host]),
    ))
}

/// A subcommand that asks `host` at its address.
fn asking(world: &World, host: &Host, arguments: &[&str]) -> Command {
    let mut command = command(world, arguments[0]);
    command.args(&arguments[1..]).args(["--addr", &address_of(host)]);
    command
}

/// Waits until `/status` gives the plugin this state, and gives its entry.
#[track_caller]
fn wait_for_state(host: &Host, name: &str, state: &str) -> Value {
    eventually(&format!("the plugin {name} to be {state}"), || {
        let report: Value = serde_json::from_str(&host.probe(&format!("/status?plugin={name}")).1).unwrap();
        let entry = report["plugins"][0].clone();
        if entry["state"] == state { Ok(entry) } else { Err(entry) }
    })
}

/// The reasons of a cluster Plugin's Events, sorted.
fn event_reasons(world: &World, name: &str) -> Vec<String> {
    let events = world.within("default").events(PLUGIN, name);
    let mut reasons: Vec<_> =
        events.iter().map(|event| event["reason"].as_str().unwrap().to_owned()).collect();
    reasons.sort();
    reasons
}

fn address_of(host: &Host) -> String {
    let line = host.wait_for_log(json!({"message": "serving probes and metrics"}));
    line["address"].as_str().unwrap().to_owned()
}
