//! Calls the old and the new version about each object, and counts the effects that only the new one has.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::StreamExt;
use tholepin_model::failure::Failure;
use tholepin_model::manifest::{Access, Cache};
use tholepin_model::object::{Object, Query};
use tholepin_model::plan::LARGE_PLAN;
use tholepin_model::spec::{Rollout, Spec};
use tholepin_model::{child_kinds, names};
use tholepin_runtime::live::View;
use tholepin_runtime::plugin::PreparedPlugin;
use tholepin_runtime::plugin::crds::CrdUpdate;
use tholepin_runtime::shadow::{self, Moment, ShadowOutcome};

use super::crds;
use super::effects::{Effect, Effects};
use super::verdict::{Verdict, approval, listing};

/// A transient failure counts only if it happens this many times in a row.
const TRIES: usize = 3;
/// Past this many new failures the verdict is clear, and each more may cost a whole timeout.
const ENOUGH_FAILURES: usize = 20;
const NAMED_DELETES: usize = 200;

/// The effects of one call in shadow. None if the plugin would not be called.
async fn effects(
    plugin: &PreparedPlugin,
    view: &Arc<View>,
    object: &Arc<Object>,
    moment: &Arc<Moment>,
) -> Option<Effects> {
    let shadowed = shadow::call(&plugin.plugin, view, object, moment).await?;
    Some(match &shadowed.outcome {
        ShadowOutcome::Writes(writes) if writes.weight > LARGE_PLAN => {
            tokio::task::block_in_place(|| Effects::of(shadowed))
        }
        _ => Effects::of(shadowed),
    })
}

/// What `new` would do about `object` beyond `old`. None if it would not be called.
async fn compare(
    old: &PreparedPlugin,
    new: &PreparedPlugin,
    view: &Arc<View>,
    object: &Object,
) -> Result<Option<Effects>, Failure> {
    let old_view = old.views.of(view.config.kind());
    let old_view = old_view.as_ref();
    let mut tries = 1..TRIES;
    loop {
        let (Some(object), moment) = (view.parent(object.key())?, Moment::now()) else { return Ok(None) };
        let Some(mut effects) = effects(new, view, &object, &moment).await else { return Ok(None) };
        if effects.all.is_empty() && effects.failure.is_none() {
            return Ok(Some(effects));
        }
        // If the old version cannot be called, all that the new one would do counts.
        let old_call = old_view.and_then(|old_view| match old_view.config.kind() == view.config.kind() {
            true => Some((old_view, object)),
            false => Some((old_view, old_view.parent(object.key()).ok()??)),
        });
        let before = match old_call {
            Some((old_view, object)) => self::effects(old, old_view, &object, &moment).await,
            None => None,
        };
        let succeeded = before.as_ref().is_some_and(|before| before.failure.is_none() && !before.partial);
        effects.all.retain(|effect| before.as_ref().is_none_or(|before| !before.all.contains(effect)));
        effects.failure = effects.failure.filter(|_| succeeded);
        if effects.failure.as_ref().is_none_or(|failure| failure.permanent) || tries.next().is_none() {
            return Ok(Some(effects));
        }
    }
}

/// The finalizers that objects carry and that `new` would no longer serve.
fn dropped_finalizers(old: &PreparedPlugin, new: &PreparedPlugin) -> Vec<String> {
    let (plugin, mut reasons) = (&new.plugin.name, Vec::new());
    for view in old.views.all().iter().filter(|view| view.left_out().is_none()) {
        let next_view = new.views.of(view.config.kind());
        let successor = next_view.as_ref().map(|view| &view.config.controller);
        let finalizers = [
            (
                names::finalizer(plugin),
                view.config.controller.finalizer && !successor.is_some_and(|next| next.finalizer),
            ),
            (names::children_finalizer(plugin), successor.is_none_or(|next| next.owns.is_empty())),
        ];
        for (finalizer, _) in finalizers.iter().filter(|(_, dropped)| *dropped) {
            let kind = view.config.kind();
            // The version that the old plugin watches may be retired, and the new one's is known to be served.
            match next_view.as_ref().unwrap_or(view).parents() {
                Ok(parents) => match parents.iter().filter(|parent| parent.has_finalizer(finalizer)).count() {
                    0 => {}
                    carriers => reasons.push(format!(
                        "drops the finalizer {finalizer}, which {carriers} objects of kind {kind} still carry"
                    )),
                },
                Err(failure) => reasons.push(format!(
                    "drops the finalizer {finalizer}, which objects may still carry ({failure})"
                )),
            }
        }
    }
    reasons
}

