//! One request that changes one object, with the preconditions that keep it from changing any other.

use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};

use super::action::{OnError, PatchType, Propagation};
use super::patch::json_patched;
use crate::failure::Failure;
use crate::fields;
use crate::inputs::ControllerConfig;
use crate::manifest::Subresource;
use crate::object::{Key, Object, Resource};
use crate::ownership::FieldTakeOver;

/// What a write does.
#[derive(Clone, Debug, PartialEq)]
pub enum Operation {
    /// Makes an object, unless one of that name exists.
    Create {
        /// The object.
        body: Value,
        /// Whether the host made up its name.
        generated: bool,
    },
    /// A forced server-side apply to an object that exists.
    Apply(Value),
    /// A patch.
    Patch(PatchType, Value),
    /// A delete.
    Delete(Propagation),
    /// An eviction.
    Evict,
    /// Deletes the object, if a dry run of this replacement passes. A later reconcile creates that.
    Recreate(Value),
    /// Makes the predecessors' fields ours.
    TakeOver(FieldTakeOver),
}

/// One change to one object.
#[derive(Clone, Debug, PartialEq)]
pub struct Write {
    /// The action that asks for it: its number, from 1, and its name.
    pub action: Option<(usize, &'static str)>,
    /// The object's kind.
    pub resource: Arc<Resource>,
    /// The object's namespace and name.
    pub key: Key,
    /// The object as the call saw it. None for a create.
    pub current: Option<Arc<Object>>,
    /// The field manager.
    pub manager: String,
    /// The part of the object that it goes to.
    pub subresource: Option<Subresource>,
    /// Whether the write carries a resourceVersion precondition, and so fails if the object has changed.
    pub pinned: bool,
    /// What its refusal does to the rest of the plan.
    pub on_error: OnError,
    /// The grace period of a delete or an eviction, in place of the object's own.
    pub grace_period_seconds: Option<u32>,
    /// What it does.
    pub operation: Operation,
}

pub(super) fn too_deep(object: &Object) -> Failure {
    Failure::limit(format!("{object:?} is nested deeper than the limit of 128 levels"))
}

pub(super) fn tree(object: &Object) -> Result<Value, Failure> {
    object.value().map_err(|_| too_deep(object))
}

/// A strategic patch of `pod`, less each list of containers that would change nothing. Those lists merge
/// by name, so one that names only some containers or fields does not replace the pod's.
fn without_settled_containers(patch: &Value, pod: &Value) -> Value {
    let mut patch = patch.clone();
    let Some(spec) = patch.get_mut("spec").and_then(Value::as_object_mut) else { return patch };
    for list in ["containers", "initContainers", "ephemeralContainers"] {
        let is_settled = |wanted: &Value| {
            let mut containers = pod["spec"][list].as_array().into_iter().flatten();
            containers.find(|live| live["name"] == wanted["name"]).is_some_and(|live| {
                let mut patched = live.clone();
                json_patch::merge(&mut patched, wanted);
                fields::same(&patched, live)
            })
        };
        if spec.get(list).and_then(Value::as_array).is_some_and(|wanted| wanted.iter().all(is_settled)) {
            spec.remove(list);
        }
    }
    patch
}

impl Write {
    /// A write to the object itself, which must still be as `current`.
    pub fn to(resource: &Arc<Resource>, current: &Arc<Object>, manager: &str, operation: Operation) -> Write {
        Write {
            current: Some(current.clone()),
            pinned: true,
            ..Write::at(resource, current.key(), manager, operation)
        }
    }

    /// A write where no object is known.
    pub fn at(resource: &Arc<Resource>, key: &Key, manager: &str, operation: Operation) -> Write {
        Write {
            action: None,
            resource: resource.clone(),
            key: key.clone(),
            current: None,
            manager: manager.to_owned(),
            subresource: None,
            pinned: false,
            on_error: OnError::Stop,
            grace_period_seconds: None,
            operation,
        }
    }

