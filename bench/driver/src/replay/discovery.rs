//! The documents that tell a client which kinds are served.

use serde_json::{Value, json};

use super::store::{Collection, Store};

/// The document at `path`, if there is one.
pub fn document(store: &Store, path: &str) -> Option<Value> {
    let group = |api_version: &str| {
        let (name, version) = api_version.split_once('/')?;
        let version = json!({"groupVersion": api_version, "version": version});
        Some(json!({"name": name, "versions": [version], "preferredVersion": version}))
    };
    let resources = |served: &Collection| {
        let entry = |name: &str, singular: &str, verbs: &[&str]| json!({"name": name, "singularName": singular, "namespaced": served.namespaced, "kind": served.kind, "verbs": verbs});
        [
            entry(&served.plural, &served.kind.to_lowercase(), &["get", "list", "patch", "watch"]),
            entry(&format!("{}/status", served.plural), "", &["get", "patch"]),
        ]
    };
    Some(match path {
        "/version" => json!({"major": "1", "minor": "34", "gitVersion": "v1.34.0+replayed"}),
        "/api" => json!({"kind": "APIVersions", "versions": ["v1"]}),
        "/apis" => {
            let groups: Vec<Value> = store.api_versions().filter_map(group).collect();
            json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": groups})
        }
        _ => {
            let api_version = path.strip_prefix("/apis/").or(path.strip_prefix("/api/"))?;
            let resources: Vec<Value> = store.of_version(api_version).flat_map(resources).collect();
            resources.first()?;
            json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": resources})
        }
    })
}
