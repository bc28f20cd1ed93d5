//! `apply`, `unapply`, `patch`, `delete` and `evict`: checks that the manifest allows the action, and
//! builds its write.

use std::sync::Arc;

use serde_json::{Value, json};

use super::action::{Action, IfAbsent, OnError, PatchOptions, UnapplyOptions};
use super::children::Need;
use super::place::current_for_write;
use super::write::{Operation, Write};
use super::{children, status, wanted};
use crate::failure::Failure;
use crate::inputs::State;
use crate::manifest::{Cache, Subresource, Verb};
use crate::object::{Kind, Object};
use crate::reads::{Place, Reads};
use crate::{names, ownership, singleton};

/// What these actions have in common.
struct Edit {
    verb: Verb,
    subresource: Option<Subresource>,
    if_unchanged: bool,
    on_error: OnError,
    creates: bool,
    grace_period_seconds: Option<u32>,
    operation: Operation,
}

impl Edit {
    fn new(place: &Place, action: Action) -> Result<Edit, Failure> {
        let edit = |verb, subresource, if_unchanged, on_error, operation| Edit {
            verb,
            subresource,
            if_unchanged,
            on_error,
            creates: false,
            grace_period_seconds: None,
            operation,
        };
        Ok(match action {
            Action::Apply { object, options: o } => {
                let body =
                    object.into_body(&place.key, o.subresource.is_some() || !place.resource.has_status);
                let apply = Operation::Apply(part_for(place, o.subresource, body)?);
                let creates = o.if_absent == IfAbsent::Create && o.subresource.is_none();
                Edit { creates, ..edit(Verb::Apply, o.subresource, o.if_unchanged, o.on_error, apply) }
            }
            Action::Unapply {
                options: UnapplyOptions { subresource: Some(Subresource::Binding), .. },
                ..
            }
            | Action::Patch {
                options: PatchOptions { subresource: Some(Subresource::Binding), .. }, ..
            } => {
                return Err(Failure::invalid_plan("a binding can only be applied: apply spec.nodeName"));
            }
            Action::Unapply { options: o, .. } if o.subresource != Some(Subresource::Scale) => {
                let nothing = Operation::Apply(wanted::bare(&place.access.kind, &place.key));
                edit(Verb::Apply, o.subresource, o.if_unchanged, o.on_error, nothing)
            }
            Action::Patch { patch, options: o, .. } => edit(
                Verb::Patch,
                o.subresource,
                o.if_unchanged,
                o.on_error,
                Operation::Patch(o.patch_type, patch),
            ),
            Action::Delete { options: o, .. } => Edit {
                grace_period_seconds: o.grace_period_seconds,
                ..edit(Verb::Delete, None, o.if_unchanged, o.on_error, Operation::Delete(o.propagation))
            },
            Action::Evict { options: o, .. } => Edit {
                grace_period_seconds: o.grace_period_seconds,
                ..edit(Verb::Evict, None, o.if_unchanged, o.on_error, Operation::Evict)
            },
            _ => {
                return Err(Failure::invalid_plan(
                    "a scale cannot be unapplied: apply the number that it should have",
                ));
            }
        })
    }

    /// The one kind that takes this edit, unless many do. Such an edit needs an RBAC rule of its own.
    fn only_for(&self) -> Option<Kind> {
        match self.verb {
            Verb::Evict => Some(Kind::new("v1", "Pod")),
            _ => self.subresource?.only_of(),
        }
    }

    /// Whether a delete would change anything for an object that is terminating.
    fn hastens(&self, object: &Object) -> bool {
        let granted = object.field("metadata.deletionGracePeriodSeconds").parse::<u32>().ok();
        self.grace_period_seconds.zip(granted).is_some_and(|(wanted, granted)| wanted < granted)
    }

    /// Whether `metadata` is all that it touches.
    fn within_metadata(&self) -> bool {
        let only_metadata = |body: &Value| {
            body.as_object().is_some_and(|body| {
                body.keys().all(|name| ["apiVersion", "kind", "metadata"].contains(&&**name))
            })
        };
        match &self.operation {
            Operation::Apply(body) | Operation::Patch(_, body) => {
                self.subresource.is_none() && only_metadata(body)
            }
            _ => true,
        }
    }
}

