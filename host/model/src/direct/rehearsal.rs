//! The objects as a call in shadow has left them. The API server forgets a dry run, so it cannot answer a
//! later request about the same object, and this answers in its place.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::request::{ApiReply, ApiRequest, ApiVerb, PatchFormat};
use crate::object::{Key, Kind, Object};
use crate::plan::json_patched;

#[derive(Clone)]
struct Rehearsed {
    /// None if the call has deleted it.
    object: Option<Arc<Object>>,
    /// The API server has no such object, or has the one that the call deleted.
    is_new: bool,
}

/// The objects that one call's dry runs have changed.
#[derive(Default)]
pub struct Rehearsal(HashMap<(Kind, Key), Rehearsed>);

/// `object` after a write, as far as that can be known without its schema.
fn written(request: &ApiRequest, object: &Value) -> Value {
    let mut after = object.clone();
    match request.patch_type {
        None => after = request.body.clone(),
        Some(PatchFormat::Json) => after = json_patched(object, &request.body).unwrap_or(after),
        Some(_) => json_patch::merge(&mut after, &request.body),
    }
    after
}

/// `object` with the part that `request` writes taken from `after`.
fn with_part(request: &ApiRequest, object: &Value, after: Value) -> Value {
    let (mut whole, status) = match request.subresource == "status" {
        true => (object.clone(), after["status"].clone()),
        false => (after, object["status"].clone()),
    };
    if let Some(members) = whole.as_object_mut().filter(|_| !status.is_null()) {
        members.insert("status".into(), status);
    }
    whole
}

impl Rehearsal {
    fn of(&self, request: &ApiRequest) -> Option<&Rehearsed> {
        self.0.get(&(request.kind(), request.key()))
    }

    /// The object of `request` as the call has left it. None if the call has not touched it.
    pub fn object(&self, request: &ApiRequest) -> Option<Option<Arc<Object>>> {
        self.of(request).map(|known| known.object.clone())
    }

    /// The reply to a request that the API server would answer wrongly, because it has forgotten the dry runs.
    pub fn answer(&self, request: &ApiRequest) -> Option<ApiReply> {
        let namespace = (Kind::new("v1", "Namespace"), Key::new(None, &request.namespace));
        let in_new_namespace = self.0.get(&namespace).is_some_and(|known| known.is_new);
        let makes = request.creates() || request.patch_type == Some(PatchFormat::Apply);
        let about = |words: &str| format!("{} {:?} {words}", request.kind(), request.key().name);
        let reply = |status, object: Value| Some(ApiReply::new(status, object.to_string()));
        let Some(Rehearsed { object, is_new }) = self.of(request) else {
            return (makes && in_new_namespace).then(|| ApiReply::new(201, made(request).to_string()));
        };
        let Some(object) = object else {
            let missing = ApiReply::refusal(404, "NotFound", &about("not found"));
            return if makes { reply(201, made(request)) } else { Some(missing) };
        };
        let value = object.value().ok()?;
        match request.verb {
            _ if request.creates() => Some(ApiReply::refusal(409, "AlreadyExists", &about("already exists"))),
            ApiVerb::Get if request.is_answered_by_the_object() => reply(200, value),
            _ if !is_new => None,
            _ if request.deletes() => {
                reply(200, json!({"apiVersion": "v1", "kind": "Status", "status": "Success"}))
            }
            _ if !request.is_answered_by_the_object() => reply(200, request.body.clone()),
            _ => reply(200, written(request, &value)),
        }
    }

    /// Takes note of a dry run. Its `reply` is made to show the call's earlier writes too.
    pub fn note(&mut self, request: &ApiRequest, reply: &mut ApiReply) {
        if request.is_read() || request.is_dry_run() || !reply.is_success() {
            return;
        }
        let (kind, known) = (request.kind(), self.of(request).cloned());
        let earlier = known.as_ref().and_then(|known| known.object.as_ref()?.value().ok());
        if let Some(earlier) = earlier.filter(|_| !request.deletes() && request.is_answered_by_the_object()) {
            let after = match request.patch_type {
                Some(PatchFormat::Merge | PatchFormat::Json) => written(request, &earlier),
                _ => serde_json::from_str(&reply.body).unwrap_or_default(),
            };
            reply.body = with_part(request, &earlier, after).to_string();
        }
        let is_new =
            reply.status == 201 && request.subresource.is_empty() || known.is_some_and(|it| it.is_new);
        let objects = reply.objects(request);
        if request.deletes() && objects.is_empty() {
            self.0.insert((kind.clone(), request.key()), Rehearsed { object: None, is_new });
        }
        for object in objects {
            let stays = !request.deletes() || object.finalizers().next().is_some();
            let place = (kind.clone(), object.key().clone());
            self.0.insert(place, Rehearsed { object: stays.then_some(object), is_new });
        }
    }
}

/// The object that `request` would make.
fn made(request: &ApiRequest) -> Value {
    let (mut object, key) = (request.body.clone(), request.key());
    let generated = format!("{}xxxxx", object["metadata"]["generateName"].as_str().unwrap_or_default());
    let name = if key.name.is_empty() { &*generated } else { &*key.name };
    let metadata =
        json!({"namespace": key.namespace, "name": name, "uid": "00000000-0000-0000-0000-000000000000"});
    json_patch::merge(&mut object, &json!({"metadata": metadata}));
    object
}
