//! The gate's verdict, the rule for when the gate applies, and the approval that lets a held version
//! through.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;
use serde_json::json;
use tholepin_model::fields;
use tholepin_model::spec::{Rollout, Spec};

use crate::record::Record;

const EXAMPLES: usize = 3;

/// The `approve` value that lets exactly this module and spec through.
pub fn approval(digest: &str, spec: &Spec) -> String {
    let unapproved = Spec { rollout: Rollout { approve: None, ..spec.rollout.clone() }, ..spec.clone() };
    format!("sha256:{}", hex::encode(fields::digest(&json!([digest, unapproved]))))
}

/// Whether the spec of `record` approves that very version.
pub fn is_approved(record: &Record) -> bool {
    record.spec.rollout.approve.as_deref().map(str::trim) == Some(&approval(&record.digest, &record.spec))
}

/// Whether the step from `old` to `new` could change what the plugin does, and is not approved.
pub fn applies(old: &Record, new: &Record) -> bool {
    let adds_admission = new.spec.webhooks.admission && !old.spec.webhooks.admission;
    (old.version() != new.version() || adds_admission) && !is_approved(new)
}

/// What a new version would do beyond the running one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    /// Objects for which the new version's whole plan is known.
    pub judged: usize,
    /// Objects for which the plan is not known: the call needed a request that was not sent, or met an
    /// outage.
    pub not_judged: usize,
    /// Objects, Secret keys and external resources that it would delete.
    pub deletes: usize,
    /// The first of those.
    #[serde(skip)]
    pub deleted: Vec<String>,
    /// Objects that it would make or change.
    pub changes: usize,
    /// Objects on which it fails, and the running one does not.
    pub failures: usize,
    /// Why it is held. Empty if it is not.
    pub reasons: Vec<String>,
    /// The `rollout.approve` value that lets this version through.
    pub approve: String,
    /// The version is held only because of a transient problem, so it will be judged again.
    #[serde(skip)]
    pub transient: bool,
    /// It is held only for objects that could not be judged. The running version may settle those.
    #[serde(skip)]
    pub incomplete: bool,
}

impl Verdict {
    /// The verdict on a version that cannot be compared with the last good one.
    pub fn blind(new: &Record, why: &anyhow::Error, transient: bool) -> Verdict {
        let reason = format!("cannot be compared with the last good version ({why:#})");
        Verdict {
            reasons: vec![reason],
            approve: approval(&new.digest, &new.spec),
            transient,
            ..Verdict::default()
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the new version {}; {} objects were judged", self.reasons.join(", and "), self.judged)?;
        if self.not_judged > 0 {
            write!(f, ", and {} could not be", self.not_judged)?;
        }
        write!(f, "; to roll it out, set spec.rollout.approve to {}", self.approve)
    }
}

/// A count, with the first few of what was counted.
pub(super) fn listing(items: &BTreeSet<String>) -> String {
    let shown: Vec<&str> = items.iter().take(EXAMPLES).map(String::as_str).collect();
    format!("{}{}", shown.join(", "), if items.len() > EXAMPLES { ", …" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(digest: &str, spec: serde_json::Value) -> Record {
        Record::new("a.yaml", digest, &serde_json::from_value(spec).unwrap())
    }

    #[test]
    fn an_approval_lets_through_only_its_own_module_and_spec() {
        let old = record("one", json!({}));
        let approve = approval("two", &record("two", json!({"config": {"a": 1}})).spec);
        let approved = |digest, a| {
            !applies(&old, &record(digest, json!({"config": {"a": a}, "rollout": {"approve": approve}})))
        };
        assert_eq!((approved("two", 1), approved("three", 1), approved("two", 2)), (true, false, false));
    }

    #[test]
    fn a_change_that_cannot_alter_a_plan_is_not_judged() {
        let tuned = json!({"limits": {"workers": 9}, "logLevel": "debug", "suspend": true});
        assert!(!applies(&record("one", json!({})), &record("one", tuned)));
    }
}
