//! Kinds, objects of them, and the schemaless CRDs that tests reconcile.

use serde::Serialize;
use serde_json::{Value, json};

/// Serialises as `{"apiVersion": …, "kind": …}`, so it fits into manifests and scripts as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub api_version: &'static str,
    pub kind: &'static str,
}

/// Namespaced and schemaless, with a status subresource. Every control plane has it.
pub const THING: Kind = Kind::known("test.tholepin.dev/v1", "Thing");
/// As [`THING`], but cluster-scoped: every host that watches it sees every test's objects.
pub const CLUSTER_THING: Kind = Kind::known("test.tholepin.dev/v1", "ClusterThing");

pub const CONFIG_MAP: Kind = Kind::known("v1", "ConfigMap");
pub const CRD: Kind = Kind::known("apiextensions.k8s.io/v1", "CustomResourceDefinition");
pub const DEPLOYMENT: Kind = Kind::known("apps/v1", "Deployment");
pub const EVENT: Kind = Kind::known("v1", "Event");
pub const JOB: Kind = Kind::known("batch/v1", "Job");
pub const NAMESPACE: Kind = Kind::known("v1", "Namespace");
pub const POD: Kind = Kind::known("v1", "Pod");
pub const SECRET: Kind = Kind::known("v1", "Secret");
pub const SERVICE: Kind = Kind::known("v1", "Service");
pub const SERVICE_ACCOUNT: Kind = Kind::known("v1", "ServiceAccount");
pub const CLUSTER_ROLE: Kind = Kind::known("rbac.authorization.k8s.io/v1", "ClusterRole");
pub const CLUSTER_ROLE_BINDING: Kind = Kind::known("rbac.authorization.k8s.io/v1", "ClusterRoleBinding");
pub const MUTATING: Kind = Kind::known("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration");
pub const VALIDATING: Kind = Kind::known("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");

impl Kind {
    pub const fn known(api_version: &'static str, kind: &'static str) -> Self {
        Self { api_version, kind }
    }

    /// Leaks its few bytes, so that kinds can be copied like the constants.
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self::known(api_version.to_owned().leak(), kind.to_owned().leak())
    }

    pub fn of(object: &Value) -> Self {
        let field = |name: &str| object[name].as_str().unwrap_or_else(|| panic!("no {name} in {object}"));
        Self::new(field("apiVersion"), field("kind"))
    }

    pub fn group(self) -> &'static str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }

    /// The resource name, for kinds whose plural just adds an s.
    pub fn plural(self) -> String {
        format!("{}s", self.kind.to_lowercase())
    }

    /// This kind with more fields: an entry of a manifest, such as `{"selector": "app=web"}`.
    pub fn with(self, mut fields: Value) -> Value {
        fields["apiVersion"] = self.api_version.into();
        fields["kind"] = self.kind.into();
        fields
    }

    /// A reference, as scripts give to `get`, `keep` and `delete`.
    pub fn named(self, name: &str) -> Value {
        self.with(json!({"name": name}))
    }

    /// An object of this kind. `body` has the rest: `spec`, `data`, more `metadata`.
    pub fn object(self, name: &str, body: Value) -> Value {
        let mut object = self.with(body);
        object["metadata"]["name"] = name.into();
        object
    }

    /// A CRD that is namespaced, keeps any field and has a status subresource. Edit it for others.
    pub fn crd(self) -> Value {
        let (group, version) = self.api_version.split_once('/').expect("a custom kind has a group");
        let spec = json!({
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": self.kind, "plural": self.plural()},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        });
        CRD.object(&format!("{}.{group}", self.plural()), json!({"spec": spec}))
    }
}

/// A Thing with this `spec`.
pub fn thing(name: &str, spec: Value) -> Value {
    THING.object(name, json!({"spec": spec}))
}

pub fn config_map(name: &str, data: Value) -> Value {
    CONFIG_MAP.object(name, json!({"data": data}))
}

/// The smallest valid Deployment.
pub fn deployment(name: &str, replicas: u32) -> Value {
    let spec = json!({
        "replicas": replicas,
        "selector": {"matchLabels": {"app": name}},
        "template": {
            "metadata": {"labels": {"app": name}},
            "spec": {"containers": [{"name": "main", "image": "nginx"}]},
        },
    });
    DEPLOYMENT.object(name, json!({"spec": spec}))
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_else(|| panic!("no name in {object}"))
}

/// The object's condition of this type, or null.
pub fn condition(object: &Value, condition_type: &str) -> Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == condition_type).cloned().unwrap_or_default()
}
