//! Keeps a child's marks (its owner reference, or its tracking label and annotation) up to date, whatever
//! the child's strategy.
//!
//! A restore gives the parent a new uid, which the tracking label does not have. A new API version
//! of the parent leaves the old one in the owner reference, where the garbage collector cannot
//! resolve it once it is retired.

use std::sync::Arc;

use serde_json::{Value, json};

use super::action::PatchType;
use super::write::{Operation, Write};
use crate::failure::Failure;
use crate::finalizers::FinalizerChange;
use crate::manifest::Cache;
use crate::object::{Key, Kind, Object, Query, Resource};
use crate::reads::Reads;
use crate::{finalizers, names, ownership, parent_annotation};

/// The value of [`names::PARENT_ANNOTATION`] for the reconciled object's child at `key`.
pub(super) fn parent_annotation(reads: &Reads, kind: &Kind, key: &Key) -> String {
    parent_annotation::value(&reads.config, &reads.subject.object, kind, key)
}

/// Whether `object` is a child from a backup of release 0.1, which has no annotation. It takes three signs:
/// the plugin set its label, the label names no object, and the parent had such children.
async fn is_restored_without_annotation(reads: &Reads, object: &Object) -> Result<bool, Failure> {
    let config = &reads.config;
    let Some(uid) = object.label(names::OWNER_LABEL).filter(|_| {
        object.annotation(names::PARENT_ANNOTATION).is_none()
            && ownership::owns_tracking_label(config, object)
            && finalizers::tracks_children(config, &reads.subject.object)
    }) else {
        return Ok(false);
    };
    let parents = reads.inputs.list(config.kind(), &Query::default()).await?;
    Ok(config.accesses[0].selector.is_empty() && parents.iter().all(|parent| parent.uid() != uid))
}

fn patch(reads: &Reads, resource: &Arc<Resource>, child: &Arc<Object>, metadata: Value) -> Write {
    let operation = Operation::Patch(PatchType::Merge, json!({"metadata": metadata}));
    Write::to(resource, child, &reads.config.manager, operation)
}

fn tracking_marks(reads: &Reads, child: &Object) -> Value {
    json!({
        "labels": {names::OWNER_LABEL: reads.subject.object.uid()},
        "annotations": {names::PARENT_ANNOTATION: parent_annotation(reads, &child.kind(), child.key())},
    })
}

/// The write that makes `object`, which the plan names, a child again, if it is one from a backup.
pub(super) async fn reclaim(
    reads: &Reads,
    resource: &Arc<Resource>,
    object: &Arc<Object>,
) -> Result<Option<Write>, Failure> {
    let parent = &reads.subject.object;
    let is_ours = !ownership::reference_reaches(parent, object.key())
        && object.label(names::OWNER_LABEL) != Some(parent.uid())
        && (parent_annotation::fits(&reads.config, parent, object)
            || is_restored_without_annotation(reads, object).await?);
    Ok(is_ours.then(|| patch(reads, resource, object, tracking_marks(reads, object))))
}

/// The write that brings the marks of `child` up to date, if they are not.
pub(super) fn refresh(reads: &Reads, resource: &Arc<Resource>, child: &Arc<Object>) -> Option<Write> {
    let (parent, version) = (&reads.subject.object, &reads.config.kind().api_version);
    if !ownership::reference_reaches(parent, child.key()) {
        let wanted = parent_annotation(reads, &resource.kind, child.key());
        let is_stale = child.annotation(names::PARENT_ANNOTATION) != Some(wanted);
        return is_stale.then(|| patch(reads, resource, child, tracking_marks(reads, child)));
    }
    child.controller().filter(|owner| owner.api_version != *version)?;
    let mut owners: Vec<Value> = serde_json::from_str(child.json_at("metadata.ownerReferences")?).ok()?;
    owners.iter_mut().find(|owner| owner["uid"] == parent.uid())?["apiVersion"] = version.as_str().into();
    Some(patch(reads, resource, child, json!({"ownerReferences": owners})))
}

/// The writes that mend the marks of all cached children, whether or not the next plan will name them.
/// They come before the plugin's call, which then finds its children as usual.
pub async fn mark_writes(reads: &Reads) -> Result<Vec<Write>, Failure> {
    let (parent, mut writes) = (&reads.subject.object, Vec::new());
    for access in reads.child_kinds().await?.iter().filter(|access| access.cache != Cache::None) {
        let Some(resource) = reads.inputs.resource(&access.kind)? else { continue };
        for child in reads.children(access).await?.iter().filter(|child| !child.is_deleting()) {
            writes.extend(refresh(reads, &resource, child));
        }
        for hash in parent_annotation::parent_hashes(&reads.config, parent)
            .filter(|_| finalizers::tracks_children(&reads.config, parent))
            .collect::<Vec<_>>()
        {
            for object in reads.list(access, Query { owner: Some(hash), ..Query::default() }).await?.iter() {
                writes.extend(reclaim(reads, &resource, object).await?);
            }
        }
    }
    Ok(writes)
}

/// The writes that must precede the removal of the finalizer for label-tracked children, and that removal.
/// None while a live object has such children.
///
/// The garbage collector does not know these children, so the host deletes them with their parent.
/// If the parent's deletion `orphans` its dependents, they only lose their label.
pub async fn cleanup_writes(
    reads: &Reads,
    orphans: bool,
) -> Result<Option<(Vec<Write>, FinalizerChange)>, Failure> {
    let (config, parent, mut writes) = (&reads.config, &reads.subject.object, Vec::new());
    for access in &reads.child_kinds().await? {
        let Some(resource) = reads.inputs.resource(&access.kind)? else { continue };
        for child in reads.children(access).await? {
            if !child.is_deleting() && !ownership::reference_reaches(parent, child.key()) {
                let operation = match orphans || parent.has_finalizer("orphan") {
                    true => Operation::Patch(PatchType::Merge, ownership::unmarking(parent, &child)),
                    false => Operation::Delete(super::action::Propagation::Background),
                };
                writes.push(Write::to(&resource, &child, &config.manager, operation));
            }
        }
    }
    let untrack = finalizers::untrack_children(config);
    Ok((parent.is_deleting() || writes.is_empty()).then_some((writes, untrack)))
}
