//! Modules from an OCI registry.

use bytes::Bytes;
use tholepin_cluster::Cluster;
use tholepin_model::spec::ModuleSource;

/// The module at `reference`, verified, and the same reference pinned to its manifest's digest.
/// The pull secret and the authority of `source` are read with the rights of `cluster`.
pub async fn pull(
    _cluster: &Cluster,
    _source: &ModuleSource,
    _reference: &str,
) -> anyhow::Result<(String, Bytes)> {
    anyhow::bail!("spec.module.oci is not supported yet: use spec.module.file")
}
