//! Deletes objects of any kind when the time in their annotations is up.

mod time;

use std::time::{Duration, UNIX_EPOCH};

use serde::Deserialize;
use tholepin_sdk::prelude::*;
use tholepin_sdk::{Metric, Pattern};

const DELETED: &str = "janitor_deleted_total";

/// How much of a value goes into an event, so that the fix after it is not cut off.
const QUOTED_CHARACTERS: usize = 64;

/// Every object in the cluster is read as this, so it skips all that the janitor does not need.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    api_version: String,
    kind: String,
    metadata: CandidateMetadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CandidateMetadata {
    name: String,
    creation_timestamp: Option<String>,
    annotations: Option<Annotations>,
}

#[derive(Default, Deserialize)]
struct Annotations {
    #[serde(rename = "janitor/ttl")]
    ttl: Option<String>,
    #[serde(rename = "janitor/expires")]
    expires: Option<String>,
}

plugin!(describe);

fn describe(_: &NoConfig) -> Result<Plugin> {
    let controller = Controller::matching(Pattern::ANY, reconcile)
        .cache(Cache::Metadata)
        .triggers([Trigger::Annotations])
        .writes(Access::matching(Pattern::ANY).verbs([Verb::Delete]).cache(Cache::Metadata));
    let deleted = Metric::counter(DELETED, "Objects deleted because their time was up.").labels(["kind"]);
    Ok(Plugin::new().metric(deleted).controller(controller))
}

fn reconcile(object: Candidate, snapshot: &Snapshot, plan: &mut Plan) -> Result<()> {
    let Candidate { api_version, kind, metadata } = object;
    let Annotations { ttl, expires } = metadata.annotations.unwrap_or_default();
    let created = metadata.creation_timestamp.as_deref();
    let ends = [
        ttl.map(|ttl| time::end_of_ttl(&ttl, created).map_err(|fix| complaint("janitor/ttl", &ttl, fix))),
        expires.map(|at| time::moment(&at).map(Some).map_err(|fix| complaint("janitor/expires", &at, fix))),
    ];

    let (mut earliest, mut readable) = (None, true);
    for end in ends.into_iter().flatten() {
        match end {
            Ok(end) => earliest = earliest.into_iter().chain(end).min(),
            Err(message) => {
                plan.warning("InvalidAnnotation", message);
                readable = false;
            }
        }
    }
    // A deletion cannot be undone, so it waits until the owner's whole wish is clear.
    let Some(end) = earliest.filter(|_| readable) else { return Ok(()) };

    let now = i64::try_from(snapshot.now().duration_since(UNIX_EPOCH)?.as_millis())?;
    if end > now {
        plan.requeue_after(Duration::from_millis(end.abs_diff(now)));
    } else {
        // Someone may have extended the time since the cache saw the object.
        plan.delete(Kind::new(api_version, kind.clone()).named(metadata.name)).if_unchanged();
        plan.count(DELETED, 1).label("kind", kind);
    }
    Ok(())
}

fn complaint(annotation: &str, value: &str, fix: &str) -> String {
    let quote: String = value.chars().take(QUOTED_CHARACTERS).collect();
    let more = if quote.len() < value.len() { "…" } else { "" };
    format!("cannot use the annotation {annotation}: {quote:?}{more}, so the object is not deleted: {fix}")
}
