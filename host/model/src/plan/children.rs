//! Computes the write that brings one child to its desired state.

use std::sync::Arc;

use serde_json::{Value, json};

use super::action::{ChildOptions, PatchType, Strategy, parse};
use super::marks;
use super::place::{current_for_write, locate};
use super::wanted;
use super::wanted::Wanted;
use super::write::{Operation, Write, tree};
use crate::failure::{Failure, RESOURCE_EXISTS};
use crate::inputs::State;
use crate::manifest::Cache;
use crate::object::Object;
use crate::reads::{Place, Reads};
use crate::{fields, names, ownership};

/// What a child needs to reach its desired state.
pub(super) enum Need {
    /// Nothing: it is in its desired state.
    Nothing,
    /// Nothing can be done yet: the child is terminating, or its parent is being deleted.
    Wait,
    /// A write that changes what the child is.
    Change(Write),
    /// A write that only marks the child as owned.
    Mark(Write),
    /// It has been edited, and its strategy does not repair that.
    Edited,
    /// Its name belongs to another object.
    Taken(Taken),
}

/// A child's name belongs to another object.
pub(super) struct Taken {
    pub failure: Failure,
    /// The plugin that has made the other object for the same parent, if one has.
    pub by_plugin: Option<String>,
}

/// The failure for an object that is in a child's place.
pub(super) fn taken(reads: &Reads, place: &Place, other: &Object) -> Taken {
    let parent = &reads.subject.object;
    let owner = other.controller().filter(|owner| owner.uid != parent.uid());
    let by_plugin = ownership::other_plugin(parent, other);
    let (owner, fix) = match (owner, &by_plugin) {
        (_, Some(plugin)) => (
            format!("is a child of the plugin {plugin}"),
            "choose another name, or name that plugin's field manager in spec.takeOver if this one replaces it",
        ),
        (Some(owner), _) => (format!("belongs to {} {}", owner.kind, owner.name), "choose another name"),
        (None, _) => (
            format!("is not managed by {} {}", parent.kind(), parent.key().name),
            "give the child the option `adopt` to take it over, or else choose another name or delete it",
        ),
    };
    // If the cache has the other object, its deletion triggers a reconcile. Otherwise only a retry notices.
    let watched = place.access.cache != Cache::None && place.access.selector.matches(other);
    let message = format!("{place} already exists and {owner}: {fix}");
    Taken {
        failure: Failure { permanent: watched, ..Failure::transient(RESOURCE_EXISTS, message) },
        by_plugin,
    }
}

/// The hash of a recreate child. The name is no part of it, since `create` chooses that.
fn hash(body: &Value) -> String {
    let mut nameless = body.clone();
    json_patch::merge(&mut nameless, &json!({"metadata": {"name": null, "namespace": null}}));
    hex::encode(&fields::digest(&nameless)[..16])
}

/// The body of a child, with the marks that make it one, and its hash if it has one.
pub(super) fn body(
    reads: &Reads,
    place: &Place,
    wanted: Wanted,
    strategy: Strategy,
) -> Result<(Value, Option<String>), Failure> {
    let mut body = wanted.into_body(&place.key, false);
    let selector = &place.access.selector;
    if !selector.matches_with(|key| body["metadata"]["labels"][key].as_str()) {
        return Err(Failure::invalid_plan(format!(
            "{place} must have labels that match its selector, {selector}"
        )));
    }
    if place.access.reconciled && place.key == *reads.subject.object.key() {
        return Err(Failure::invalid_plan(format!("{place} cannot be its own child: use apply")));
    }
    let hash = (strategy == Strategy::Recreate).then(|| hash(&body));
    if let Some(hash) = &hash {
        body["metadata"]["annotations"][names::HASH_ANNOTATION] = hash.as_str().into();
    }
    ownership::mark(&mut body, &reads.subject.object, &place.key);
    if !ownership::reference_reaches(&reads.subject.object, &place.key) {
        let annotation = marks::parent_annotation(reads, &place.access.kind, &place.key);
        body["metadata"]["annotations"][names::PARENT_ANNOTATION] = annotation.into();
    }
    Ok((body, hash))
}

/// Makes `current` a child and changes nothing else, not even what we applied to it in the past.
fn adoption(reads: &Reads, place: &Place, current: &Arc<Object>) -> Result<Write, Failure> {
    let manager = &reads.config.manager;
    let mut body =
        fields::extract(&tree(current)?, &ownership::applied_fields(&reads.config, current, manager, None));
    json_patch::merge(&mut body, &wanted::bare(&place.access.kind, &place.key));
    ownership::mark(&mut body, &reads.subject.object, &place.key);
    Ok(Write::to(&place.resource, current, manager, Operation::Apply(body)))
}

/// Takes the parent annotation out of `body` unless our apply has it already. A child that got it by a
/// patch, or has yet to, would otherwise count as outdated.
fn leave_annotation_to_its_owner(body: &mut Value, current: &Object, manager: &str) {
    let is_applied =
        || current.managers().applied(manager, "").is_some_and(|set| set.contains(names::PARENT_ANNOTATION));
    if let Some(Value::Object(metadata)) = body.get_mut("metadata")
        && let Some(Value::Object(annotations)) = metadata.get_mut("annotations")
        && annotations.contains_key(names::PARENT_ANNOTATION)
        && !is_applied()
    {
        annotations.remove(names::PARENT_ANNOTATION);
        if annotations.is_empty() {
            metadata.remove("annotations");
        }
    }
}

