//! Builds the single write for a status and its conditions. Fields that the plan does not mention stay as
//! we last set them. Other writers' conditions are kept, whether or not the server merges the list.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroU64;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::action::{Condition, PatchType, Truth, parse};
use super::limits::MAX_CONDITIONS;
use super::status_schema::StatusSchema;
use super::wanted;
use super::write::{Operation, Write, too_deep, tree};
use crate::failure::{Failure, HOST_REASONS};
use crate::manifest::Subresource;
use crate::object::Object;
use crate::ownership;
use crate::reads::Reads;
use crate::{fields, names};

const GENERATION: &str = "observedGeneration";

fn check_count(conditions: usize) -> Result<(), String> {
    match conditions > MAX_CONDITIONS {
        true => Err(format!("the plan has more than the limit of {MAX_CONDITIONS} conditions")),
        false => Ok(()),
    }
}

/// The conditions inside a `status` action, without the fields that the host fills.
pub(super) fn conditions_in(fields: &Map<String, Value>) -> Result<Vec<Condition>, String> {
    let Some(list) = fields.get("conditions") else { return Ok(Vec::new()) };
    let condition = |entry: &Value| {
        let mut entry = entry.as_object().cloned().unwrap_or_default();
        entry.retain(|name, _| ["type", "status", "reason", "message"].contains(&name.as_str()));
        parse::<Condition>(&Value::Object(entry).to_string())?.checked()
    };
    let list = list.as_array().ok_or("conditions must be a list")?;
    check_count(list.len())?;
    list.iter().map(condition).collect::<Result<_, _>>().map_err(|cause| format!("conditions: {cause}"))
}

/// All that a reconcile wants of the status.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct StatusChange {
    fields: Option<Map<String, Value>>,
    /// By type, the condition to set, or none to remove it.
    conditions: Vec<(String, Option<Condition>)>,
}

impl StatusChange {
    /// Whether it leaves the status alone.
    pub fn is_empty(&self) -> bool {
        self.fields.is_none() && self.conditions.is_empty()
    }

    pub(super) fn check(&self) -> Result<(), Failure> {
        check_count(self.conditions.len()).map_err(Failure::limit)
    }

    pub(super) fn set_fields(&mut self, mut fields: Map<String, Value>) {
        for condition in conditions_in(&fields).unwrap_or_default() {
            self.set_condition(condition.name.clone(), Some(condition));
        }
        fields.remove("conditions");
        self.fields.get_or_insert_default().extend(fields);
    }

    pub(super) fn set_condition(&mut self, name: String, condition: Option<Condition>) {
        match self.conditions.iter_mut().find(|(known, _)| *known == name) {
            Some((_, known)) => *known = condition,
            None => self.conditions.push((name, condition)),
        }
    }

    /// Shows `failure` in the controller's failure condition, if it has one.
    pub fn show_failure(&mut self, reads: &Reads, failure: &Failure) {
        if let Some(name) = reads.config.controller.failure_condition.clone() {
            let (reason, message) = (failure.reason.clone(), failure.message.clone());
            self.set_condition(name.clone(), Some(Condition { name, status: Truth::False, reason, message }));
        }
    }

    /// Clears the failure condition that the host set, unless the plan sets that condition itself.
    pub(super) fn clear_failure(&mut self, reads: &Reads) {
        let Some(name) = &reads.config.controller.failure_condition else { return };
        if self.conditions.iter().any(|(known, _)| known == name) {
            return;
        }
        let shown = reads
            .subject
            .object
            .json_at("status.conditions")
            .and_then(|json| serde_json::from_str(json).ok());
        let last = reads.subject.last_failure.as_ref().map(|failure| failure.reason.as_str());
        let from_host = |condition: &Value| {
            condition["type"] == **name
                && condition["status"] == "False"
                && HOST_REASONS.into_iter().chain(last).any(|reason| condition["reason"] == reason)
        };
        if shown.is_some_and(|shown: Vec<Value>| shown.iter().any(from_host)) {
            self.set_condition(name.clone(), None);
        }
    }

