//! The RBAC permissions that a plugin needs: each request that the host can send for it, and no other.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tholepin_model::crd::Crd;
use tholepin_model::manifest::{Access, Cache, Controller, Subresource, Verb};
use tholepin_model::object::{Kind, Resource};
use tholepin_model::spec::{CrdPolicy, Source, Spec};

/// A namespace, or none for the whole cluster.
pub type Scope = Option<String>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Target {
    group: String,
    resource: String,
    name: Option<String>,
}

/// One subject's RBAC permissions.
#[derive(Default)]
pub struct Permissions(BTreeMap<Scope, BTreeMap<Target, BTreeSet<&'static str>>>);

impl Permissions {
    fn add(
        &mut self,
        scopes: &[Scope],
        group: &str,
        resource: &str,
        name: Option<&str>,
        verbs: &[&'static str],
    ) {
        let target = Target { group: group.into(), resource: resource.into(), name: name.map(str::to_owned) };
        for scope in scopes {
            self.0.entry(scope.clone()).or_default().entry(target.clone()).or_default().extend(verbs);
        }
    }

    /// The RBAC rules for each scope.
    pub fn rules(&self) -> impl Iterator<Item = (&Scope, Vec<Value>)> {
        let rule = |(Target { group, resource, name }, verbs): (&Target, _)| {
            let mut rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
            if let Some(name) = name {
                rule["resourceNames"] = json!([name]);
            }
            rule
        };
        self.0.iter().map(move |(scope, targets)| (scope, targets.iter().map(rule).collect()))
    }
}

/// What two subjects need for one plugin to run.
#[derive(Default)]
pub struct Needs {
    /// The plugin's ServiceAccount.
    pub account: Permissions,
    /// The host, which fills the shared caches.
    pub host: Permissions,
    /// The host again, to tell a deleted namespace from a missing RoleBinding.
    pub namespaces: Permissions,
}

impl Needs {
    /// For these controllers and definitions under `spec`. `resource` says how a kind is served.
    pub fn of(
        controllers: &[Controller],
        crds: &[Crd],
        spec: &Spec,
        resource: impl Fn(&Kind) -> Resource,
    ) -> Needs {
        let mut needs = Needs::default();
        let granted: Vec<Scope> = match &spec.namespaces {
            Some(names) => names.iter().cloned().map(Some).collect(),
            None => vec![None],
        };
        for controller in controllers {
            for access in controller.accesses() {
                let resource = resource(&access.kind);
                let scopes = if resource.namespaced { granted.as_slice() } else { &[None] };
                needs.add_kind(scopes, &resource, &access, !controller.owns.is_empty());
                if access.reconciled {
                    // Events about an object that has no namespace go to the default one.
                    let apart = !resource.namespaced && spec.namespaces.is_some();
                    let scopes = if apart { vec![Some("default".to_owned())] } else { granted.clone() };
                    needs.account.add(&scopes, "", "events", None, &["create", "patch"]);
                }
            }
        }
        // The host creates by applying, which names the object. So even `create` can be held to a name.
        let definitions = Crd::resource();
        for crd in crds.iter().filter(|_| spec.crds != CrdPolicy::Skip) {
            let (group, verbs) = (definitions.kind.group(), ["create", "get", "patch"]);
            needs.account.add(&[None], group, &definitions.plural, Some(crd.name()), &verbs);
        }
        for (namespace, name) in secrets(spec) {
            needs.account.add(&[Some(namespace.clone())], "", "secrets", Some(name), &["get"]);
        }
        for name in granted.iter().flatten().filter(|_| granted.len() > 1) {
            needs.namespaces.add(&[None], "", "namespaces", Some(name), &["get"]);
        }
        if let Some(account) = &spec.service_account {
            let scope = [Some(account.namespace.clone())];
            needs.host.add(&scope, "", "serviceaccounts", Some(&account.name), &["impersonate"]);
        }
        needs
    }

    fn add_kind(&mut self, scopes: &[Scope], resource: &Resource, access: &Access, has_children: bool) {
        let (group, plural) = (resource.kind.group(), &resource.plural);
        let mut allow = |part: &str, verbs: &[&'static str]| {
            let path = format!("{plural}/{part}");
            self.account.add(scopes, group, path.trim_end_matches('/'), None, verbs);
        };
        allow("", &["get", "list"]);
        if access.reconciled {
            allow("", &["patch"]);
            if resource.has_status {
                allow("status", &["patch"]);
            }
            if has_children {
                // What the API server asks of whoever sets blockOwnerDeletion.
                allow("finalizers", &["update"]);
            }
        }
        if access.owned {
            allow("", &["create", "delete", "patch"]);
        }
        for verb in &access.verbs {
            match verb {
                Verb::Apply => allow("", &["create", "patch"]),
                Verb::Patch => allow("", &["patch"]),
                Verb::Delete => allow("", &["delete"]),
            }
        }
        for subresource in &access.subresources {
            allow(Subresource::name(Some(*subresource)), &["patch"]);
        }
        if access.cache != Cache::None {
            allow("", &["watch"]);
            self.host.add(scopes, group, plural, None, &["get", "list", "watch"]);
        }
    }
}

/// The namespace and name of each Secret that `spec` points to.
fn secrets(spec: &Spec) -> impl Iterator<Item = (&String, &String)> {
    let of_endpoints =
        spec.endpoints.values().flat_map(|endpoint| endpoint.headers.values().chain(&endpoint.ca));
    let keys = of_endpoints.chain(&spec.module.ca).filter_map(|source| match source {
        Source::SecretKeyRef { namespace, name, .. } => Some((namespace, name)),
        _ => None,
    });
    keys.chain(spec.module.pull_secret.iter().map(|secret| (&secret.namespace, &secret.name)))
}
