//! The RBAC verbs that Kubernetes checks before some writes, and that no request has itself.

use serde::{Deserialize, Serialize};

/// An entry of a controller's `specialVerbs`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpecialVerb {
    verb: String,
    /// `roles`, `clusterroles` or `signers`.
    pub resource: String,
    /// Empty for all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

impl SpecialVerb {
    /// The API group and the verb of its RBAC rule.
    pub fn rule(&self) -> Result<(&'static str, &'static str), String> {
        const RBAC: &str = "rbac.authorization.k8s.io";
        match (&*self.verb, &*self.resource) {
            ("bind", "roles" | "clusterroles") => Ok((RBAC, "bind")),
            ("escalate", "roles" | "clusterroles") => Ok((RBAC, "escalate")),
            ("approve", "signers") => Ok(("certificates.k8s.io", "approve")),
            (verb, resource) => Err(format!(
                "specialVerbs has {verb:?} on {resource:?}: use bind or escalate on roles or clusterroles, or approve on signers"
            )),
        }
    }
}