/// An estimate of the deletes in an unknown plan for `object`: one for each child, and one more if the
/// plugin can delete anything else.
fn at_stake(view: &View, object: &Object) -> Result<usize, Failure> {
    // A controller that owns something behind an endpoint has a finalizer, to delete it.
    let owns_external = view.config.controller.finalizer && !view.config.endpoints.is_empty();
    let (config, deletes) = (&view.config, |it: &Access| it.verbs.iter().any(|verb| verb.deletes()));
    let mut count = usize::from(
        owns_external || config.accesses.iter().chain(config.patterns.iter().map(|(_, it)| it)).any(deletes),
    );
    // A kind that only a pattern declares may not be watched, but a listed one has at least one child.
    count += child_kinds::listed(config, object).len();
    for source in view.sources.iter().filter(|source| source.access.owned) {
        count += match source.access.cache {
            Cache::None => 1,
            _ => source.list(&Query { owner: Some(object.uid().to_owned()), ..Query::default() })?.len(),
        };
    }
    Ok(count)
}

/// Whether `new` grants no namespaces or kinds beyond those of `old`. Revoking one is expected to cause
/// failures, and must not wait for approval.
fn only_narrows(old: &Spec, new: &Spec) -> bool {
    fn is_within<T: PartialEq>(new: &Option<Vec<T>>, old: &Option<Vec<T>>) -> bool {
        old.as_ref()
            .is_none_or(|wide| new.as_ref().is_some_and(|narrow| narrow.iter().all(|it| wide.contains(it))))
    }
    old.take_over == new.take_over
        && is_within(&new.namespaces, &old.namespaces)
        && is_within(&new.kinds, &old.kinds)
}

/// Judges `new`, which would make `updates` to CRDs, against `old`. It fails if a cache cannot be read.
pub async fn judge(
    old: &PreparedPlugin,
    new: &PreparedPlugin,
    updates: &[CrdUpdate],
) -> Result<Verdict, Failure> {
    let spec = &new.plugin.spec;
    let mut verdict = Verdict { approve: approval(&new.plugin.digest, spec), ..Verdict::default() };
    let (mut deletes, mut changes, mut failures) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let (mut unknown, mut possible_deletes, mut needs_request) = (BTreeSet::new(), 0, false);
    let same_code = old.plugin.digest == new.plugin.digest && old.plugin.spec.config == spec.config;
    let counts_failures = !same_code || old.plugin.spec.endpoints != spec.endpoints;

    let mut unreadable = BTreeSet::new();
    for view in &new.views.all() {
        if let Some(wait) = view.left_out() {
            // It does nothing to a kind that it may not watch. Any other may become readable at any moment.
            unreadable.extend((!wait.is_forbidden() && !wait.is_missing()).then(|| wait.kind().with_group()));
            continue;
        }
        let calls: Vec<_> = view
            .parents()?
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
            let Ok((effects, object)) = result else {
                verdict
                    .reasons
                    .push("could not be judged, because the host failed: its log has the panic".into());
                return Ok(verdict);
            };
            let Some(effects) = effects? else { continue };
            if effects.partial || (effects.is_provisional && effects.failure.is_none()) {
                verdict.not_judged += 1;
                let could_delete = at_stake(view, &object)?;
                unknown
                    .extend((could_delete > 0).then(|| format!("{} {}", view.config.kind(), object.key())));
                (possible_deletes, needs_request) =
                    (possible_deletes + could_delete, needs_request || effects.partial);
            } else {
                verdict.judged += 1;
            }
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
    verdict.deleted = deletes.iter().take(NAMED_DELETES).cloned().collect();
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
    let mut is_unknown = verdict.reasons.is_empty() && !unreadable.is_empty();
    if !unreadable.is_empty() {
        verdict.reasons.push(format!(
            "cannot be judged on kinds that cannot be read ({}): mend them, or leave them out of spec.kinds",
            listing(&unreadable)
        ));
    }
    for update in updates {
        match crds::harm(&new.plugin.cluster, update).await {
            Ok(reasons) => verdict.reasons.extend(reasons),
            Err(error) => {
                is_unknown = verdict.reasons.is_empty() && error.is_transient();
                verdict.reasons.push(format!(
                    "changes the CRD {}, whose objects cannot be listed ({error})",
                    update.new.name()
                ));
            }
        }
    }
    verdict.transient = is_unknown && verdict.reasons.len() == 1;
    let may_exceed = (deletes.len() + possible_deletes) as u64 > max_deletes && !unknown.is_empty();
    if may_exceed && verdict.reasons.is_empty() && (counts_failures || !only_narrows(&old.plugin.spec, spec))
    {
        let cause = match needs_request {
            true => {
                "their calls need a request that is not sent in shadow (list it under the endpoint's `safe` if it changes nothing)"
            }
            false => "their calls fail, or an endpoint is down",
        };
        verdict.reasons.push(format!(
            "cannot be judged on {} objects ({}), because {cause}; it could make {possible_deletes} deletes there, and rollout.maxDeletes is {max_deletes}",
            unknown.len(),
            listing(&unknown)
        ));
        (verdict.transient, verdict.incomplete) = (!needs_request, true);
    }
    Ok(verdict)
}