    /// The write that takes `remove` off the object's finalizers and puts `add` on, if that changes them.
    pub fn finalizers(
        resource: &Arc<Resource>,
        object: &Arc<Object>,
        manager: &str,
        add: &[String],
        remove: &[String],
    ) -> Option<Write> {
        let stays =
            |held: &&str| add.iter().any(|kept| kept == held) || !remove.iter().any(|gone| gone == held);
        let mut finalizers: Vec<&str> = object.finalizers().filter(stays).collect();
        finalizers.extend(add.iter().map(String::as_str).filter(|add| !object.has_finalizer(add)));
        // Not an apply: our next one would drop the finalizer, and none can remove one that is shared.
        // The whole list is safe to send, because the write is pinned.
        let patch = json!([{"op": "add", "path": "/metadata/finalizers", "value": finalizers}]);
        let changed = !object.finalizers().eq(finalizers);
        changed.then(|| Write::to(resource, object, manager, Operation::Patch(PatchType::Json, patch)))
    }

    /// Whether its body and its answer are the object itself, and not a Scale or a Binding.
    pub fn goes_to_the_object(&self) -> bool {
        !matches!(self.subresource, Some(Subresource::Scale | Subresource::Binding))
    }

    /// Whether it removes an object.
    pub fn deletes(&self) -> bool {
        matches!(self.operation, Operation::Delete(_) | Operation::Evict | Operation::Recreate(_))
    }

    /// The request's body, with preconditions so that it applies only to `current`: the object as the call
    /// saw it, or as the plan's own earlier write left it.
    pub fn guarded_body(&self, current: Option<&Object>) -> Value {
        let mut guards = serde_json::Map::new();
        if let Some(current) = current {
            guards.insert("uid".into(), current.uid().into());
            // A custom resource's subresources ignore a wrong uid, and honour the resource version.
            if self.pinned || self.subresource.is_some() {
                guards.insert("resourceVersion".into(), current.resource_version().into());
            }
        }
        let with = |body: &Value, metadata: Value| {
            let mut body = body.clone();
            json_patch::merge(&mut body, &json!({"metadata": metadata}));
            body
        };
        let delete = |propagation: Option<Propagation>| {
            let mut options = json!({"preconditions": guards});
            json_patch::merge(
                &mut options,
                &json!({"propagationPolicy": propagation, "gracePeriodSeconds": self.grace_period_seconds}),
            );
            options
        };
        match &self.operation {
            // With this version an apply creates a missing object, and conflicts with any other.
            Operation::Create { body, .. } => with(body, json!({"resourceVersion": "1"})),
            Operation::Patch(PatchType::Json, operations) => {
                let guard =
                    |(name, value)| json!({"op": "add", "path": format!("/metadata/{name}"), "value": value});
                operations.as_array().into_iter().flatten().cloned().chain(guards.iter().map(guard)).collect()
            }
            Operation::Apply(body) | Operation::Patch(_, body) => with(body, guards.into()),
            Operation::Delete(propagation) => delete(Some(*propagation)),
            Operation::Evict => json!({
                "apiVersion": "policy/v1", "kind": "Eviction",
                "metadata": {"namespace": self.key.namespace, "name": self.key.name}, "deleteOptions": delete(None),
            }),
            Operation::Recreate(_) => delete(Some(Propagation::Background)),
            Operation::TakeOver(_) => json!({"metadata": guards}),
        }
    }

    /// Whether the object alone shows that this write would not change it.
    pub(super) fn plainly_done(&self, object: &Object) -> Result<bool, Failure> {
        Ok(match (&self.operation, self.subresource) {
            (Operation::Apply(body) | Operation::Patch(_, body), Some(Subresource::Scale)) => {
                body.pointer("/spec/replicas").is_some_and(|wanted| {
                    object
                        .json_at("spec.replicas")
                        .is_some_and(|live| live.parse().ok().as_ref() == Some(wanted))
                })
            }
            (Operation::Apply(body), Some(Subresource::Binding)) => {
                body["target"]["name"] == object.field("spec.nodeName")
            }
            (Operation::Apply(body) | Operation::Create { body, .. }, subresource) => {
                fields::is_applied(body, object, &self.manager, Subresource::name(subresource))
            }
            (Operation::Patch(PatchType::Json, patch), _) => {
                let live = tree(object)?;
                json_patched(&live, patch).is_some_and(|patched| fields::same(&patched, &live))
            }
            (
                Operation::Patch(PatchType::Strategic, patch),
                Some(Subresource::Resize | Subresource::Ephemeralcontainers),
            ) => {
                let live = tree(object)?;
                let mut patched = live.clone();
                json_patch::merge(&mut patched, &without_settled_containers(patch, &live));
                fields::same(&patched, &live)
            }
            (Operation::Patch(_, patch), _) => {
                // What changes nothing as a merge patch changes nothing as a strategic one.
                let live = tree(object)?;
                let mut patched = live.clone();
                json_patch::merge(&mut patched, patch);
                fields::same(&patched, &live)
            }
            _ => false,
        })
    }

