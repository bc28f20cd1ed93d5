//! Every write to the cluster goes through [`Cluster::change`], which checks leadership and sends it once.

use std::sync::Arc;

use bytes::Bytes;
use http::Method;
use serde_json::Value;
use tholepin_model::manifest::Subresource;
use tholepin_model::object::{Object, Resource};
use tholepin_model::plan::{Operation, PatchType, Write};

use crate::apply_body::apply_body;
use crate::client::{Call, Cluster, JSON, path};
use crate::error::Error;

pub(crate) const APPLY: &str = "application/apply-patch+yaml";
pub(crate) const MERGE: &str = "application/merge-patch+json";
pub(crate) const JSON_PATCH: &str = "application/json-patch+json";
pub(crate) const STRATEGIC: &str = "application/strategic-merge-patch+json";

/// Whether a write is real or a dry run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The API server stores it.
    Real,
    /// The API server validates it and stores nothing.
    DryRun,
}

/// The result of a successful write.
#[derive(Clone, Debug)]
pub enum Answer {
    /// The object as it is now. For a write to a scale, only its metadata is the object's.
    Stored(Arc<Object>),
    /// The object is gone, or terminating.
    Deleted,
    /// The pod has its node. The server does not send the pod.
    Bound,
}

/// Several times as quick as `to_string`, which passes each token through a formatter.
pub(crate) fn text_of(body: &Value) -> Vec<u8> {
    serde_json::to_vec(body).expect("a tree's names are strings")
}

/// Whether `object` has this member, at any depth.
fn holds(object: &Value, name: &str, value: &Value) -> bool {
    match object {
        Value::Object(members) => {
            members.get(name) == Some(value) || members.values().any(|member| holds(member, name, value))
        }
        Value::Array(items) => items.iter().any(|item| holds(item, name, value)),
        _ => false,
    }
}

/// Removes from `new` each member whose value `refusal` quotes and `old` has too, and says if there was one.
fn leave_out_held(new: &mut Value, old: &Value, refusal: &Error) -> bool {
    let is_refused = |name: &str, value: &Value| {
        let (value, fields) = (value.get(0).unwrap_or(value), refusal.invalid_fields());
        refusal.says(&format!(" {}:", value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
            && (fields.is_empty()
                || fields
                    .iter()
                    .filter_map(|field| field.rsplit('.').next())
                    .any(|last| last.starts_with(name)))
    };
    match new {
        Value::Object(members) => {
            let before = members.len();
            members.retain(|name, value| !(is_refused(name, value) && holds(old, name, value)));
            members.len() < before || members.values_mut().any(|member| leave_out_held(member, old, refusal))
        }
        Value::Array(items) => items.iter_mut().any(|item| leave_out_held(item, old, refusal)),
        _ => false,
    }
}

impl Cluster {
    pub(crate) async fn change(&self, mut call: Call<'_>, mode: Mode) -> Result<(u16, Bytes), Error> {
        match mode {
            Mode::Real => self.check_leadership()?,
            Mode::DryRun => call.query.push(("dryRun", "All")),
        }
        self.send_for_status(call).await
    }

    /// Sends `write` with preconditions, so that it applies only to `current`.
    pub async fn write(&self, write: &Write, current: Option<&Object>, mode: Mode) -> Result<Answer, Error> {
        let (resource, key) = (&write.resource, &write.key);
        let mut body = write.guarded_body(current);
        let binds = write.subresource == Some(Subresource::Binding);
        let (method, media_type) = match &write.operation {
            Operation::Evict => (Method::POST, JSON),
            _ if binds => (Method::POST, JSON),
            Operation::Create { .. } | Operation::Apply(_) => (Method::PATCH, APPLY),
            Operation::Patch(PatchType::Merge, _) | Operation::TakeOver(_) => (Method::PATCH, MERGE),
            Operation::Patch(PatchType::Json, _) => (Method::PATCH, JSON_PATCH),
            Operation::Patch(PatchType::Strategic, _) => (Method::PATCH, STRATEGIC),
            Operation::Delete(_) | Operation::Recreate(_) => (Method::DELETE, JSON),
        };
        let part = if write.operation == Operation::Evict {
            "eviction"
        } else {
            Subresource::name(write.subresource)
        };
        let mut call = Call::new(method, path(resource, key.namespace(), &[&key.name, part]));
        match &write.operation {
            Operation::Recreate(replacement) => Box::pin(self.judge_replacement(write, replacement)).await?,
            Operation::TakeOver(take_over) => {
                // The cache lacks other managers' full `managedFields` entries. If the object is gone, the
                // patch reports that.
                let live = self.get_whole(resource, key).await?.unwrap_or_default();
                body["metadata"]["managedFields"] = take_over.managed_fields(&write.manager, &live);
            }
            _ => {}
        }
        if !write.deletes() {
            call.query = vec![("fieldManager", &write.manager), ("fieldValidation", "Strict")];
            call.query.extend((media_type == APPLY).then_some(("force", "true")));
        } else if mode == Mode::DryRun && call.method == Method::DELETE {
            // A delete that has a body takes its options from there alone.
            body["dryRun"] = vec!["All"].into();
        }
        call.body = Some((media_type, if media_type == APPLY { apply_body(&body) } else { text_of(&body) }));
        let (_, bytes) = self.change(call, mode).await?;
        if write.deletes() {
            return Ok(Answer::Deleted);
        }
        if binds {
            return Ok(Answer::Bound);
        }
        self.object(&resource.kind, self.decode(&bytes)?).map(|object| Answer::Stored(Arc::new(object)))
    }

    /// Refuses if `replacement` could not be created once the object in its place has gone.
    async fn judge_replacement(&self, write: &Write, replacement: &Value) -> Result<(), Error> {
        // It will be created by an apply, which refuses more than a plain create does.
        let create = Operation::Create { body: replacement.clone(), generated: false };
        match self
            .write(&Write::at(&write.resource, &write.key, &write.manager, create), None, Mode::DryRun)
            .await
        {
            Err(error) if !matches!(error.code(), Some(403 | 409 | 422)) => return Err(error),
            _ => {}
        }
        let (mut replacement, mut old) = (replacement.clone(), None);
        loop {
            let error = match self.post(&write.resource, &replacement, &write.manager, Mode::DryRun).await {
                // Validation and admission run before the name conflict is detected. A quota also counts
                // the old object.
                Err(error) if error.code() != Some(409) && !error.says("exceeded quota") => error,
                _ => return Ok(()),
            };
            if !error.says("already allocated") {
                return Err(error);
            }
            // Values allocated to the old object, such as a node port, become free once it is deleted.
            if old.is_none() {
                old = self.get_whole(&write.resource, &write.key).await?;
            }
            if !old.as_ref().is_some_and(|old| leave_out_held(&mut replacement["spec"], &old["spec"], &error))
            {
                return Err(error);
            }
        }
    }

    /// Creates an object the plain way. It is for the host's own records and reviews, which no apply follows.
    pub async fn post(
        &self,
        resource: &Resource,
        object: &Value,
        manager: &str,
        mode: Mode,
    ) -> Result<Value, Error> {
        let mut call = Call::new(Method::POST, path(resource, object["metadata"]["namespace"].as_str(), &[]));
        call.query = vec![("fieldManager", manager), ("fieldValidation", "Strict")];
        call.body = Some((JSON, text_of(object)));
        self.decode(&self.change(call, mode).await?.1)
    }
}
