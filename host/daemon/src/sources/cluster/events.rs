//! Records each step of a rollout as an Event on the plugin's object.

use serde_json::{Value, json};
use tholepin_cluster::{Cluster, Error, Mode};
use tholepin_model::object::{Kind, Object};
use tholepin_model::{built_in, text};

use super::status;
use crate::history::{Phase, Stage};
use crate::rollout::status::Problem;

/// The type, the reason and the message of each Event that the step from `old` to `new` calls for.
fn between(old: &Object, new: &Object) -> Vec<(&'static str, String, String)> {
    let (before, after, mut events) = (status::history(old), status::history(new), Vec::new());
    if let Some(version) =
        after.versions.first().filter(|it| before.versions.first().is_none_or(|old| old.id() != it.id()))
    {
        let is_return = after.versions[1..].iter().any(|earlier| earlier.id() == version.id());
        let reason = if is_return { "RolledBack" } else { "RolledOut" };
        events.push(("Normal", reason.to_owned(), format!("{} has all objects", version.module())));
    }
    // A status can show a new stage before its conditions do, so these are read from the stage alone.
    match after.stage.filter(|stage| before.stage.as_ref() != Some(stage)) {
        Some(stage @ Stage { phase: Phase::Canary, .. }) => {
            events.extend(status::specified_canary(new).map(|canary| {
                let running =
                    Problem::Canary { percent: canary.percent, until: stage.after(canary.duration) };
                ("Normal", "CanaryStarted".into(), running.to_string())
            }));
        }
        Some(stage @ Stage { phase: Phase::CanaryFailed, .. }) => {
            let undone = Problem::Undone(stage);
            events.push(("Warning", undone.reason().into(), undone.to_string()));
        }
        _ => {}
    }
    let [was, ready] = [old, new].map(status::ready);
    let is_new = was["reason"] != ready["reason"] || was["message"] != ready["message"];
    let [reason, message] =
        ["reason", "message"].map(|name| ready[name].as_str().unwrap_or_default().to_owned());
    if is_new && ["Held", status::NO_HOST].contains(&reason.as_str()) {
        events.push(("Warning", reason, message));
    }
    events
}

/// Records what has happened between two states of one object.
pub async fn record(cluster: &Cluster, old: &Object, new: &Object) -> Result<(), Error> {
    let (key, kind, now) = (new.key(), new.kind(), format!("{:.0}", jiff::Timestamp::now()));
    for (of_type, reason, message) in between(old, new) {
        let event: Value = json!({
            "apiVersion": "v1", "kind": "Event",
            "metadata": {"namespace": key.namespace().unwrap_or("default"), "generateName": format!("{}-", key.name)},
            "involvedObject": {
                "apiVersion": kind.api_version, "kind": kind.kind, "namespace": key.namespace, "name": key.name, "uid": new.uid(),
            },
            "type": of_type, "reason": reason, "message": text::shorten(&text::printable(&message), 1024),
            "source": {"component": "tholepin"}, "count": 1, "firstTimestamp": now, "lastTimestamp": now,
        });
        cluster.post(&built_in::guess(&Kind::new("v1", "Event")), &event, "tholepin", Mode::Real).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The Events of a plugin whose status goes through these phases of its stage and reasons of its condition.
    fn events_of(steps: &[(Option<&str>, &str)]) -> Vec<String> {
        let plugin = |(phase, reason): &(Option<&str>, &str)| {
            let stage =
                phase.map(|phase| json!({"version": "v", "phase": phase, "since": "2026-01-01T00:00:00Z"}));
            let plugin = json!({
                "apiVersion": "tholepin.dev/v1alpha1", "kind": "Plugin", "metadata": {"name": "p"},
                "spec": {"rollout": {"canary": {"percent": 30, "duration": "1h"}}},
                "status": {"rollout": stage, "conditions": [{"type": "Ready", "reason": reason}]},
            });
            Object::from_value(&plugin).unwrap()
        };
        let events = steps.windows(2).flat_map(|pair| between(&plugin(&pair[0]), &plugin(&pair[1])));
        events.map(|(_, reason, message)| format!("{reason}: {message}")).collect()
    }

    #[test]
    fn each_step_of_a_canary_is_one_event_although_the_conditions_lag_behind_its_stage() {
        let begin = [(None, "Running"), (Some("Canary"), "Loading"), (Some("Canary"), "Canary")];
        let ending = |phase, reason| {
            events_of(&[&begin[..], &[(Some(phase), "Canary"), (Some(phase), reason)]].concat())
        };

        let [started] = &ending("Promoted", "Running")[..] else { panic!("it is not one event") };
        assert!(
            started.starts_with("CanaryStarted: ")
                && started.contains("30%")
                && started.contains("T01:00:00Z")
        );
        let [first, failed] = &ending("CanaryFailed", "CanaryFailed")[..] else {
            panic!("it is not two events")
        };
        assert!(first == started && failed.starts_with("CanaryFailed: the new version was undone"));
    }
}
