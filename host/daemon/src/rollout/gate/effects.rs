//! What a call would do, in a form in which two versions' calls can be compared.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};
use tholepin_model::direct::DirectWrite;
use tholepin_model::failure::Failure;
use tholepin_model::object::Object;
use tholepin_model::plan::{Operation, PatchType, StatusSchema, Write};
use tholepin_model::{difference, fields};
use tholepin_runtime::shadow::{ShadowOutcome, Shadowed};

/// One thing that a call would do. Its text names objects and keys, never values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// Something would be lost.
    Delete(String),
    /// Something would be created or changed. The digest identifies the change.
    Change(String, [u8; 32]),
}

/// All that one call would do.
#[derive(Default)]
pub struct Effects {
    pub all: BTreeSet<Effect>,
    pub failure: Option<Failure>,
    /// The call was cut short at a request that was not sent.
    pub partial: bool,
    /// The call failed or met an outage, so a later one may well do something else.
    pub is_provisional: bool,
}

/// The keys that a write would take out of a Secret. A generated password cannot be made again.
fn dropped_keys(write: &Write) -> Vec<String> {
    let secret = write.current.as_ref().filter(|_| write.resource.kind.is_core("Secret"));
    let Some((secret, live)) = secret.and_then(|secret| Some((secret, secret.value().ok()?))) else {
        return Vec::new();
    };
    let mut after = live.clone();
    let at_stake = match &write.operation {
        Operation::Apply(body) => {
            after = body.clone();
            fields::extract(&live, &fields::owned(secret, &write.manager, ""))
        }
        Operation::Patch(PatchType::Json, operations) => {
            // One that does not apply leaves the Secret as it is.
            after = tholepin_model::plan::json_patched(&live, operations).unwrap_or(after);
            live
        }
        Operation::Patch(_, patch) => {
            if patch["data"].get("$patch").is_some() {
                after["data"] = Value::Null;
            }
            json_patch::merge(&mut after, patch);
            live
        }
        _ => return Vec::new(),
    };
    let keys = at_stake["data"].as_object().into_iter().flatten().map(|(key, _)| key);
    keys.filter(|key| after["data"].get(key).is_none()).cloned().collect()
}

impl Effects {
    pub fn of(Shadowed { reads, outcome, secrets, met_outage }: Shadowed) -> Effects {
        let is_provisional =
            met_outage || matches!(&outcome, ShadowOutcome::Failure(failure) if !failure.permanent);
        let mut effects = Effects { is_provisional, ..Effects::default() };
        let done = reads.take_direct_writes();
        done.iter().filter(|done| !done.changed_nothing()).for_each(|done| effects.add_direct(done));
        match outcome {
            ShadowOutcome::Failure(failure) => effects.failure = Some(failure),
            ShadowOutcome::Unsent(request) => {
                let path = secrets.mask().text(&request.path).into_owned();
                let what = format!("{} {path} on the endpoint {}", request.method, request.endpoint);
                let digest = fields::digest(&json!([request.query, String::from_utf8_lossy(&request.body)]));
                effects.all.insert(if request.method == "DELETE" {
                    Effect::Delete(what)
                } else {
                    Effect::Change(what, digest)
                });
                effects.partial = true;
            }
            ShadowOutcome::Writes(writes) => {
                let status =
                    writes.status.write(&reads, &reads.subject.object, StatusSchema::ALL).ok().flatten();
                writes
                    .writes
                    .iter()
                    .chain(&writes.prunes)
                    .chain(&status)
                    .for_each(|write| effects.add(write));
                effects.is_provisional |= writes.refused.is_some();
                effects.failure = writes.taken.or(writes.refused);
            }
        }
        effects
    }

    /// A write in direct mode has been tried, so its effect is known exactly.
    fn add_direct(&mut self, DirectWrite { write, before, after }: &DirectWrite) {
        let tree = |object: &Option<Arc<Object>>| object.as_ref().and_then(|object| object.value().ok());
        let Some((before, after)) = tree(before).zip(tree(after)).filter(|_| write.goes_to_the_object())
        else {
            return self.add(write);
        };
        let object = format!("{} {}", write.resource.kind, write.key);
        let keys = before["data"].as_object().filter(|_| write.resource.kind.is_core("Secret"));
        let dropped = keys.into_iter().flatten().filter(|(key, _)| after["data"].get(key).is_none());
        self.all.extend(dropped.map(|(key, _)| Effect::Delete(format!("the key {key} of {object}"))));
        self.all.insert(Effect::Change(object, fields::digest(&json!(difference::between(&before, &after)))));
    }

    fn add(&mut self, write: &Write) {
        let object = format!("{} {}", write.resource.kind, write.key);
        if write.deletes() {
            self.all.insert(Effect::Delete(object));
            return;
        }
        self.all.extend(
            dropped_keys(write).into_iter().map(|key| Effect::Delete(format!("the key {key} of {object}"))),
        );
        self.all.insert(Effect::Change(object, fields::digest(&write.guarded_body(None))));
    }
}
