//! How Kubernetes serves its own kinds, for the commands that have no cluster to ask.

use crate::object::{Kind, Resource};

const GROUPS: &[&str] = &["", "apps", "autoscaling", "batch", "policy"];
/// These come with `.k8s.io`.
const LONG_GROUPS: &str = "admissionregistration apiextensions apiregistration certificates coordination \
    discovery events flowcontrol.apiserver networking node rbac.authorization resource scheduling storage \
    storagemigration";

const CLUSTER_SCOPED: &str = "APIService CSIDriver CSINode CertificateSigningRequest ClusterRole \
    ClusterRoleBinding ClusterTrustBundle ComponentStatus CustomResourceDefinition DeviceClass DeviceTaintRule FlowSchema \
    IPAddress IngressClass MutatingAdmissionPolicy MutatingAdmissionPolicyBinding \
    MutatingWebhookConfiguration Namespace Node PersistentVolume PriorityClass PriorityLevelConfiguration \
    ResourceSlice RuntimeClass ServiceCIDR StorageClass StorageVersionMigration ValidatingAdmissionPolicy \
    ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration VolumeAttachment VolumeAttributesClass";

const WITH_STATUS: &str = "APIService CertificateSigningRequest CronJob CustomResourceDefinition DaemonSet \
    Deployment FlowSchema HorizontalPodAutoscaler Ingress Job Namespace Node PersistentVolume \
    PersistentVolumeClaim Pod PodDisruptionBudget PriorityLevelConfiguration ReplicaSet \
    ReplicationController ResourceClaim ResourceQuota Service ServiceCIDR StatefulSet \
    ValidatingAdmissionPolicy VolumeAttachment";

fn has(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// How a kind is served if its author kept to the conventions.
pub fn guess(kind: &Kind) -> Resource {
    let name = kind.kind.to_lowercase();
    let plural = match name.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'i', 'o', 'u']) => format!("{stem}ies"),
        _ if name == "endpoints" => name,
        _ if ["s", "x", "ch", "sh"].iter().any(|end| name.ends_with(end)) => format!("{name}es"),
        _ => format!("{name}s"),
    };
    Resource { kind: kind.clone(), plural, namespaced: true, has_status: true }
}

/// How `kind` is served, if it is in one of Kubernetes' own groups.
pub fn find(kind: &Kind) -> Option<Resource> {
    let group = kind.group();
    let known =
        GROUPS.contains(&group) || group.strip_suffix(".k8s.io").is_some_and(|short| has(LONG_GROUPS, short));
    known.then(|| Resource {
        namespaced: !has(CLUSTER_SCOPED, &kind.kind),
        has_status: has(WITH_STATUS, &kind.kind),
        ..guess(kind)
    })
}
