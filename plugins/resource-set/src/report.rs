//! Writes a ResourceSet's status: how each entry is doing, and the condition `Ready`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use tholepin_sdk::prelude::*;
use tholepin_sdk::{FailedWrite, Pattern};

use crate::entries::Entry;
use crate::identity::Identity;
use crate::readiness;

/// The status must fit into the ResourceSet, even if every object has a long message.
const MESSAGE_CHARACTERS: usize = 512;

/// The condition's reason is the last of these that an entry has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Standing {
    Ready,
    Progressing,
    Refused,
    Malformed,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<&'a str>,
    name: &'a str,
    ready: bool,
    message: String,
    #[serde(skip)]
    standing: Standing,
}

pub fn write(entries: &[Entry], was_ready: bool, snapshot: &Snapshot, plan: &mut Plan) -> Result<()> {
    let children = snapshot.children_matching::<Value>(Pattern::ANY)?;
    let children: BTreeMap<_, _> = children.iter().map(|child| (Identity::of(child), child)).collect();
    let failed = snapshot.failed_writes();
    let failed = failed.iter().filter(|write| write.action == "child");
    let failed: BTreeMap<_, _> =
        failed.map(|write| (Identity::named_by(&write.reference()), write)).collect();

    let mut rows = Vec::with_capacity(entries.len());
    let mut updates = false;
    for entry in entries {
        let (child, refusal) = (find(&children, &entry.identity), find(&failed, &entry.identity));
        let (standing, message) = match (&entry.fault, refusal, child) {
            (Some(fault), _, _) => (Standing::Malformed, fault.clone()),
            (_, Some(FailedWrite { message, .. }), _) => (Standing::Refused, message.clone()),
            (_, _, None) => (Standing::Progressing, "it is being created".into()),
            // The child's status is about its old spec. A set that is ready skips this test, because a
            // restarted host calls a child outdated if the API server rewrites one of its values.
            _ if !was_ready && snapshot.outdated(entry.object) => {
                updates = true;
                (Standing::Progressing, "it is being updated".into())
            }
            (_, _, Some(child)) => match readiness::check(child) {
                Ok(()) => (Standing::Ready, "it is ready".into()),
                Err(cause) => (Standing::Progressing, cause),
            },
        };
        rows.push(Row::new(entry.object, child, standing, &message));
    }
    plan.status(json!({"resources": rows}));
    set_ready(&rows, plan);
    if updates {
        // An update that turns out to change nothing brings no reconcile.
        plan.requeue_after(Duration::from_secs(2));
    }
    Ok(())
}

fn find<'a, T>(objects: &BTreeMap<Identity, &'a T>, identity: &Identity) -> Option<&'a T> {
    objects.get(identity).or_else(|| objects.get(&identity.without_namespace())).copied()
}

impl<'a> Row<'a> {
    fn new(object: &'a Value, child: Option<&'a Value>, standing: Standing, message: &str) -> Self {
        let text = |value: &'a Value| value.as_str().unwrap_or_default();
        Self {
            api_version: text(&object["apiVersion"]),
            kind: text(&object["kind"]),
            // Only the child shows whether its kind is namespaced.
            namespace: child.unwrap_or(object)["metadata"]["namespace"].as_str(),
            name: text(&object["metadata"]["name"]),
            ready: standing == Standing::Ready,
            message: message.chars().take(MESSAGE_CHARACTERS).collect(),
            standing,
        }
    }
}

fn set_ready(rows: &[Row], plan: &mut Plan) {
    let count =
        format!("{} of {} objects are ready", rows.iter().filter(|row| row.ready).count(), rows.len());
    // Of equals, `max_by_key` gives the last, and the message should name the first.
    let worst = rows.iter().rev().filter(|row| !row.ready).max_by_key(|row| row.standing);
    let (reason, message) = match worst {
        None => ("Available", count),
        Some(Row { standing: Standing::Malformed, message, .. }) => {
            ("InvalidResource", format!("{count}, and nothing is pruned; {message}"))
        }
        Some(Row { standing, kind, name, message, .. }) => {
            let reason = if *standing == Standing::Refused { "WriteFailed" } else { "Progressing" };
            (reason, format!("{count}; {kind} {name}: {message}"))
        }
    };
    plan.condition("Ready", worst.is_none()).reason(reason).message(message);
}
