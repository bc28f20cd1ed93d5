//! What a call in direct mode has done, in the form that the log, the loop breaker, `plan` and the gate read.

use std::sync::Arc;

use serde_json::{Value, json};

use super::request::{ApiReply, ApiRequest, ApiVerb, PatchFormat};
use crate::object::{Key, Kind, Object, Resource};
use crate::plan::action::{Event, PatchType, Propagation};
use crate::plan::write::{Operation, Write};

/// Stands for an object of which only the name, and perhaps the uid, is known.
pub fn placeholder(kind: &Kind, key: &Key, uid: &str) -> Arc<Object> {
    let known =
        json!({"metadata": {"namespace": key.namespace().unwrap_or_default(), "name": key.name, "uid": uid}});
    Arc::new(Object::parse(kind, &known.to_string()).expect("it has a name"))
}

/// A Kubernetes Event that a call has asked for.
pub struct DirectEvent {
    /// What it is about.
    pub object: Arc<Object>,
    /// What it says.
    pub event: Event,
}

/// A change to one object that the API server has accepted.
pub struct DirectWrite {
    /// Describes the request. It is not for sending.
    pub write: Write,
    /// The object before, if that is known.
    pub before: Option<Arc<Object>>,
    /// The object after, or none if it was deleted.
    pub after: Option<Arc<Object>>,
}

impl DirectWrite {
    /// The changes that `reply` reports. `seen` gives an object as the call last saw it.
    pub(crate) fn all(
        resource: &Arc<Resource>,
        request: &ApiRequest,
        reply: &ApiReply,
        seen: impl Fn(&Key) -> Option<Arc<Object>>,
    ) -> Vec<DirectWrite> {
        if request.is_read() || request.is_dry_run() || request.subresource == "token" || !reply.is_success()
        {
            return Vec::new();
        }
        let (key, mut objects) = (request.key(), reply.objects(request));
        let known = |key: &Key| reply.before.clone().or_else(|| seen(key));
        let change = |key: &Key, operation, before: Option<Arc<Object>>, after| {
            let manager = request.options.get("fieldManager").map_or("", String::as_str);
            let write = Write {
                current: before.clone(),
                subresource: request.listed_subresource(),
                ..Write::at(resource, key, manager, operation)
            };
            DirectWrite { write, before, after }
        };
        let (delete, body) = (Operation::Delete(Propagation::Background), request.body.clone());
        if request.verb == ApiVerb::Deletecollection {
            return objects
                .iter()
                .map(|it| change(it.key(), delete.clone(), Some(it.clone()), None))
                .collect();
        }
        if request.deletes() {
            let named = || {
                let status: Value = serde_json::from_str(&reply.body).ok()?;
                Some(placeholder(&resource.kind, &key, status["details"]["uid"].as_str()?))
            };
            let operation = if request.verb == ApiVerb::Delete { delete } else { Operation::Evict };
            return vec![change(&key, operation, objects.pop().or_else(|| known(&key)).or_else(named), None)];
        }
        let after = match objects.pop() {
            Some(after) => Some(after),
            None if !request.is_answered_by_the_object() => known(&key),
            // A review is answered and not stored, so it has no name.
            None => return Vec::new(),
        };
        let key = after.as_ref().map_or(key, |after| after.key().clone());
        let before =
            known(&key).filter(|before| after.as_ref().is_none_or(|after| after.uid() == before.uid()));
        let operation = match request.patch_type {
            _ if request.creates() || reply.status == 201 && request.subresource.is_empty() => {
                Operation::Create { body, generated: false }
            }
            Some(PatchFormat::Merge) => Operation::Patch(PatchType::Merge, body),
            Some(PatchFormat::Json) => Operation::Patch(PatchType::Json, body),
            Some(PatchFormat::Strategic) => Operation::Patch(PatchType::Strategic, body),
            Some(PatchFormat::Apply) | None => Operation::Apply(body),
        };
        vec![change(&key, operation, before, after)]
    }

    /// The object as the call's later reads see it.
    pub(crate) fn remains(&self) -> Option<Arc<Object>> {
        let has_finalizers = |object: &Arc<Object>| object.finalizers().next().is_some();
        match &self.after {
            Some(after) => Some(after.clone()).filter(|after| !after.is_deleting() || has_finalizers(after)),
            None => self.before.clone().filter(has_finalizers),
        }
    }

    /// Whether the object was left as it was.
    pub fn changed_nothing(&self) -> bool {
        let states = self.before.as_ref().zip(self.after.as_ref());
        self.write.goes_to_the_object() && states.is_some_and(|(before, after)| before.json() == after.json())
    }
}
