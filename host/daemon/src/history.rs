//! The versions that a plugin has run, and how far the specified one has come.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tholepin_model::spec::Spec;
use tholepin_model::units::Span;

use crate::record::{Pin, Record, version_of};

const MOST_VERSIONS: usize = 10;
/// The history is a part of a `Plugin`'s status, which must fit in etcd beside the spec.
const MOST_BYTES: usize = 256 << 10;

fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default()
}

/// A version that has had every object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// When it took over.
    pub since: Timestamp,
    /// Its module's digest.
    pub digest: String,
    /// Its reference by digest, if it came from a registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// Its spec.
    pub spec: Spec,
}

impl Version {
    /// As [`Record::version`].
    pub fn id(&self) -> String {
        version_of(&self.digest, &self.spec)
    }

    /// Its module, as people know it.
    pub fn module(&self) -> &str {
        self.reference.as_ref().unwrap_or(&self.digest)
    }

    /// The record by which it can run again.
    pub fn record(&self, origin: &str) -> Record {
        let pin = self.reference.clone().map(|reference| Pin { reference, resolved_for: String::new() });
        Record { pin, ..Record::new(origin, &self.digest, &self.spec) }
    }
}

/// How far a version has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// It has its share of the objects.
    Canary,
    /// It has all of them.
    Promoted,
    /// It did harm to its share, and the version before has that back.
    CanaryFailed,
    /// `tholepin rollback` has taken it back, although it is still specified.
    RolledBack,
}

/// The phase of the specified version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// See [`Record::version`].
    pub version: String,
    pub phase: Phase,
    pub since: Timestamp,
    /// The `reconcile-at` annotation at the time. A change of it gives the version another try.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reconcile_at: Option<String>,
    /// The object and the failure that ended a canary.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl Stage {
    /// A stage that begins now.
    pub fn new(version: String, phase: Phase, reconcile_at: Option<String>) -> Stage {
        Stage { version, phase, since: Timestamp::now(), reconcile_at, failure: None }
    }

    /// When it has lasted for `duration`.
    pub fn after(&self, duration: Span) -> Timestamp {
        self.since.saturating_add(duration.0).unwrap_or(self.since)
    }

    /// Whether the version must not run.
    pub fn is_undone(&self) -> bool {
        matches!(self.phase, Phase::CanaryFailed | Phase::RolledBack)
    }

    /// Whether it still holds for `specified`, with this `reconcile-at` annotation.
    pub fn holds_for(&self, specified: &Record, reconcile_at: &Option<String>) -> bool {
        self.version == specified.version()
            && (self.phase == Phase::RolledBack || specified.spec.rollout.canary.is_some())
            && (!self.is_undone() || self.reconcile_at == *reconcile_at)
    }
}

/// What is known of a plugin's versions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// Newest first, so the first is the last good version.
    #[serde(rename = "history", skip_serializing_if = "Vec::is_empty")]
    pub versions: Vec<Version>,
    #[serde(rename = "rollout", skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
}

impl History {
    /// The version before the last good one.
    pub fn previous(&self) -> Option<&Version> {
        self.versions.get(1)
    }

    /// Whether `record` has run before.
    pub fn has(&self, record: &Record) -> bool {
        let id = record.version();
        self.versions.iter().any(|version| version.id() == id)
    }

    /// Notes that `record` is the last good version.
    pub fn add(&mut self, record: &Record) {
        let is_same = self.versions.first().is_some_and(|newest| newest.id() == record.version());
        let since = if is_same { self.versions.remove(0).since } else { now() };
        let reference = record.pin.as_ref().map(|pin| pin.reference.clone());
        self.versions.insert(
            0,
            Version { since, digest: record.digest.clone(), reference, spec: record.spec.clone() },
        );
        self.versions.truncate(MOST_VERSIONS);
        let mut bytes = 0;
        self.versions.retain(|version| {
            bytes += serde_json::json!(version).to_string().len();
            bytes <= MOST_BYTES
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn history(specs: impl IntoIterator<Item = Value>) -> Vec<Value> {
        let mut history = History::default();
        for spec in specs {
            history.add(&Record::new("a.yaml", "one", &serde_json::from_value(spec).unwrap()));
        }
        history.versions.iter().map(|version| json!(version.spec)).collect()
    }

    #[test]
    fn it_has_the_last_ten_versions_newest_first() {
        let config = |number| json!({"config": number});
        assert_eq!(history((0..15).map(config)), (5..15).rev().map(config).collect::<Vec<_>>());
    }

    #[test]
    fn change_that_cannot_alter_a_plan_is_no_new_version() {
        let tuned = json!({"config": 2, "logLevel": "debug"});
        assert_eq!(
            history([json!({"config": 1}), json!({"config": 2}), tuned.clone()]),
            [tuned, json!({"config": 1})]
        );
    }

    #[test]
    fn large_specs_push_older_ones_out() {
        assert_eq!(history((0..5).map(|number| json!({"config": [number, "x".repeat(100_000)]}))).len(), 2);
    }
}