    /// A hash of this write and of every part of the object that affects its result.
    pub(super) fn fingerprint(&self, object: &Object) -> Option<u64> {
        let subresource = Subresource::name(self.subresource);
        let (body, state) = match &self.operation {
            Operation::Apply(body) | Operation::Create { body, .. } if self.goes_to_the_object() => {
                let owned = fields::owned(object, &self.manager, subresource);
                (body, json!([fields::extract(&object.value().ok()?, &owned), owned]))
            }
            Operation::Apply(body) | Operation::Patch(_, body) => (body, object.resource_version().into()),
            _ => return None,
        };
        let digest = fields::digest(&json!([object.uid(), self.manager, subresource, body, state]));
        digest.first_chunk().copied().map(u64::from_le_bytes)
    }

    /// The write that must come before this one, if it is an apply whose manager inherits fields of `object`.
    pub fn take_over(&self, config: &ControllerConfig, object: &Arc<Object>) -> Option<Write> {
        let applies = matches!(self.operation, Operation::Apply(_)) && self.goes_to_the_object();
        let take_over = FieldTakeOver::before_apply(config, object, &self.manager, self.subresource)
            .filter(|_| applies)?;
        Some(Write::to(&self.resource, object, &self.manager, Operation::TakeOver(take_over)))
    }

    /// The fingerprint to remember if the write still looks needed against the server's `answer`. That
    /// happens when the server rewrites a value, and sending the write again would change nothing.
    pub fn noop_fingerprint(&self, answer: &Object) -> Option<u64> {
        // Sent again, a JSON patch that changed something may well change more.
        let unchanged =
            self.current.as_ref().is_some_and(|old| old.resource_version() == answer.resource_version());
        if matches!(self.operation, Operation::Patch(PatchType::Json, _)) && !unchanged {
            return None;
        }
        if self.plainly_done(answer).ok()? { None } else { self.fingerprint(answer) }
    }

    /// What it does, as one word.
    pub fn verb(&self) -> &'static str {
        match self.operation {
            Operation::Create { .. } => "create",
            Operation::Apply(_) => "update",
            Operation::Patch(..) => "patch",
            Operation::Delete(_) => "delete",
            Operation::Evict => "evict",
            Operation::Recreate(_) => "recreate",
            Operation::TakeOver(_) => "take over",
        }
    }
}

/// Such as `update the status of AppService team/web`.
impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.verb())?;
        if self.subresource.is_some() {
            write!(f, "the {} of ", Subresource::name(self.subresource))?;
        }
        write!(f, "{} {}", self.resource.kind, self.key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Children carry this value in the annotation `tholepin.dev/admitted`, so it must never change.
    #[test]
    fn the_fingerprint_of_an_apply_is_frozen() {
        let applied = json!({
            "manager": "tholepin/shop", "operation": "Apply", "apiVersion": "v1",
            "fieldsType": "FieldsV1", "fieldsV1": {"f:data": {"f:a": {}}},
        });
        let object = Object::from_value(&json!({
            "apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "2", "other": "3"},
            "metadata": {"namespace": "team", "name": "web", "uid": "u1", "managedFields": [applied]},
        }))
        .unwrap();
        let resource = Resource {
            kind: object.kind(),
            plural: "configmaps".into(),
            namespaced: true,
            has_status: false,
        };
        let apply = Operation::Apply(json!({"data": {"a": "1"}}));

        let write = Write::at(&Arc::new(resource), object.key(), "tholepin/shop", apply);

        assert_eq!(format!("{:x}", write.fingerprint(&object).unwrap()), "feb894939520e2d6");
    }
}