/// The part of `body` that a subresource takes.
fn part_for(place: &Place, subresource: Option<Subresource>, mut body: Value) -> Result<Value, Failure> {
    let (mut part, name, value) = match subresource {
        None => return Ok(body),
        Some(Subresource::Status | Subresource::Approval) => {
            (wanted::bare(&place.access.kind, &place.key), "status", body["status"].take())
        }
        Some(Subresource::Resize | Subresource::Ephemeralcontainers) => {
            (wanted::bare(&place.access.kind, &place.key), "spec", body["spec"].take())
        }
        Some(Subresource::Binding) => {
            let node = body["spec"]["nodeName"].as_str().filter(|name| !name.is_empty());
            let node =
                node.ok_or_else(|| Failure::invalid_plan("a binding needs a name in spec.nodeName"))?;
            (
                wanted::bare(&Kind::new("v1", "Binding"), &place.key),
                "target",
                json!({"kind": "Node", "name": node}),
            )
        }
        Some(Subresource::Scale) => {
            let replicas = body.pointer("/spec/replicas").filter(|replicas| replicas.is_u64());
            let replicas =
                replicas.ok_or_else(|| Failure::invalid_plan("a scale needs a number in spec.replicas"))?;
            (
                wanted::bare(&Kind::new("autoscaling/v1", "Scale"), &place.key),
                "spec",
                json!({"replicas": replicas}),
            )
        }
    };
    if !value.is_null() && value != json!({}) {
        part[name] = value;
    }
    Ok(part)
}

/// Why `writes` does not allow this edit, if it does not.
fn undeclared(place: &Place, edit: &Edit) -> Option<Failure> {
    let (kind, verb) = (place.access.kind.as_entry(), edit.verb.name());
    let fix = match edit.subresource {
        _ if !place.access.verbs.contains(&edit.verb) => {
            format!("add {kind} with the verb {verb} to \"writes\"")
        }
        Some(part) if !place.access.subresources.contains(&part) => {
            format!("add the subresource {} to {kind} under \"writes\"", Subresource::name(edit.subresource))
        }
        _ => return None,
    };
    Some(Failure::invalid_plan(format!("cannot {verb} {place}: {fix} in its manifest")))
}

fn manager(reads: &Reads, current: Option<&Arc<Object>>, edit: &Edit) -> String {
    let (config, parent) = (&reads.config, &reads.subject.object);
    // An apply drops what its manager applied before, so it cannot share one with `child` or `status`.
    let shares_nothing = current.is_some_and(|current| current.uid() == parent.uid())
        && edit.subresource.is_none()
        && !ownership::is_any_child(config, parent);
    if shares_nothing { config.manager.clone() } else { names::guest_manager(&config.plugin, parent.uid()) }
}

pub(super) async fn need(reads: &Reads, place: &Place<'_>, action: Action) -> Result<Need, Failure> {
    let (parent, gone) = (&reads.subject.object, reads.subject.state == State::Gone);
    let edit = Edit::new(place, action)?;
    if edit.subresource == Some(Subresource::Status) && !place.resource.has_status {
        return Err(Failure::invalid_plan(format!(
            "{place} has no status subresource: leave that option out"
        )));
    }
    let on_parent = place.access.reconciled && place.key == *parent.key();
    let only_for = edit.only_for();
    if let Some(kind) = only_for.as_ref().filter(|kind| **kind != place.access.kind) {
        return Err(Failure::invalid_plan(format!(
            "cannot do that to {place}: it is only for {}",
            kind.as_entry()
        )));
    }
    if on_parent && singleton::is(parent) {
        return Err(Failure::invalid_plan("the controller has no \"for\", so it has no object to write to"));
    }
    let refusal = undeclared(place, &edit).filter(|_| !on_parent || only_for.is_some());
    match refusal {
        Some(refusal) if !place.access.owned || only_for.is_some() => return Err(refusal),
        _ if gone && (on_parent || refusal.is_some()) => return Ok(Need::Wait),
        _ => {}
    }

    let current = match on_parent && (place.access.cache == Cache::Full || edit.within_metadata()) {
        true => Some(parent.clone()),
        false => current_for_write(reads, place, !edit.within_metadata()).await?,
    };
    if on_parent && current.as_ref().is_none_or(|current| current.uid() != parent.uid()) {
        return Ok(Need::Wait);
    }
    let manager = manager(reads, current.as_ref(), &edit);
    let Some(current) = current else {
        return Ok(match edit.operation {
            Operation::Apply(body) if edit.creates && refusal.is_none() => {
                let create = Write::at(
                    &place.resource,
                    &place.key,
                    &manager,
                    Operation::Create { body, generated: false },
                );
                Need::Change(Write { on_error: edit.on_error, ..create })
            }
            _ => Need::Nothing,
        });
    };
    let is_child = ownership::is_child(&reads.config, parent, &current);
    if refusal.is_some() && !is_child {
        return Ok(Need::Taken(children::taken(reads, place, &current)));
    }
    let hastens = edit.hastens(&current);
    let write = Write {
        subresource: edit.subresource,
        grace_period_seconds: edit.grace_period_seconds,
        pinned: edit.if_unchanged || is_child,
        on_error: edit.on_error,
        ..Write::to(&place.resource, &current, &manager, edit.operation)
    };
    let needed = if write.deletes() { !current.is_deleting() || hastens } else { write.is_needed(reads)? };
    Ok(if needed { Need::Change(status::sparing_empty(write)?) } else { Need::Nothing })
}
