//! Plugins and objects that many tests start from.

use serde_json::{Value, json};

use super::kinds::{CONFIG_MAP, Kind, THING, config_map};
use super::module::script_spec;

/// `app-service` brings its CRD, so this exists once a host has started with it.
pub const APP_SERVICE: Kind = Kind::known("examples.tholepin.dev/v1alpha1", "AppService");

pub fn app_service(name: &str, deployment: &str, replicas: u32) -> Value {
    APP_SERVICE.object(name, json!({"spec": {"deploymentName": deployment, "replicas": replicas}}))
}

/// The spec of a script plugin that gives each Thing a ConfigMap of its name, with `data.size` from
/// `spec.size`, `data.version` from the module and `data.tag` as given here.
pub fn mirror(tag: &str) -> Value {
    script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), json!([mirror_step(tag)]))
}

pub fn mirror_step(tag: &str) -> Value {
    let data = json!({"size": "${object.spec.size ?? \"none\"}", "version": "${version}", "tag": tag});
    json!({"child": config_map("${object.metadata.name}", data)})
}

/// The spec of a script plugin whose every reconcile of a Thing starts with a request to `url`,
/// for `/NAME/VERSION`, and goes on with `steps`. It waits there as long as the endpoint holds it.
pub fn calling(url: &str, steps: Value) -> Value {
    let call = json!({"fetch": "gate", "request": {"path": "/${object.metadata.name}/${version}"}});
    let mut spec = script_spec(json!({"for": THING, "owns": [CONFIG_MAP]}), json!([call, {"steps": steps}]));
    spec["config"]["manifest"]["endpoints"] = json!([{"name": "gate"}]);
    spec["endpoints"] = json!({"gate": {"url": url, "timeout": "5m"}});
    spec["limits"] = json!({"timeout": "5m"});
    spec
}

/// `object` after a merge patch.
pub fn merged(mut object: Value, change: Value) -> Value {
    json_patch::merge(&mut object, &change);
    object
}
