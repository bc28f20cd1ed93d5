//! A real control plane, made ready for tests: audited, and with the test CRDs installed.

use std::ops::Deref;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde_json::json;
use tholepin_devkit::control_plane::{ControlPlane, Credentials, Options, Part, User};
use tholepin_devkit::process::Scratch;

use super::api::Api;
use super::audit::Audit;
use super::kinds::{CLUSTER_THING, NAMESPACE, SERVICE_ACCOUNT, THING};

/// The namespace of the tests' users, apart so that a test can delete its own namespace.
pub const ACCOUNTS: &str = "test-accounts";

/// The user whose requests mark places in the audit log.
const MARKER: &str = "audit-marker";

/// A folder that goes when the test process ends, however it ends.
pub fn scratch() -> &'static Path {
    static SCRATCH: LazyLock<Scratch> = LazyLock::new(|| Scratch::new("tholepin-tests-").unwrap());
    SCRATCH.path()
}

/// It derefs to the launcher's handle, for certificates and for `kill_part` and `start_part`.
pub struct Plane {
    launched: ControlPlane,
    admin: Api,
    marker: Api,
}

impl Deref for Plane {
    type Target = ControlPlane;

    fn deref(&self) -> &ControlPlane {
        &self.launched
    }
}

impl Plane {
    pub(super) fn shared() -> Arc<Self> {
        static SHARED: LazyLock<Arc<Plane>> = LazyLock::new(|| {
            let controllers = ["garbagecollector", "namespace"].map(String::from).into();
            Arc::new(Plane::start(Options { controllers, ..Options::default() }))
        });
        SHARED.clone()
    }

    pub(super) fn start(mut options: Options) -> Self {
        (options.audit, options.audit_arrivals) = (true, true);
        options.token_users.push(User::admin(MARKER));
        let launched = ControlPlane::start(&options).unwrap();
        launched.kill_part(Part::ControllerManager);
        let client = |user: &str| {
            let Credentials::Token(token) = launched.token(user).unwrap() else { unreachable!() };
            Api::new(&launched.url(), launched.ca_certificate(), &token)
        };
        let (admin, marker) = (client("admin"), client(MARKER));

        admin.create(&NAMESPACE.object(ACCOUNTS, json!({})));
        let mut cluster_scoped = CLUSTER_THING.crd();
        cluster_scoped["spec"]["scope"] = "Cluster".into();
        admin.install_crd(&cluster_scoped);
        admin.install_crd(&THING.crd());
        // Started after the CRDs, the garbage collector knows them without waiting for its next look.
        if !options.controllers.is_empty() {
            launched.start_part(Part::ControllerManager).unwrap();
        }
        Self { launched, admin, marker }
    }

    pub(super) fn admin(&self) -> &Api {
        &self.admin
    }

    /// Makes a ServiceAccount with no RBAC permissions in [`ACCOUNTS`], and gives a token of it.
    pub fn new_account(&self, name: &str) -> String {
        let accounts = self.admin.within(ACCOUNTS);
        accounts.create(&SERVICE_ACCOUNT.object(name, json!({})));
        let path = accounts.path(SERVICE_ACCOUNT, &format!("{name}/token"));
        let request = json!({"spec": {"expirationSeconds": 24 * 3600}});
        let reply = accounts.send("POST", &path, Some(("application/json", &request))).unwrap();
        reply["status"]["token"].as_str().unwrap().to_owned()
    }

    /// The requests of any user from now on.
    pub fn audit_from_now(&self, user: &str) -> Audit {
        Audit::from_now(self.audit_log(), user, self.marker.clone())
    }
}