/// Whether a `byMetadata` child differs from `body`. The fields of a predecessor are not known until the
/// take-over, whose write brings another reconcile, so only the labels and annotations count until then.
fn differs_by_metadata(reads: &Reads, body: &Value, current: &Object) -> bool {
    if !ownership::awaits_take_over(&reads.config, current, None) {
        return !fields::is_applied_by_metadata(body, current, &reads.config.manager);
    }
    let wanted = |map: &str| body["metadata"][map].as_object().into_iter().flatten();
    wanted("labels").any(|(key, value)| current.label(key) != value.as_str())
        || wanted("annotations").any(|(key, value)| current.annotation(key).as_deref() != value.as_str())
}

/// Whether the API server is known to store `child` otherwise than it is applied. Only the whole object
/// then shows whether an apply is needed.
fn may_be_rewritten(reads: &Reads, child: &Object) -> bool {
    !reads.subject.noop_fingerprints.is_empty() || child.annotation(names::ADMITTED_ANNOTATION).is_some()
}

/// Whether a `recreate` child that we created from `body` has since lost a part of that to another writer.
fn is_edited(mut body: Value, current: &Object, manager: &str) -> bool {
    leave_annotation_to_its_owner(&mut body, current, manager);
    // A later write of the plugin's or the host's own, as to the owner reference, takes fields from that apply too.
    current.managers().applied(manager, "").is_some_and(|set| set.contains(names::HASH_ANNOTATION))
        && current
            .managers()
            .iter()
            .filter(|entry| names::is_within(entry.name, manager) && entry.subresource.is_empty())
            .count()
            == 1
        && !fields::is_applied_by_metadata(&body, current, manager)
}

pub(super) async fn need(
    reads: &Reads,
    place: &Place<'_>,
    wanted: Wanted,
    options: ChildOptions,
) -> Result<Need, Failure> {
    let (config, parent) = (&reads.config, &reads.subject.object);
    let (mut body, hash) = body(reads, place, wanted, options.strategy)?;
    let may_grow = reads.subject.state == State::Live;
    let whole = match options.strategy {
        Strategy::InPlace => true,
        Strategy::ByMetadata => false,
        _ => options.adopt,
    };
    let Some(current) = current_for_write(reads, place, whole).await? else {
        let create = Write::at(
            &place.resource,
            &place.key,
            &config.manager,
            Operation::Create { body, generated: false },
        );
        return Ok(if may_grow { Need::Change(create) } else { Need::Wait });
    };
    let write = |operation| Write::to(&place.resource, &current, &config.manager, operation);

    if !ownership::is_child(config, parent, &current) {
        if let Some(reclaim) = marks::reclaim(reads, &place.resource, &current).await? {
            return Ok(if may_grow { Need::Mark(reclaim) } else { Need::Wait });
        }
        let ownerless = current.owner_uids().next().is_none();
        return Ok(match options.strategy {
            _ if !may_grow || (options.adopt && ownerless && current.is_deleting()) => Need::Wait,
            _ if !options.adopt || !ownerless => Need::Taken(taken(reads, place, &current)),
            Strategy::InPlace | Strategy::ByMetadata => Need::Change(write(Operation::Apply(body))),
            _ => Need::Mark(adoption(reads, place, &current)?),
        });
    }
    if current.is_deleting() {
        return Ok(Need::Wait);
    }
    let refreshed = || marks::refresh(reads, &place.resource, &current).map_or(Need::Nothing, Need::Mark);
    Ok(match (options.strategy, current.annotation(names::HASH_ANNOTATION)) {
        (Strategy::InPlace, _) => {
            leave_annotation_to_its_owner(&mut body, &current, &config.manager);
            let apply = write(Operation::Apply(body));
            let needed = ownership::awaits_take_over(config, &current, None) || apply.is_needed(reads)?;
            if needed { Need::Change(apply) } else { refreshed() }
        }
        (Strategy::ByMetadata, _) => {
            leave_annotation_to_its_owner(&mut body, &current, &config.manager);
            if !differs_by_metadata(reads, &body, &current) {
                return Ok(refreshed());
            }
            let mut apply = write(Operation::Apply(body));
            if may_be_rewritten(reads, &current) {
                let whole = current_for_write(reads, place, true).await?;
                // A newer version has not been judged to be a child. The write's guard will notice it.
                if let Some(whole) = whole.filter(|it| it.resource_version() == current.resource_version()) {
                    apply.current = Some(whole);
                    if !apply.is_needed(reads)? {
                        return Ok(refreshed());
                    }
                }
            }
            Need::Change(apply)
        }
        (Strategy::Recreate, None) => {
            let stamp = json!({"metadata": {"annotations": {names::HASH_ANNOTATION: hash}}});
            Need::Mark(write(Operation::Patch(PatchType::Merge, stamp)))
        }
        (Strategy::Recreate, old) if old != hash && may_grow => {
            Need::Change(write(Operation::Recreate(body)))
        }
        (Strategy::Recreate, _) if may_grow => match refreshed() {
            Need::Nothing if is_edited(body, &current, &config.manager) => Need::Edited,
            need => need,
        },
        _ => refreshed(),
    })
}

/// Whether the child that `wanted` names exists and would be changed or recreated.
pub(crate) async fn is_outdated(reads: &Reads, wanted: &str, options: ChildOptions) -> Result<bool, Failure> {
    let wanted = parse(wanted).and_then(Wanted::new).map_err(Failure::invalid_read)?;
    let Some(place) = locate(reads, &wanted.reference(), true)? else { return Ok(false) };
    Ok(matches!(need(reads, &place, wanted, options).await?, Need::Change(write) if write.current.is_some()))
}
