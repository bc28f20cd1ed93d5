//! Computes a cluster `Plugin`'s status. No other module decides its content.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tholepin_model::object::{Kind, Object};
use tholepin_model::spec::{Canary, Named, Spec};
use tholepin_model::text;

use crate::desired::Revision;
use crate::history::History;
use crate::record::{Pin, Record};
use crate::rollout::status::{Problem, Status};

/// The reason of a plugin whose shard has no host.
pub const NO_HOST: &str = "NoHost";

/// The shard that runs a plugin. It changes hands only by compare-and-swap.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    /// Empty for the hosts that have no `--shard`.
    #[serde(default)]
    pub shard: String,
    /// The Lease whose end frees the claim. None for a host that holds no election.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lease: Option<Named>,
}

#[derive(Serialize, Deserialize)]
struct LastGood {
    digest: String,
    spec: Spec,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pin: Option<Pin>,
}

fn part<T: serde::de::DeserializeOwned>(plugin: &Object, path: &str) -> Option<T> {
    serde_json::from_str(plugin.json_at(path)?).ok()
}

/// The status as it is stored.
pub fn stored(plugin: &Object) -> Value {
    part(plugin, "status").unwrap_or_else(|| json!({}))
}

/// Its `Ready` condition, or null.
pub fn ready(plugin: &Object) -> Value {
    let conditions: Vec<Value> = part(plugin, "status.conditions").unwrap_or_default();
    conditions.into_iter().find(|condition| condition["type"] == "Ready").unwrap_or_default()
}

/// Its versions and its stage, as whichever host ran it has noted.
pub fn history(plugin: &Object) -> History {
    History {
        versions: part(plugin, "status.history").unwrap_or_default(),
        stage: part(plugin, "status.rollout"),
    }
}

/// The canary that its spec asks for.
pub fn specified_canary(plugin: &Object) -> Option<Canary> {
    part(plugin, "spec.rollout.canary")
}

/// Who has claimed the plugin.
pub fn claim(plugin: &Object) -> Option<Claim> {
    part(plugin, "status.claim")
}

/// The kinds that it reconciled when a host last ran it.
pub fn reconciled_kinds(plugin: &Object) -> Vec<Kind> {
    part(plugin, "status.kinds").unwrap_or_default()
}

/// Whether no host acts on an older spec than the plugin's present one.
pub fn is_observed(plugin: &Object) -> bool {
    let status = stored(plugin);
    let loading = status["conditions"].as_array().into_iter().flatten().any(|c| {
        c["type"] == "Reconciling" && ["Loading", "Moving"].iter().any(|reason| c["reason"] == *reason)
    });
    claim(plugin).is_none() || (status["observedGeneration"] == plugin.generation() && !loading)
}

/// The last good version, as whichever host ran it has noted.
pub fn last_good(plugin: &Object, origin: &str) -> Option<Record> {
    let LastGood { digest, spec, pin } = part(plugin, "status.lastGood")?;
    let mut record = Record::new(origin, &digest, &spec);
    record.pin = pin;
    Some(record)
}

/// A plugin's phase, in kstatus's terms.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Ready,
    Reconciling,
    Stalled,
    /// It is as specified, and so Ready. kstatus would take any other value for work in progress.
    Suspended,
}