    /// Two calls of [`StatusChange::write`] by one controller that have the same fingerprint both need a write, or neither.
    /// None if that also depends on what earlier writes have shown.
    pub fn fingerprint(&self, reads: &Reads, current: &Object, schema: StatusSchema) -> Option<NonZeroU64> {
        let inputs = (self, current.resource_version(), reads.subject.object.generation(), schema);
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(inputs);
        NonZeroU64::new(hash).filter(|_| reads.subject.noop_fingerprints.is_empty())
    }

    /// The write that brings `current`, the reconciled object as it is now, to this, if it needs one.
    pub fn write(
        &self,
        reads: &Reads,
        current: &Arc<Object>,
        status_schema: StatusSchema,
    ) -> Result<Option<Write>, Failure> {
        if self.is_empty() {
            return Ok(None);
        }
        let resource = reads.parent_resource()?;
        let (manager, subresource) = match resource.has_status {
            true => (reads.config.manager.clone(), Some(Subresource::Status)),
            false => (names::inline_status_manager(&reads.config.plugin), None),
        };
        let live = current.json_at("status").map_or(Ok(Value::Null), serde_json::from_str);
        let live = live.map_err(|_| too_deep(current))?;
        let owned = ownership::applied_fields(&reads.config, current, &manager, subresource);
        let ours = owned.get("f:status").map(|owned| fields::extract_value(&live, owned));
        let ours = ours.filter(|_| !live.is_null()).unwrap_or_default();
        let draft = Draft { change: self, reads, schema: status_schema, current, live: &live, ours: &ours };

        // The generation is the snapshot's, so the status never claims one that the plugin did not see.
        // Without a subresource each write raises it, and a built-in kind's is its own controller's to report.
        let generation = Some(reads.subject.object.generation()).filter(|n| *n > 0 && resource.has_status);
        let generation = generation.filter(|_| resource.kind.group().contains('.'));
        let in_status = generation.filter(|_| status_schema.generation && draft.reports_generation(&manager));
        let in_conditions = generation.filter(|_| status_schema.condition_generation);
        let write = |status: Map<String, Value>| {
            let mut body = wanted::bare(&resource.kind, current.key());
            if !status.is_empty() {
                body["status"] = status.into();
            }
            Write { subresource, ..Write::to(&resource, current, &manager, Operation::Apply(body)) }
        };

        // A difference in `observedGeneration` alone is no reason to write if another plugin has set it, or
        // if our earlier writes show that the schema has no such field.
        let stamp = draft.live.get(GENERATION);
        let spared = draft.ours.get(GENERATION).is_none()
            && stamp.map_or(draft.ours.is_object(), |stamp| stamp.as_i64() == in_status);
        let least = draft.status(in_status.filter(|_| !spared), in_conditions, true);
        let least = write(least);
        if !least.is_needed(reads)? {
            return Ok(None);
        }
        let write = write(draft.status(in_status, in_conditions, false));
        let differs = write.operation != least.operation;
        if differs && !write.is_needed(reads)? {
            return Ok(None);
        }
        sparing_empty(write).map(Some)
    }
}

/// A change, and the status that it is made to.
struct Draft<'a> {
    change: &'a StatusChange,
    reads: &'a Reads,
    schema: StatusSchema,
    current: &'a Object,
    live: &'a Value,
    /// The part of `live` that we applied.
    ours: &'a Value,
}

