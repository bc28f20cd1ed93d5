//! Finds Kubernetes' programs: on PATH, in `KUBEBUILDER_ASSETS`, in the cache, else at conda-forge.

use anyhow::{Context, Result};

use crate::tools::{self, Tool};

const PACKAGES: [&str; 3] = ["etcd", "kubernetes-server=1.34", "kubernetes-client=1.34"];

pub fn kubectl() -> Result<Tool> {
    find("kubectl")
}

pub fn etcdctl() -> Result<Tool> {
    find("etcdctl")
}

pub(super) fn find(name: &str) -> Result<Tool> {
    let assets = || tools::executable(&tools::path_variable("KUBEBUILDER_ASSETS")?.join(name));
    if let Some(tool) = tools::which(name).or_else(assets) {
        return Ok(tool);
    }
    let prefix = tools::conda("Kubernetes", &PACKAGES).with_context(|| {
        format!("{name} is neither on PATH nor in KUBEBUILDER_ASSETS. Put it there, or mend this")
    })?;
    Ok(Tool::at(prefix.join("bin").join(name)))
}