/// The stored status, with its conditions saying `phase` for this reason.
pub fn with_phase(plugin: &Object, phase: Phase, reason: &str, message: &str) -> Value {
    let mut status = stored(plugin);
    let condition = |name: &str, holds: bool| {
        let truth = if holds { "True" } else { "False" };
        let old = status["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|old| old["type"] == name && old["status"] == truth);
        let since = old.map_or_else(
            || format!("{:.0}", jiff::Timestamp::now()).into(),
            |old| old["lastTransitionTime"].clone(),
        );
        json!({
            "type": name, "status": truth, "reason": reason, "message": text::shorten(message, 4096),
            "observedGeneration": plugin.generation(), "lastTransitionTime": since,
        })
    };
    // kstatus expects the first two of these to be present only while they are true.
    let abnormal =
        [("Reconciling", Phase::Reconciling), ("Stalled", Phase::Stalled), ("Suspended", Phase::Suspended)]
            .into_iter()
            .filter(|(_, named)| *named == phase);
    let conditions = [condition("Ready", matches!(phase, Phase::Ready | Phase::Suspended))]
        .into_iter()
        .chain(abnormal.map(|(name, _)| condition(name, true)));
    (status["conditions"], status["observedGeneration"]) = (conditions.collect(), plugin.generation().into());
    status
}

/// Sets members of `status`, and removes those that are null.
pub fn set<const N: usize>(status: &mut Value, members: [(&str, Value); N]) {
    let Value::Object(status) = status else { return };
    for (name, value) in members {
        if value.is_null() {
            status.remove(name)
        } else {
            status.insert(name.to_owned(), value)
        };
    }
}

/// Whether a host that has just begun to lead runs what the stored status says, of the present spec.
/// That status then stays while the host catches up, so that a failover does not show as a rollout.
pub fn is_inherited(plugin: &Object, revision: &Revision, life: &Status) -> bool {
    let status = stored(plugin);
    life.revision.is_none()
        && life.digest().is_some_and(|digest| status["digest"] == digest)
        && status["observedGeneration"] == revision.generation
        && status["lastHandledReconcileAt"] == json!(revision.reconcile_at)
}

/// What the status of `plugin`, which this host runs, should be. `leaving` is the reason and the message for why it cannot go,
/// if it is being deleted.
pub fn of_running(
    plugin: &Object,
    revision: &Revision,
    life: &Status,
    leaving: Option<(&str, String)>,
) -> Value {
    let current = life.revision.as_ref() == Some(revision);
    let problem = life.problem.as_ref().filter(|_| current);
    let (failing, first) = life.failing(1);
    let first = first.first().map(|(object, failure)| format!("{object}: {}", failure.message));

    let (phase, reason, message) = match (leaving, problem, life.obstacle()) {
        (Some((reason, why)), ..) => (Phase::Stalled, reason, why),
        _ if !current => (Phase::Reconciling, "Loading", "the host is loading this version".to_owned()),
        (_, Some(problem), _) if !problem.needs_person() && !life.suspended => {
            (Phase::Reconciling, problem.reason(), problem.to_string())
        }
        (_, Some(problem), _) if problem.needs_person() => {
            (Phase::Stalled, problem.reason(), problem.to_string())
        }
        _ if life.suspended => (Phase::Suspended, "Suspended", "spec.suspend is true".to_owned()),
        (.., Some((reason, message))) => (Phase::Stalled, reason, message),
        _ => (
            Phase::Ready,
            "Running",
            format!("{} is running", life.reference().or(life.digest()).unwrap_or_default()),
        ),
    };
    let mut status = with_phase(plugin, phase, reason, &message);
    let is_trouble = problem.is_some_and(|problem| !matches!(problem, Problem::Canary { .. }));
    let last_error = Some(message)
        .filter(|_| phase == Phase::Stalled || (is_trouble && phase == Phase::Reconciling))
        .or(first);
    let held = match problem {
        Some(Problem::Held(verdict)) => Some(verdict),
        _ => None,
    };
    set(
        &mut status,
        [
            ("digest", json!(life.digest())),
            ("reference", json!(life.reference())),
            ("lastError", json!(last_error.as_deref().map(|error| text::shorten(error, 4096)))),
            ("failingObjects", json!(failing)),
            ("held", json!(held)),
            ("warnings", json!(Some(life.warnings()).filter(|warnings| !warnings.is_empty()))),
        ],
    );
    if current {
        set(&mut status, [("lastHandledReconcileAt", json!(revision.reconcile_at))]);
    }
    if let Some(Record { digest, spec, pin, .. }) = life.last_good.clone() {
        status["lastGood"] = json!(LastGood { digest, spec, pin });
        set(&mut status, [("history", json!(life.history.versions)), ("rollout", json!(life.history.stage))]);
    }
    if life.running.is_some() {
        status["kinds"] = json!(life.kinds());
    }
    status
}
