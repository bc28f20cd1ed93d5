//! The minimal RBAC permissions of a plugin, as objects to apply.

mod kinds;
mod needs;

pub use kinds::Finder;
pub use needs::Needs;
use serde_json::{Value, json};
use tholepin_model::spec::Named;

const RBAC: &str = "rbac.authorization.k8s.io";
const PLUGIN_LABEL: &str = "tholepin.dev/plugin";

/// ClusterRoles with this label are gathered into the one that the chart gives `host`, and into no other release's.
fn aggregate_label(host: &Named) -> String {
    format!("{}.hosts.tholepin.dev/{}", host.namespace, host.name)
}

/// The ServiceAccount of `plugin`, its roles, and the roles that the host's ServiceAccount needs to run it.
pub fn objects(plugin: &str, needs: &Needs, account: &Named, host: &Named) -> Vec<Value> {
    let object = |api_version: &str, kind: &str, scope: Option<&String>, name: &str| {
        let mut metadata = json!({"name": name, "labels": {PLUGIN_LABEL: plugin}});
        if let Some(namespace) = scope {
            metadata["namespace"] = json!(namespace);
        }
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
    };
    let version = format!("{RBAC}/v1");
    let mut objects = vec![object("v1", "ServiceAccount", Some(&account.namespace), &account.name)];
    let grants = [
        (&needs.account, account, "plugin"),
        (&needs.host, host, "host"),
        (&needs.namespaces, host, "namespaces"),
    ];
    for (permissions, subject, purpose) in grants {
        let name = format!("tholepin:{purpose}:{plugin}");
        for (scope, rules) in permissions.rules() {
            let kind = if scope.is_some() { "Role" } else { "ClusterRole" };
            let mut role = object(&version, kind, scope.as_ref(), &name);
            role["rules"] = rules.into();
            if purpose == "host" && scope.is_none() {
                role["metadata"]["labels"][aggregate_label(host)] = "true".into();
                objects.push(role);
                continue;
            }
            let mut binding = object(&version, &format!("{kind}Binding"), scope.as_ref(), &name);
            binding["roleRef"] = json!({"apiGroup": RBAC, "kind": kind, "name": name});
            binding["subjects"] =
                json!([{"kind": "ServiceAccount", "namespace": subject.namespace, "name": subject.name}]);
            objects.extend([role, binding]);
        }
    }
    objects
}
