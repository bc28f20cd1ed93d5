//! The RBAC permissions that a plugin needs: each request that the host can send for it, and no other.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use tholepin_model::crd::Crd;
use tholepin_model::manifest::{Access, Cache, Controller, Manifest, Subresource, Verb};
use tholepin_model::object::Resource;
use tholepin_model::pattern::Pattern;
use tholepin_model::question::Questions;
use tholepin_model::spec::{CrdPolicy, Source, Spec};

use super::kinds::Finder;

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
    /// The host again, to tell a deleted namespace from a missing RoleBinding, and for the gate to match a
    /// webhook's namespace selector.
    pub namespaces: Permissions,
}

impl Needs {
    /// Whether the plugin's ServiceAccount gets a permission on every resource of the core group, and so on Secrets.
    pub fn covers_all_core_kinds(&self) -> bool {
        let mut targets = self.account.0.values().flat_map(BTreeMap::keys);
        targets.any(|target| ["", "*"].contains(&&*target.group) && target.resource == "*")
    }

    /// For `manifest` under `spec`. `crds` are the definitions that it may install.
    pub async fn of(
        manifest: &Manifest,
        crds: &[Crd],
        spec: &Spec,
        finder: &mut Finder<'_>,
    ) -> anyhow::Result<Needs> {
        let mut needs = Needs::default();
        let granted: Vec<Scope> = match &spec.namespaces {
            Some(names) => names.iter().cloned().map(Some).collect(),
            None => vec![None],
        };
        for controller in &manifest.controllers {
            for (resource, access) in resources(controller, spec, finder).await? {
                let scopes = if resource.namespaced { granted.as_slice() } else { &[None] };
                match controller.is_direct() {
                    true => needs.add_direct_kind(scopes, &resource, &access),
                    false => needs.add_kind(scopes, &resource, &access, !controller.owns.is_empty()),
                }
                // In direct mode, an Event can be about any object.
                if access.reconciled || (controller.is_direct() && resource.namespaced) {
                    // Events about an object that has no namespace go to the default one.
                    let apart = !resource.namespaced && spec.namespaces.is_some();
                    let scopes = if apart { vec![Some("default".to_owned())] } else { granted.clone() };
                    needs.account.add(&scopes, "", "events", None, &["create", "patch"]);
                }
            }
            needs.add_questions(&granted, &controller.questions);
            for special in &controller.special_verbs {
                let (group, verb) = special.rule().map_err(anyhow::Error::msg)?;
                // A RoleBinding may refer to a ClusterRole, and `bind` is then checked in its namespace.
                let binds_cluster_wide =
                    || controller.accesses().iter().any(|access| access.kind.kind == "ClusterRoleBinding");
                let is_local = special.resource == "roles" || (verb == "bind" && !binds_cluster_wide());
                let scopes = if is_local { granted.as_slice() } else { &[None] };
                for name in names_or_all(&special.names) {
                    needs.account.add(scopes, group, &special.resource, name, &[verb]);
                }
            }
        }
        needs.add_webhooks(&granted, manifest, spec, finder).await?;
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
            if spec.endpoints.values().flat_map(|endpoint| endpoint.headers.values()).any(Source::is_token) {
                needs.account.add(&scope, "", "serviceaccounts/token", Some(&account.name), &["create"]);
            }
        }
        Ok(needs)
    }

    /// For the `NamespacedPlugin` of this namespace and name. The host watches as its ServiceAccount, and so needs
    /// only to impersonate that.
    pub async fn of_tenant(
        (namespace, name): (&str, &str),
        manifest: Manifest,
        spec: &Spec,
        finder: &mut Finder<'_>,
    ) -> anyhow::Result<Needs> {
        let mut needs = Needs::of(&Manifest { crds: Vec::new(), ..manifest }, &[], spec, finder).await?;
        if let Some(beyond) = needs.account.0.remove(&None) {
            let resources: Vec<_> = beyond.keys().map(|target| target.resource.as_str()).collect();
            eprintln!(
                "warning: it also uses {}, which no Role can grant: ask for a ClusterRole",
                resources.join(", ")
            );
        }
        needs.account.0.retain(|scope, _| scope.as_deref() == Some(namespace));
        // Nobody can grant more than they hold, and the role `admin` has neither of these on a built-in kind.
        let is_grantable = |Target { group, resource, .. }: &Target| {
            let is_built_in = !group.contains('.') || group.ends_with(".k8s.io");
            !(is_built_in && (resource.ends_with("/finalizers") || resource.ends_with("/status")))
        };
        needs.account.0.values_mut().for_each(|targets| targets.retain(|target, _| is_grantable(target)));
        needs
            .host
            .0
            .values_mut()
            .for_each(|targets| targets.retain(|_, verbs| verbs.contains("impersonate")));
        needs.host.0.retain(|_, targets| !targets.is_empty());
        // A user with a client certificate shows the host a token of this ServiceAccount.
        needs.account.add(
            &[Some(namespace.into())],
            "tholepin.dev",
            "namespacedplugins",
            Some(name),
            &["get"],
        );
        Ok(needs)
    }

    async fn add_webhooks(
        &mut self,
        granted: &[Scope],
        manifest: &Manifest,
        spec: &Spec,
        finder: &mut Finder<'_>,
    ) -> anyhow::Result<()> {
        let scopes = |resource: &Resource| if resource.namespaced { granted } else { &[None] };
        for webhook in manifest.admission.iter().filter(|_| spec.webhooks.admission) {
            for access in webhook.accesses() {
                let resource = finder.kind(&access.kind).await;
                self.add_kind(scopes(&resource), &resource, &access, false);
                if access.kind == webhook.kind() {
                    // A webhook is shown only the kinds that its ServiceAccount could watch.
                    self.account.add(
                        scopes(&resource),
                        access.kind.group(),
                        &resource.plural,
                        None,
                        &["watch"],
                    );
                }
            }
            if !webhook.namespace_selector.is_empty() {
                self.namespaces.add(&[None], "", "namespaces", None, &["list"]);
            }
        }
        let definitions = Crd::resource();
        for crd in manifest.definitions().map_err(anyhow::Error::msg)?.iter().filter(|crd| crd.is_converted())
        {
            let (group, verbs) = (definitions.kind.group(), ["get", "patch"]);
            self.account.add(&[None], group, &definitions.plural, Some(crd.name()), &verbs);
            // The gate takes the objects that exist on round trips.
            for resource in crd.resources() {
                self.account.add(scopes(&resource), resource.kind.group(), &resource.plural, None, &["list"]);
            }
        }
        Ok(())
    }

    fn add_questions(&mut self, granted: &[Scope], questions: &Questions) {
        let (tokens, is_any) = (&questions.tokens, questions.tokens.iter().any(|name| name == "*"));
        for name in tokens.iter().map(|name| Some(name.as_str()).filter(|_| !is_any)) {
            self.account.add(granted, "", "serviceaccounts/token", name, &["create"]);
        }
        if questions.access_reviews {
            self.account.add(granted, "authorization.k8s.io", "localsubjectaccessreviews", None, &["create"]);
            if granted == [None] {
                self.account.add(granted, "authorization.k8s.io", "subjectaccessreviews", None, &["create"]);
            }
        }
        if questions.pod_logs {
            self.account.add(granted, "", "pods/log", None, &["get"]);
        }
    }

    /// In direct mode, every write is declared under `writes`, and a subresource may be updated or patched.
    fn add_direct_kind(&mut self, scopes: &[Scope], resource: &Resource, access: &Access) {
        self.add_kind(scopes, resource, &Access { reconciled: false, owned: false, ..access.clone() }, false);
        let mut allow = |part: &str, verbs: &[&'static str]| {
            self.account.add(
                scopes,
                resource.kind.group(),
                &format!("{}/{part}", resource.plural),
                None,
                verbs,
            );
        };
        for subresource in access.subresources.iter().filter(|it| **it != Subresource::Binding) {
            allow(Subresource::name(Some(*subresource)), &["get", "update"]);
        }
        if access.reconciled {
            allow("finalizers", &["update"]);
        }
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
            if resource.has_status && access.cache == Cache::Full {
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
                Verb::Evict => allow("eviction", &["create"]),
                _ => allow("", &[verb.name()]),
            }
        }
        for subresource in &access.subresources {
            allow(
                Subresource::name(Some(*subresource)),
                if *subresource == Subresource::Binding { &["create"] } else { &["patch"] },
            );
        }
        if access.cache != Cache::None {
            allow("", &["watch"]);
            self.host.add(scopes, group, plural, None, &["get", "list", "watch"]);
        }
    }
}

