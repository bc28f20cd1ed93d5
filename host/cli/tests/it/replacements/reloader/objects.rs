//! The workloads and sources that these tests use, and the marks that a restart leaves.

use crate::harness::*;

pub const STATEFUL_SET: Kind = Kind::known("apps/v1", "StatefulSet");
pub const DAEMON_SET: Kind = Kind::known("apps/v1", "DaemonSet");
pub const WORKLOADS: [Kind; 3] = [DEPLOYMENT, STATEFUL_SET, DAEMON_SET];

pub const AUTO: &str = "reloader.stakater.com/auto";
pub const PAUSE_PERIOD: &str = "deployment.reloader.stakater.com/pause-period";
pub const PAUSED_AT: &str = "deployment.reloader.stakater.com/paused-at";
pub const LAST_RELOAD: &str = "reloader.stakater.com/last-reloaded-from";
pub const STATE: &str = "tholepin-reloader";

pub fn workload(kind: Kind, name: &str, annotations: Value, pod: Value) -> Value {
    let labels = json!({"app": name});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    kind.object(name, json!({"metadata": {"annotations": annotations}, "spec": spec}))
}

pub fn container(name: &str, fields: Value) -> Value {
    merged(json!({"name": name, "image": "nginx"}), fields)
}

/// A pod with one container, which has these ConfigMaps in its environment.
pub fn pod_using(config_maps: &[&str]) -> Value {
    let from = Vec::from_iter(config_maps.iter().map(|name| json!({"configMapRef": {"name": name}})));
    json!({"containers": [container("main", json!({"envFrom": from}))]})
}

/// A Deployment that asks for a restart when one of these ConfigMaps changes.
pub fn automatic(name: &str, config_maps: &[&str]) -> Value {
    workload(DEPLOYMENT, name, json!({AUTO: "true"}), pod_using(config_maps))
}

/// Creates or changes a ConfigMap or Secret, whose data is then `key=VALUE`.
pub fn set(api: &Api, kind: Kind, name: &str, value: &str) {
    let field = if kind.kind == "Secret" { "stringData" } else { "data" };
    api.apply(&kind.object(name, json!({field: {"key": value}})));
}

pub fn template(api: &Api, kind: Kind, name: &str) -> Value {
    api.field(kind, name, "/spec/template")
}

/// Makes a change, and waits until the workload's pod template is another. Gives that template.
#[track_caller]
pub fn restarting(api: &Api, kind: Kind, name: &str, change: impl FnOnce()) -> Value {
    let before = template(api, kind, name);
    change();
    eventually(&format!("a restart of {name}"), || {
        Some(template(api, kind, name)).filter(|now| *now != before)
    })
}

/// The names of the workloads that were changed, in order of name, once for each write.
pub fn patched(audit: &Audit) -> Vec<String> {
    let is_workload = |write: &Audited| WORKLOADS.iter().any(|kind| kind.plural() == write.resource);
    let writes = audit.writes().into_iter().filter(|write| is_workload(write) && write.code == 200);
    let mut names = Vec::from_iter(writes.map(|write| write.name));
    names.sort();
    names
}

/// A started host whose plugin has saved its first state.
#[track_caller]
pub fn run(world: &World, config: Value) -> Host {
    let host = world.run("reloader", &Module::named("reloader"), json!({"config": config}));
    eventually("the state", || world.exists(SECRET, STATE) || world.exists(CONFIG_MAP, STATE));
    host.settle();
    host
}
