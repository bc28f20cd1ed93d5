//! Limits which of the host's own resources a cluster `Plugin` may use. Permission to write a `Plugin` does
//! not grant the host's RBAC permissions, files or environment. Files in the plugins folder come from the
//! operator, and are not limited.

use anyhow::{Context, bail};
use tholepin_model::names;
use tholepin_model::spec::{Source, Spec};

use crate::desired::DesiredPlugin;
use crate::tenants::Bounds;

/// A resource of the host that a cluster `Plugin` can be allowed to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Privilege {
    /// Its RBAC permissions, for a Plugin with no serviceAccount
    Identity,
    /// Its files, as a module, a header or a CA certificate
    Files,
    /// Its environment variables, as a header or a CA certificate
    Env,
}

/// What the host's operator has allowed.
#[derive(Clone, Default)]
pub struct Allowed {
    /// To a `Plugin`.
    pub privileges: Vec<Privilege>,
    /// To a `NamespacedPlugin`. None if the host runs none.
    pub tenants: Option<Bounds>,
}

impl Allowed {
    /// Refuses a `spec` of the plugin `name` that uses something which is not allowed.
    pub(crate) fn check(&self, name: &str, desired: &DesiredPlugin, spec: &Spec) -> anyhow::Result<()> {
        if let Some((namespace, _)) = names::tenant_of(name) {
            return self.tenants.as_ref().context("this host has no --tenants")?.check(namespace, spec);
        }
        let reads_files =
            spec.module.file.is_some() || spec.sources().any(|source| matches!(source, Source::File(_)));
        let reads_env = spec.sources().any(|source| matches!(source, Source::Env(_)));
        for (used, privilege, what, fix) in [
            (spec.service_account.is_none(), Privilege::Identity, "identity", "set spec.serviceAccount"),
            (reads_files, Privilege::Files, "files", "use spec.module.oci and secretKeyRef"),
            (reads_env, Privilege::Env, "env", "use secretKeyRef"),
        ] {
            if desired.from_cluster && used && !self.privileges.contains(&privilege) {
                bail!(
                    "a cluster Plugin may not use the host's {what}: {fix}, or start the host with --allow-host {what}"
                );
            }
        }
        Ok(())
    }
}