fn names_or_all(names: &[String]) -> impl Iterator<Item = Option<&str>> {
    names.iter().map(|name| Some(name.as_str())).chain(names.is_empty().then_some(None))
}

/// Each resource that `controller` uses, with what it does to that. `spec.kinds` narrows its patterns.
async fn resources(
    controller: &Controller,
    spec: &Spec,
    finder: &mut Finder<'_>,
) -> anyhow::Result<Vec<(Resource, Access)>> {
    let (mut patterns, mut found) = (controller.patterns(), Vec::new());
    for access in controller.accesses() {
        match controller.parents.pattern().filter(|_| access.reconciled) {
            Some(pattern) => patterns.push((pattern, access)),
            None if access.reconciled && controller.parents.is_singleton() => {}
            None => found.push((finder.kind(&access.kind).await, access)),
        }
    }
    let allowed = spec.kinds.clone().unwrap_or_else(|| vec![Pattern::default()]);
    for (pattern, access) in patterns {
        for narrowed in allowed.iter().filter_map(|allowed| pattern.and(allowed)) {
            found.extend(
                finder.pattern(&narrowed).await?.into_iter().map(|resource| (resource, access.clone())),
            );
        }
    }
    Ok(found)
}

/// The namespace and name of each Secret that `spec` points to.
fn secrets(spec: &Spec) -> impl Iterator<Item = (&String, &String)> {
    let keys = spec.sources().filter_map(|source| match source {
        Source::SecretKeyRef { namespace, name, .. } => Some((namespace, name)),
        _ => None,
    });
    keys.chain(spec.module.pull_secret.iter().map(|secret| (&secret.namespace, &secret.name)))
}