impl Draft<'_> {
    /// Whether `status.observedGeneration` is this plugin's to set. It tells readers that the kind's own
    /// controller has seen the spec, so a plugin that only adds to another's status must not set it.
    fn reports_generation(&self, manager: &str) -> bool {
        let is_field = |name: &String| name != "conditions" && name != GENERATION;
        let has_fields = self.change.fields.is_some()
            || self.ours.as_object().is_some_and(|ours| ours.keys().any(is_field));
        let others = || {
            let entries = self.current.managers().iter();
            entries.filter(|entry| entry.subresource == "status" && !names::is_within(entry.name, manager))
        };
        match has_fields {
            true => self.reads.config.defines_kind || !others().any(|entry| entry.owns_observed_generation),
            false => !others()
                .any(|entry| entry.owns_observed_generation || names::plugin_of(entry.name).is_none()),
        }
    }

    fn status(
        &self,
        in_status: Option<i64>,
        in_conditions: Option<i64>,
        only_as_stored: bool,
    ) -> Map<String, Value> {
        let mut status =
            self.change.fields.clone().or_else(|| self.ours.as_object().cloned()).unwrap_or_default();
        status.remove("conditions");
        // A value that is no number is the plan's own, for a schema that gives the field another type.
        if self.reads.config.kind().group().contains('.')
            && status.get(GENERATION).is_none_or(Value::is_number)
        {
            status.remove(GENERATION);
            status.extend(in_status.map(|generation| (GENERATION.to_owned(), generation.into())));
        }

        let [all, ours] =
            [self.live, self.ours].map(|status| status["conditions"].as_array().map_or(&[][..], |list| list));
        // An apply replaces an atomic list whole, so ours must then carry everyone's conditions.
        let atomic = !all.is_empty() && !self.current.managers().keyed_conditions();
        let mut conditions = if atomic { all } else { ours }.to_vec();
        for (name, wanted) in &self.change.conditions {
            let old = all.iter().find(|old| old["type"] == **name);
            let new =
                wanted.as_ref().map(|wanted| self.condition(wanted, old, in_conditions, only_as_stored));
            match conditions.iter().position(|known| known["type"] == **name) {
                Some(index) => drop(conditions.splice(index..=index, new)),
                None => conditions.extend(new),
            }
        }
        let needed = if atomic {
            conditions != all || self.ours.get("conditions").is_some()
        } else {
            !conditions.is_empty()
        };
        if needed {
            status.insert("conditions".into(), conditions.into());
        }
        status
    }

    /// With `only_as_stored`, the host fills in only the fields that the `old` condition has.
    fn condition(
        &self,
        wanted: &Condition,
        old: Option<&Value>,
        generation: Option<i64>,
        only_as_stored: bool,
    ) -> Value {
        let word: String =
            wanted.name.rsplit('/').take(1).flat_map(str::chars).filter(char::is_ascii_alphabetic).collect();
        let reason = match wanted.status {
            _ if !wanted.reason.is_empty() => wanted.reason.clone(),
            Truth::True if !word.is_empty() => word,
            Truth::False => format!("Not{word}"),
            _ => "Unknown".into(),
        };
        let mut new = json!({"type": wanted.name, "status": wanted.status});
        let since = old
            .filter(|old| old["status"] == new["status"])
            .and_then(|old| old["lastTransitionTime"].as_str());
        let now = jiff::Timestamp::from_second((self.reads.subject.now_ms / 1000) as i64).unwrap_or_default();
        let since = since.map_or_else(|| now.to_string(), str::to_owned);
        for (name, value, is_planned, is_accepted) in [
            ("reason", json!(reason), !wanted.reason.is_empty(), self.schema.reason),
            ("message", json!(wanted.message), !wanted.message.is_empty(), self.schema.message),
            ("lastTransitionTime", json!(since), false, self.schema.transition_time),
            (GENERATION, json!(generation), false, generation.is_some()),
        ] {
            let is_stored = old.is_some_and(|old| old.get(name).is_some());
            // A built-in kind leaves an empty message out, and records that we set it.
            let is_built_in = !self.reads.config.kind().group().contains('.');
            if is_planned || (is_accepted && (!only_as_stored || is_stored || is_built_in)) {
                new[name] = value;
            }
        }
        new
    }
}

/// The server refuses an apply that would leave a custom resource's status empty, so that one
/// becomes a patch.
pub(super) fn sparing_empty(write: Write) -> Result<Write, Failure> {
    let (Operation::Apply(body), Some(current)) = (&write.operation, &write.current) else {
        return Ok(write);
    };
    if body.get("status").is_some() || !write.goes_to_the_object() {
        return Ok(write);
    }
    let owned = fields::owned(current, &write.manager, Subresource::name(write.subresource));
    let only_status =
        owned.as_object().is_some_and(|owned| owned.len() == 1 && owned.contains_key("f:status"));
    if !only_status || body.as_object().is_some_and(|body| body.len() > 3) {
        return Ok(write);
    }
    let live = tree(current)?;
    if fields::extract(&live, &owned)["status"] != live["status"] {
        return Ok(write);
    }
    Ok(Write { operation: Operation::Patch(PatchType::Merge, json!({"status": null})), ..write })
}
