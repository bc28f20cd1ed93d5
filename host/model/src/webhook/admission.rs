//! An entry of a manifest's `admission`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::access::{Access, Cache, Subresource};
use crate::entry::{Declared, is_default};
use crate::object::{Kind, Selector};

/// Whether a webhook may change the object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AdmissionType {
    /// It may, and it runs first.
    Mutating,
    /// It sees the final object.
    Validating,
}

impl fmt::Display for AdmissionType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            AdmissionType::Mutating => "mutating",
            AdmissionType::Validating => "validating",
        })
    }
}

/// What a request does to its object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    /// It makes the object.
    #[default]
    Create,
    /// It changes the object, by an update, a patch or an apply.
    Update,
    /// It deletes the object.
    Delete,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Operation::Create => "CREATE",
            Operation::Update => "UPDATE",
            Operation::Delete => "DELETE",
        })
    }
}

/// The objects that a webhook judges.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Judged {
    api_version: String,
    kind: String,
    /// A selector on their labels.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Selector,
}

/// One admission webhook of a plugin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Admission {
    /// Whether it may change the object.
    pub r#type: AdmissionType,
    /// What it judges.
    #[serde(rename = "for")]
    pub judged: Judged,
    /// The requests that it is called for.
    #[serde(default = "usual_operations", skip_serializing_if = "are_usual")]
    pub operations: Vec<Operation>,
    /// The subresources whose writes it judges too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subresources: Vec<Subresource>,
    /// A selector on the labels of the object's namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace_selector: Selector,
    /// Kinds that it looks at.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reads: Vec<Declared>,
}

fn usual_operations() -> Vec<Operation> {
    vec![Operation::Create, Operation::Update]
}

fn are_usual(operations: &[Operation]) -> bool {
    operations == usual_operations()
}

impl Admission {
    /// The kind that it judges.
    pub fn kind(&self) -> Kind {
        Kind::new(&self.judged.api_version, &self.judged.kind)
    }

    /// Where the host serves it for `plugin`.
    pub fn path(&self, plugin: &str) -> String {
        let verb = if self.r#type == AdmissionType::Mutating { "mutate" } else { "validate" };
        let kind = self.kind();
        let path = format!("{}.{}.{}", kind.kind.to_ascii_lowercase(), kind.version(), kind.group());
        format!("/plugins/{plugin}/{verb}/{}", path.trim_end_matches('.'))
    }

    /// Whether it asks for this operation on the object itself, or on that subresource.
    pub fn covers(&self, operation: Operation, subresource: Option<Subresource>) -> bool {
        self.operations.contains(&operation)
            && subresource.is_none_or(|subresource| self.subresources.contains(&subresource))
    }

    /// One entry for each kind that it names. The judged kind is first, and is cached only if it is also read.
    pub fn accesses(&self) -> Vec<Access> {
        let mut all: Vec<Access> = Vec::new();
        for access in self.reads.iter().map(|entry| entry.access(false, false)) {
            match all.iter_mut().find(|known| known.kind == access.kind) {
                Some(known) => known.widen(access),
                None => all.push(access),
            }
        }
        let kind = self.kind();
        let read = all.iter().position(|access| access.kind == kind).map(|index| all.remove(index));
        let (cache, selector) =
            read.map_or((Cache::None, Selector::default()), |read| (read.cache, read.selector));
        let judged = Access {
            kind,
            reconciled: false,
            owned: false,
            by_pattern: false,
            optional: false,
            selector,
            cache,
            projection: None,
            verbs: Vec::new(),
            subresources: Vec::new(),
        };
        all.insert(0, judged);
        all
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        let kind = self.kind();
        kind.check()?;
        self.judged.labels.check_for_labels()?;
        self.namespace_selector.check_for_labels()?;
        self.reads.iter().try_for_each(|entry| entry.check().and_then(|()| entry.check_unwritten()))?;
        if self.reads.iter().any(|entry| entry.access(false, false).projection.is_some()) {
            return Err("only a controller can have a projection: leave it out".into());
        }
        let is_judgeable = |subresource: &Subresource| {
            matches!(
                subresource,
                Subresource::Status | Subresource::Resize | Subresource::Ephemeralcontainers
            ) && subresource.only_of().is_none_or(|only| only == kind)
        };
        let rules = [
            (
                !self.operations.is_empty(),
                "operations is empty: name some, or leave it out for CREATE and UPDATE",
            ),
            (
                self.r#type == AdmissionType::Validating || !self.operations.contains(&Operation::Delete),
                "a DELETE has nothing to mutate: use a validating webhook",
            ),
            (
                self.subresources.iter().all(is_judgeable),
                "its subresources can be status and, for a Pod, resize and ephemeralcontainers",
            ),
            (
                self.subresources.is_empty() || self.operations.contains(&Operation::Update),
                "a write to a subresource is an UPDATE: add that to its operations",
            ),
            (
                kind.with_group() != "Lease.coordination.k8s.io",
                "it cannot judge a Lease, because leader election must work while the host is down",
            ),
            (
                kind.group() != "admissionregistration.k8s.io",
                "the API server calls no webhook for the kinds of admissionregistration.k8s.io",
            ),
            (
                self.reads.iter().all(|entry| entry.pattern().is_none()),
                "a webhook cannot have a pattern under \"reads\": name each kind",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule.into()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn entry(change: Value) -> Admission {
        let mut entry = json!({"type": "mutating", "for": {"apiVersion": "v1", "kind": "Pod"}});
        json_patch::merge(&mut entry, &change);
        serde_json::from_value(entry).unwrap()
    }

    #[test]
    fn paths_name_the_kind_its_version_and_its_group() {
        assert_eq!(entry(json!({})).path("p"), "/plugins/p/mutate/pod.v1");
        let other =
            entry(json!({"type": "validating", "for": {"apiVersion": "a.dev/v2", "kind": "CronJob"}}));
        assert_eq!(other.path("p"), "/plugins/p/validate/cronjob.v2.a.dev");
    }

    #[test]
    fn the_judged_kind_is_cached_only_if_it_is_read() {
        let namespaces = json!({"apiVersion": "v1", "kind": "Namespace"});
        let pods = json!({"apiVersion": "v1", "kind": "Pod", "cache": "metadata"});
        let caches = |reads| -> Vec<_> {
            entry(json!({"reads": reads})).accesses().into_iter().map(|it| (it.kind.kind, it.cache)).collect()
        };
        let namespace = ("Namespace".to_owned(), Cache::Full);
        assert_eq!(caches(json!([namespaces])), [("Pod".into(), Cache::None), namespace.clone()]);
        assert_eq!(caches(json!([namespaces, pods])), [("Pod".into(), Cache::Metadata), namespace]);
    }

    #[test]
    fn declarations_that_cannot_work_are_refused() {
        assert_eq!(entry(json!({"subresources": ["status", "resize"]})).check(), Ok(()));
        for (change, words) in [
            (json!({"operations": []}), "operations is empty"),
            (json!({"operations": ["DELETE"]}), "nothing to mutate"),
            (json!({"subresources": ["scale"]}), "its subresources can be"),
            (json!({"for": {"kind": "Service"}, "subresources": ["resize"]}), "its subresources can be"),
            (json!({"operations": ["CREATE"], "subresources": ["status"]}), "is an UPDATE"),
            (json!({"for": {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}}), "a Lease"),
            (json!({"for": {"kind": "*"}}), "is not a kind"),
            (json!({"reads": [{"group": "apps", "kind": "*"}]}), "name each kind"),
        ] {
            let error = entry(change).check().unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
