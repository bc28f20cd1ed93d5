//! Limits which of the host's own resources a cluster `Plugin` may use. Permission to write a `Plugin` does
//! not grant the host's RBAC permissions, files or environment. Files in the plugins folder come from the
//! operator, and are not limited.

use anyhow::bail;
use tholepin_model::spec::{Source, Spec};

use super::desired::DesiredPlugin;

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
#[derive(Clone, Debug, Default)]
pub struct Allowed(pub Vec<Privilege>);

impl Allowed {
    /// Refuses a `spec` of `desired` that uses a privilege which is not allowed.
    pub fn check(&self, desired: &DesiredPlugin, spec: &Spec) -> anyhow::Result<()> {
        let of_endpoints =
            spec.endpoints.values().flat_map(|endpoint| endpoint.headers.values().chain(&endpoint.ca));
        let sources: Vec<&Source> = of_endpoints.chain(&spec.module.ca).collect();
        let reads_files =
            spec.module.file.is_some() || sources.iter().any(|source| matches!(source, Source::File(_)));
        let reads_env = sources.iter().any(|source| matches!(source, Source::Env(_)));
        for (used, privilege, what, fix) in [
            (spec.service_account.is_none(), Privilege::Identity, "identity", "set spec.serviceAccount"),
            (reads_files, Privilege::Files, "files", "use spec.module.oci and secretKeyRef"),
            (reads_env, Privilege::Env, "env", "use secretKeyRef"),
        ] {
            if desired.from_cluster && used && !self.0.contains(&privilege) {
                bail!(
                    "a cluster Plugin may not use the host's {what}: {fix}, or start the host with --allow-host {what}"
                );
            }
        }
        Ok(())
    }
}
