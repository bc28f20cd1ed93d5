//! What it takes to make one child as it is wanted.

use std::sync::Arc;

use serde_json::{Value, json};

use super::action::{ChildOptions, PatchType, Strategy, parse};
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

/// What a wanted child needs.
pub(super) enum Need {
    /// Nothing: it is as wanted.
    Nothing,
    /// Nothing can be done now: it is terminating, or its parent is on the way out.
    Wait,
    /// A write that changes what the child is.
    Change(Write),
    /// A write that only marks it.
    Mark(Write),
    /// Its name belongs to another object.
    Taken(Failure),
}

/// The failure for an object that is in a child's place.
pub(super) fn taken(reads: &Reads, place: &Place, other: &Object) -> Failure {
    let parent = &reads.subject.object;
    let owner = other.controller().filter(|owner| owner.uid != parent.uid());
    let (owner, fix) = match owner {
        Some(owner) => (format!("belongs to {} {}", owner.kind, owner.name), "choose another name"),
        None => (
            format!("is not managed by {} {}", parent.kind(), parent.key().name),
            "delete it or choose another name",
        ),
    };
    // Where the cache shows the object, its going brings a reconcile. Elsewhere only retries find out.
    let watched = place.access.cache != Cache::None && place.access.selector.matches(other);
    Failure {
        permanent: watched,
        ..Failure::transient(RESOURCE_EXISTS, format!("{place} already exists and {owner}: {fix}"))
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
    Ok((body, hash))
}

/// Makes `current` a child and changes nothing else, not even what we applied to it in the past.
fn adoption(reads: &Reads, place: &Place, current: &Arc<Object>) -> Result<Write, Failure> {
    let manager = &reads.config.manager;
    let mut body = fields::extract(&tree(current)?, &fields::owned(current, manager, ""));
    json_patch::merge(&mut body, &wanted::bare(&place.access.kind, &place.key));
    ownership::mark(&mut body, &reads.subject.object, &place.key);
    Ok(Write::to(&place.resource, current, manager, Operation::Apply(body)))
}

pub(super) async fn need(
    reads: &Reads,
    place: &Place<'_>,
    wanted: Wanted,
    options: ChildOptions,
) -> Result<Need, Failure> {
    let (config, parent) = (&reads.config, &reads.subject.object);
    let (body, hash) = body(reads, place, wanted, options.strategy)?;
    let may_grow = reads.subject.state == State::Live;
    let whole = options.strategy == Strategy::InPlace || options.adopt;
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
        let ownerless = current.owner_uids().next().is_none();
        return Ok(match options.strategy {
            _ if !may_grow || (options.adopt && ownerless && current.is_deleting()) => Need::Wait,
            _ if !options.adopt || !ownerless => Need::Taken(taken(reads, place, &current)),
            Strategy::InPlace => Need::Change(write(Operation::Apply(body))),
            _ => Need::Mark(adoption(reads, place, &current)?),
        });
    }
    if current.is_deleting() {
        return Ok(Need::Wait);
    }
    Ok(match (options.strategy, current.annotation(names::HASH_ANNOTATION)) {
        (Strategy::InPlace, _) => {
            let apply = write(Operation::Apply(body));
            let needed = ownership::awaits_take_over(config, &current, None) || apply.is_needed(reads)?;
            if needed { Need::Change(apply) } else { Need::Nothing }
        }
        (Strategy::Recreate, None) => {
            let stamp = json!({"metadata": {"annotations": {names::HASH_ANNOTATION: hash}}});
            Need::Mark(write(Operation::Patch(PatchType::Merge, stamp)))
        }
        (Strategy::Recreate, old) if old != hash && may_grow => {
            Need::Change(write(Operation::Recreate(body)))
        }
        _ => Need::Nothing,
    })
}

/// Whether the child that `wanted` names exists and would be changed or recreated.
pub(crate) async fn is_outdated(reads: &Reads, wanted: &str, options: ChildOptions) -> Result<bool, Failure> {
    let wanted = parse(wanted).and_then(Wanted::new).map_err(Failure::invalid_read)?;
    let Some(place) = locate(reads, &wanted.reference(), true)? else { return Ok(false) };
    Ok(matches!(need(reads, &place, wanted, options).await?, Need::Change(write) if write.current.is_some()))
}
