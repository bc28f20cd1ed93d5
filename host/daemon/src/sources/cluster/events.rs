//! Records each step of a rollout as an Event on the plugin's object.

use serde_json::{Value, json};
use tholepin_cluster::{Cluster, Error, Mode};
use tholepin_model::object::{Kind, Object};
use tholepin_model::{built_in, text};

use super::status;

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
    let [was, ready] = [old, new].map(status::ready);
    let is_new = was["reason"] != ready["reason"] || was["message"] != ready["message"];
    let [reason, message] =
        ["reason", "message"].map(|name| ready[name].as_str().unwrap_or_default().to_owned());
    match reason.as_str() {
        "Canary" if before.stage != after.stage => events.push(("Normal", "CanaryStarted".into(), message)),
        "CanaryFailed" if before.stage != after.stage => events.push(("Warning", reason, message)),
        "Held" | status::NO_HOST if is_new => events.push(("Warning", reason, message)),
        _ => {}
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
