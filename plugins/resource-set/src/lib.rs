//! Applies, repairs and prunes the objects that a ResourceSet lists, and reports whether each is ready.
//!
//! It learns about objects only from its children and its failed writes. A `get` of a forbidden kind
//! would fail the whole call, and one object must not stop the others.

mod entries;
mod identity;
mod readiness;
mod report;

use serde::Deserialize;
use tholepin_sdk::Pattern;
use tholepin_sdk::prelude::*;

#[derive(Deserialize)]
struct Spec {
    resources: Vec<Value>,
}

resource!(ResourceSet, "examples.tholepin.dev/v1alpha1", spec: Spec);
plugin!(describe);

fn describe(_: &NoConfig) -> Result<Plugin> {
    let controller =
        Controller::new(ResourceSet::kind(), reconcile).owns(Pattern::ANY).failure_condition("Ready");
    Ok(Plugin::new().crd(include_str!("../crd.yaml")).controller(controller))
}

fn reconcile(set: ResourceSet, snapshot: &Snapshot, plan: &mut Plan) -> Result<()> {
    let entries = entries::read(&set.spec.resources, &set.reference());

    let mut sound: Vec<_> = entries.iter().filter(|entry| entry.fault.is_none()).collect();
    // Other objects can only be created once their namespace and their kind exist.
    sound
        .sort_by_key(|entry| !matches!(entry.identity.group_and_kind(), identity::NAMESPACE | identity::CRD));
    for entry in &sound {
        plan.child(entry.object).on_error(OnError::Continue);
    }
    // A malformed entry may mean any of the children.
    if sound.len() == entries.len() {
        plan.prune_matching(Pattern::ANY);
    }

    let was_ready = readiness::has_current_ready(set.status.as_ref(), set.metadata.generation);
    report::write(&entries, was_ready, snapshot, plan)
}

#[cfg(test)]
mod tests;
