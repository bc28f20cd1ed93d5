//! One test's share of a control plane: a namespace, a user and an API group that no other test has.

use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tholepin_devkit::control_plane::Options;

use super::api::Api;
use super::audit::Audit;
use super::kinds::{CLUSTER_ROLE, CLUSTER_ROLE_BINDING, Kind, NAMESPACE};
use super::plane::{ACCOUNTS, Plane};
use super::proxy::Proxy;
use super::wait::eventually;

/// It derefs to an administrator's [`Api`] in the test's namespace, whose requests are not audited.
#[derive(Clone)]
pub struct World {
    plane: Arc<Plane>,
    api: Api,
    token: String,
    audit: Arc<Audit>,
}

impl Deref for World {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl World {
    /// On the shared control plane. Its user may do anything.
    pub fn new() -> Self {
        Self::on(Plane::shared())
    }

    /// On a control plane of its own, which the test may stop and start. That costs seconds.
    /// It has no controller manager.
    pub fn private() -> Self {
        Self::private_with(Options { controllers: Vec::new(), ..Options::default() })
    }

    pub fn private_with(options: Options) -> Self {
        Self::on(Arc::new(Plane::start(options)))
    }

    /// On a control plane that only tests of webhooks share. It has no controller manager, because a CRD
    /// whose conversion has gone stalls the garbage collector, and every test that waits for it.
    pub fn for_webhooks() -> Self {
        static FIRST: LazyLock<World> = LazyLock::new(World::private);
        FIRST.neighbour()
    }

    /// Another share of this one's control plane.
    pub fn neighbour(&self) -> Self {
        Self::on(self.plane.clone())
    }

    /// On the shared control plane. Its user has only these RBAC rules; see [`World::grant`].
    pub fn restricted(rules: Value) -> Self {
        let world = Self::without_permissions(Plane::shared());
        world.grant(rules);
        world
    }

    fn on(plane: Arc<Plane>) -> Self {
        let world = Self::without_permissions(plane);
        world.grant(json!([
            {"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]},
            {"nonResourceURLs": ["*"], "verbs": ["*"]},
        ]));
        world
    }

    fn without_permissions(plane: Arc<Plane>) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let name = format!("test-{}", COUNT.fetch_add(1, Ordering::Relaxed));
        let api = plane.admin().within(&name);
        api.create(&NAMESPACE.object(&name, json!({})));
        let token = plane.new_account(&name);
        let audit = Arc::new(plane.audit_from_now(&user_of(&name)));
        Self { plane, api, token, audit }
    }

    /// Replaces the permissions of the test's user with these cluster-wide RBAC rules, and waits until
    /// they hold.
    pub fn grant(&self, mut rules: Value) {
        static COUNT: AtomicU32 = AtomicU32::new(1);
        let name = self.namespace();
        // A permission for nothing real, which shows when the authoriser has this version of the role.
        let proof = format!("/granted/{}", COUNT.fetch_add(1, Ordering::Relaxed));
        rules.as_array_mut().unwrap().push(json!({"nonResourceURLs": [proof], "verbs": ["get"]}));
        self.apply(&CLUSTER_ROLE.object(name, json!({"rules": rules})));
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": ACCOUNTS, "name": name}],
        });
        self.apply(&CLUSTER_ROLE_BINDING.object(name, binding));

        let review =
            json!({"spec": {"user": self.user(), "nonResourceAttributes": {"path": proof, "verb": "get"}}});
        eventually("the RBAC permissions to take effect", || {
            let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
            self.send("POST", path, Some(("application/json", &review))).unwrap()["status"]["allowed"] == true
        });
    }

    pub fn plane(&self) -> &Plane {
        &self.plane
    }

    /// The name of the user that the test's hosts connect as.
    pub fn user(&self) -> String {
        user_of(self.namespace())
    }

    pub fn token(&self) -> &str {
        &self.token
    }

    /// A kubeconfig for the test's user.
    pub fn kubeconfig(&self) -> Value {
        self.kubeconfig_for(json!({"token": self.token}))
    }

    /// A kubeconfig for this control plane, with this as its `user` entry.
    pub fn kubeconfig_for(&self, user: Value) -> Value {
        let ca = BASE64_STANDARD.encode(self.plane.ca_certificate());
        kubeconfig(json!({"server": self.plane.url(), "certificate-authority-data": ca}), user)
    }

    /// Makes one more namespace, and gives a client for it. Hosts need a `--namespace` for it.
    pub fn another_namespace(&self, suffix: &str) -> Api {
        let name = self.unique(suffix);
        self.create(&NAMESPACE.object(&name, json!({})));
        self.within(&name)
    }

    /// A name for something cluster-scoped.
    pub fn unique(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.namespace())
    }

    /// An API group of the test's own.
    pub fn group(&self) -> String {
        format!("{}.tholepin.dev", self.namespace())
    }

    /// A kind in the test's own group, not installed yet: see [`Kind::crd`] and [`Api::install_crd`].
    /// The garbage collector takes up to 30 s to notice a new kind, and knows `THING` from the start.
    pub fn own_kind(&self, kind: &str) -> Kind {
        Kind::new(&format!("{}/v1", self.group()), kind)
    }

    /// The requests of the test's user since the test began.
    pub fn audit(&self) -> &Audit {
        &self.audit
    }

    /// The requests of the test's user from now on.
    pub fn audit_from_now(&self) -> Audit {
        self.plane.audit_from_now(&self.user())
    }

    pub fn proxy(&self) -> Proxy {
        Proxy::new(&self.plane.url(), self.plane.ca_certificate(), &self.token)
    }
}

pub(super) fn user_of(service_account: &str) -> String {
    format!("system:serviceaccount:{ACCOUNTS}:{service_account}")
}

/// A kubeconfig with one context, named `test`.
pub fn kubeconfig(cluster: Value, user: Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    })
}
