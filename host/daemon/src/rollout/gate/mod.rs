//! The gate. Before a new version takes over, it and the running one are called in shadow about
//! every cached object. The new one is held for what it would do beyond the running one.

mod effects;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use effects::{Effect, Effects};
use futures::StreamExt;
use serde::Serialize;
use serde_json::json;
use tholepin_model::object::Object;
use tholepin_model::spec::{Rollout, Spec};
use tholepin_model::{fields, names};
use tholepin_runtime::live::View;
use tholepin_runtime::plugin::PreparedPlugin;
use tholepin_runtime::shadow::{self, Moment};

use crate::last_good::Record;

/// A failure that may pass by itself counts only if it comes this often in a row.
const TRIES: usize = 3;
/// Past this many new failures the verdict is clear, and each more may cost a whole timeout.
const ENOUGH_FAILURES: usize = 20;
const EXAMPLES: usize = 3;

/// The `approve` value that lets exactly this module and spec through.
pub fn approval(digest: &str, spec: &Spec) -> String {
    let unapproved = Spec { rollout: Rollout { approve: None, ..spec.rollout.clone() }, ..spec.clone() };
    format!("sha256:{}", hex::encode(fields::digest(&json!([digest, unapproved]))))
}

/// Whether the step from `old` to `new` could change what the plugin does, and is not approved.
pub fn applies(old: &Record, new: &Record) -> bool {
    let (a, b) = (&old.spec, &new.spec);
    let same = old.digest == new.digest
        && a.config_json() == b.config_json()
        && (&a.namespaces, &a.take_over) == (&b.namespaces, &b.take_over)
        && a.endpoints
            .values()
            .map(|endpoint| &endpoint.url)
            .eq(b.endpoints.values().map(|endpoint| &endpoint.url));
    !same && b.rollout.approve.as_deref().map(str::trim) != Some(&approval(&new.digest, b))
}

/// What a new version would do beyond the running one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    /// Objects about which its whole plan is known.
    pub judged: usize,
    /// Objects for which it needed an HTTP request that was not sent.
    pub not_judged: usize,
    /// Objects, Secret keys and external resources that it would delete.
    pub deletes: usize,
    /// Objects that it would make or change.
    pub changes: usize,
    /// Objects on which it fails, and the running one does not.
    pub failures: usize,
    /// Why it is held. Empty if it is not.
    pub reasons: Vec<String>,
    /// What lets it through.
    pub approve: String,
}

