//! The kinds `Plugin` and `NamespacedPlugin`, and how a plugin's name leads to its object.

use std::sync::Arc;

use serde_json::{Value, json};
use tholepin_model::object::{Key, Kind, Resource};
use tholepin_model::{document, names, spec, tenant};

/// The definition of `Plugin`.
pub const DEFINITION: &str = include_str!("plugin.crd.yaml");

/// `NamespacedPlugin` if `namespaced`, and else `Plugin`, as it is served.
pub fn resource(namespaced: bool) -> Arc<Resource> {
    let kind = if namespaced { tenant::KIND } else { "Plugin" };
    let plural = format!("{}s", kind.to_lowercase());
    Arc::new(Resource { kind: Kind::new(spec::API_VERSION, kind), plural, namespaced, has_status: true })
}

/// The name that the object at `key` runs under.
pub fn plugin_name(key: &Key) -> String {
    key.namespace()
        .map_or_else(|| key.name.to_string(), |namespace| names::tenant_plugin(namespace, &key.name))
}

/// Where the object of the plugin `name` is, if it has one.
pub fn object_of(name: &str) -> (Arc<Resource>, Key) {
    match names::tenant_of(name) {
        Some((namespace, name)) => (resource(true), Key::new(Some(namespace), name)),
        None => (resource(false), Key::new(None, name)),
    }
}

/// Takes the host's files and environment out of each source in `schema`, and makes each namespace optional.
fn confine(schema: &mut Value) {
    let Value::Object(members) = schema else { return };
    if let Some(Value::Object(properties)) = members.get_mut("properties") {
        properties.retain(|name, _| !["file", "env"].contains(&name.as_str()));
    }
    if let Some(Value::Array(required)) = members.get_mut("required") {
        required.retain(|name| name != "namespace");
    }
    members.values_mut().for_each(confine);
}

/// The definition of the kind that [`resource`] gives. That of `NamespacedPlugin` is made from the other.
pub fn definition(namespaced: bool) -> Value {
    let mut crd: Value = document::from_yaml(DEFINITION.as_bytes()).expect("a test reads it").remove(0);
    if !namespaced {
        return crd;
    }
    let (kind, plural) = (tenant::KIND, resource(true).plural.clone());
    let names = json!({"kind": kind, "listKind": format!("{kind}List"), "plural": plural, "singular": kind.to_lowercase()});
    let metadata = json!({"name": format!("{plural}.tholepin.dev")});
    json_patch::merge(
        &mut crd,
        &json!({"metadata": metadata, "spec": {"scope": "Namespaced", "names": names}}),
    );
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["description"] = "A controller that a Tholepin host runs for one namespace.".into();
    let spec = &mut schema["properties"]["spec"];
    confine(spec);
    let mut fields = json!({
        "module": {"description": "Where the module is.", "required": ["oci"], "x-kubernetes-validations": null},
        "serviceAccount": {"description": "A ServiceAccount of this namespace. The default has the plugin's name."},
    });
    tenant::FIXED_FIELDS.iter().for_each(|field| fields[field] = Value::Null);
    json_patch::merge(&mut spec["properties"], &fields);
    crd
}