impl Verdict {
    /// The verdict on a version that cannot be compared with the last good one.
    pub fn blind(new: &Record, why: &anyhow::Error) -> Verdict {
        let reason = format!("cannot be compared with the last good version ({why:#})");
        Verdict { reasons: vec![reason], approve: approval(&new.digest, &new.spec), ..Verdict::default() }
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
fn listing(items: &BTreeSet<String>) -> String {
    let shown: Vec<&str> = items.iter().take(EXAMPLES).map(String::as_str).collect();
    format!("{}{}", shown.join(", "), if items.len() > EXAMPLES { ", …" } else { "" })
}

/// What `new` would do about `object` beyond `old`. None if it would not be called.
async fn compare(
    old: &PreparedPlugin,
    new: &PreparedPlugin,
    view: &Arc<View>,
    object: &Object,
) -> Option<Effects> {
    let old_view = old.view_of(view.config.kind());
    let mut tries = 1..TRIES;
    loop {
        let (object, moment) = (view.parent(object.key()).ok()??, Moment::now());
        let mut effects = Effects::of(shadow::call(&new.plugin, view, &object, &moment).await?);
        if effects.all.is_empty() && effects.failure.is_none() {
            return Some(effects);
        }
        let before = match old_view {
            Some(old_view) => {
                let same_version = old_view.config.kind() == view.config.kind();
                let object =
                    if same_version { Some(object) } else { old_view.parent(object.key()).ok().flatten() };
                match object {
                    Some(object) => {
                        shadow::call(&old.plugin, old_view, &object, &moment).await.map(Effects::of)
                    }
                    None => None,
                }
            }
            None => None,
        };
        let succeeded = before.as_ref().is_some_and(|before| before.failure.is_none() && !before.partial);
        effects.all.retain(|effect| before.as_ref().is_none_or(|before| !before.all.contains(effect)));
        effects.failure = effects.failure.filter(|_| succeeded);
        if effects.failure.as_ref().is_none_or(|failure| failure.permanent) || tries.next().is_none() {
            return Some(effects);
        }
    }
}

/// The finalizers that objects carry and that `new` would no longer serve.
fn dropped_finalizers(old: &PreparedPlugin, new: &PreparedPlugin) -> Vec<String> {
    let (plugin, mut reasons) = (&new.plugin.name, Vec::new());
    for view in &old.views {
        let successor = new.view_of(view.config.kind()).map(|view| &view.config.controller);
        let finalizers = [
            (
                names::finalizer(plugin),
                view.config.controller.finalizer && !successor.is_some_and(|next| next.finalizer),
            ),
            (names::children_finalizer(plugin), successor.is_none_or(|next| next.owns.is_empty())),
        ];
        for (finalizer, _) in finalizers.iter().filter(|(_, dropped)| *dropped) {
            let carriers = view.parents().iter().filter(|parent| parent.has_finalizer(finalizer)).count();
            if carriers > 0 {
                let kind = view.config.kind();
                reasons.push(format!(
                    "drops the finalizer {finalizer}, which {carriers} objects of kind {kind} still carry"
                ));
            }
        }
    }
    reasons
}

/// Judges `new` against `old`.
pub async fn judge(old: &PreparedPlugin, new: &PreparedPlugin) -> Verdict {
    let spec = &new.plugin.spec;
    let mut verdict = Verdict { approve: approval(&new.plugin.digest, spec), ..Verdict::default() };
    let (mut deletes, mut changes, mut failures) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    // A narrower grant is meant to make things fail, and must not wait for anyone's approval.
    let same_code = old.plugin.digest == new.plugin.digest && old.plugin.spec.config == spec.config;
    let counts_failures = !same_code || old.plugin.spec.endpoints != spec.endpoints;

    for view in &new.views {
        let calls: Vec<_> = view
            .parents()
            .into_iter()
            .map(|object| {
                let (old, new, view) = (old.clone(), new.clone(), view.clone());
                async move { (compare(&old, &new, &view, &object).await, object) }
            })
            .collect();
        let spawned = futures::stream::iter(calls)
            .map(|call| tokio_util::task::AbortOnDropHandle::new(tokio::spawn(call)));
        let mut results = spawned.buffer_unordered((spec.limits.workers as usize).max(4)).boxed();
        while let Some(result) = results.next().await.filter(|_| failures.len() < ENOUGH_FAILURES) {
            let Ok((Some(effects), object)) = result else { continue };
            *if effects.partial { &mut verdict.not_judged } else { &mut verdict.judged } += 1;
            for effect in effects.all {
                match effect {
                    Effect::Delete(what) => deletes.insert(what),
                    Effect::Change(what, _) => changes.insert(what),
                };
            }
            // The message is the plugin's own, and may quote what it read. The reason cannot.
            let failure = effects.failure.filter(|_| counts_failures);
            failures.extend(
                failure.map(|failure| format!("{} {}: {}", view.config.kind(), object.key(), failure.reason)),
            );
        }
    }

    (verdict.deletes, verdict.changes, verdict.failures) = (deletes.len(), changes.len(), failures.len());
    let Rollout { max_deletes, max_changes, .. } = spec.rollout;
    if deletes.len() as u64 > max_deletes {
        verdict.reasons.push(format!(
            "would make {} deletes ({}), and rollout.maxDeletes is {max_deletes}",
            deletes.len(),
            listing(&deletes)
        ));
    }
    if let Some(most) = max_changes.filter(|most| changes.len() as u64 > *most) {
        verdict.reasons.push(format!(
            "would make {} changes ({}), and rollout.maxChanges is {most}",
            changes.len(),
            listing(&changes)
        ));
    }
    if !failures.is_empty() {
        let least = if failures.len() >= ENOUGH_FAILURES { "at least " } else { "" };
        verdict.reasons.push(format!(
            "fails on {least}{} objects on which the running one succeeds ({})",
            failures.len(),
            listing(&failures)
        ));
    }
    verdict.reasons.extend(dropped_finalizers(old, new));
    verdict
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
