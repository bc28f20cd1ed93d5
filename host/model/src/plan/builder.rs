//! Builds a plan from a plugin's calls. Each action is parsed and checked as it is added.

use std::time::Duration;

use serde_json::Value;

use super::action::{Action, Condition, Event, PatchOptions, PatchType, Wanted, parse};
use super::generated_names::NameGenerator;
use super::limits::{MAX_ACTION_BYTES, MAX_ACTIONS, MAX_BYTES};
use super::{status, wanted};
use crate::failure::{Failure, MAX_DELAY};
use crate::metric::Sample;
use crate::units::Span;

/// The host's side of the WIT `plan`: well-formed actions, in order. An error ends the call.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plan {
    pub(super) actions: Vec<Action>,
    bytes: usize,
    weight: usize,
}

fn sample(name: &str, labels: &str, value: f64) -> Result<Sample, String> {
    if !value.is_finite() {
        return Err(format!("the value for the metric {:?} must be finite", crate::text::shorten(name, 128)));
    }
    Ok(Sample { name: name.to_owned(), labels: parse(labels)?, value })
}

impl Plan {
    /// The actions, in order.
    pub fn actions(&self) -> &[Action] {
        &self.actions
    }

    /// How many bytes of JSON it was given.
    pub fn size(&self) -> usize {
        self.bytes
    }

    /// About how much memory its actions take.
    pub fn weight(&self) -> usize {
        self.weight
    }

    /// Adds to [`Plan::weight`]. The sandbox weighs each action, since it must before it is parsed.
    pub fn add_weight(&mut self, weight: usize) {
        self.weight += weight;
    }

    fn add(
        &mut self,
        name: &str,
        texts: &[&str],
        make: impl FnOnce() -> Result<Action, String>,
    ) -> Result<(), Failure> {
        let bytes: usize = texts.iter().map(|text| text.len()).sum();
        self.bytes += bytes;
        if self.actions.len() >= MAX_ACTIONS {
            return Err(Failure::limit(format!("the plan has more than the limit of {MAX_ACTIONS} actions")));
        }
        let context = format_args!("action {} ({name})", self.actions.len() + 1);
        for (what, bytes, limit) in [("it", bytes, MAX_ACTION_BYTES), ("the plan", self.bytes, MAX_BYTES)] {
            if bytes > limit {
                return Err(Failure::limit(format!(
                    "{context}: {what} is larger than the limit of {} MiB",
                    limit >> 20
                )));
            }
        }
        let action = make().map_err(|cause| Failure::invalid_plan(format!("{context}: {cause}")))?;
        self.actions.push(action);
        Ok(())
    }

    /// Declares a child and its desired state.
    pub fn child(&mut self, object: &str, options: &str) -> Result<(), Failure> {
        self.add("child", &[object, options], || {
            Ok(Action::Child { object: Wanted::new(parse(object)?)?, options: parse(options)? })
        })
    }

    /// A new child, whose generated name is returned.
    pub fn create(
        &mut self,
        names: &mut NameGenerator,
        object: &str,
        options: &str,
    ) -> Result<String, Failure> {
        let mut name = String::new();
        self.add("create", &[object, options], || {
            let object = Wanted::with_generated_name(parse(object)?, names)?;
            name = object.reference().name;
            Ok(Action::Create { object, options: parse(options)? })
        })?;
        Ok(name)
    }

    /// Spares a child from `prune`.
    pub fn keep(&mut self, reference: &str) -> Result<(), Failure> {
        self.add("keep", &[reference], || parse(reference).map(Action::Keep))
    }

    /// Deletes the children of a kind that the plan does not name.
    pub fn prune(&mut self, kind: &str, options: &str) -> Result<(), Failure> {
        self.add("prune", &[kind, options], || {
            Ok(Action::Prune { kind: parse(kind)?, options: parse(options)? })
        })
    }

    /// Removes the parent's ownership of a child, without deleting the child.
    pub fn orphan(&mut self, reference: &str) -> Result<(), Failure> {
        self.add("orphan", &[reference], || parse(reference).map(Action::Orphan))
    }

    /// Sets fields on an object.
    pub fn apply(&mut self, object: &str, options: &str) -> Result<(), Failure> {
        self.add("apply", &[object, options], || {
            Ok(Action::Apply { object: Wanted::new(parse(object)?)?, options: parse(options)? })
        })
    }

    /// Removes the fields that `apply` set.
    pub fn unapply(&mut self, reference: &str, options: &str) -> Result<(), Failure> {
        self.add("unapply", &[reference, options], || {
            Ok(Action::Unapply { target: parse(reference)?, options: parse(options)? })
        })
    }

    /// Patches an object.
    pub fn patch(&mut self, reference: &str, patch: &str, options: &str) -> Result<(), Failure> {
        self.add("patch", &[reference, patch, options], || {
            let (value, options): (Value, PatchOptions) = (parse(patch)?, parse(options)?);
            match options.patch_type {
                PatchType::Json => drop(parse::<json_patch::Patch>(patch)?),
                _ if value.is_object() => {}
                _ => {
                    return Err(
                        "a merge patch is an object: for a list of operations, set patchType to json".into(),
                    );
                }
            }
            Ok(Action::Patch { target: parse(reference)?, patch: value, options })
        })
    }

    /// Deletes an object.
    pub fn delete(&mut self, reference: &str, options: &str) -> Result<(), Failure> {
        self.add("delete", &[reference, options], || {
            Ok(Action::Delete { target: parse(reference)?, options: parse(options)? })
        })
    }

    /// Evicts a pod.
    pub fn evict(&mut self, reference: &str, options: &str) -> Result<(), Failure> {
        self.add("evict", &[reference, options], || {
            Ok(Action::Evict { target: parse(reference)?, options: parse(options)? })
        })
    }

    /// Adds to a counter.
    pub fn count(&mut self, name: &str, labels: &str, value: f64) -> Result<(), Failure> {
        self.add("count", &[name, labels], || sample(name, labels, value).map(Action::Count))
    }

    /// Sets the object's value of a gauge.
    pub fn set_gauge(&mut self, name: &str, labels: &str, value: f64) -> Result<(), Failure> {
        self.add("set-gauge", &[name, labels], || sample(name, labels, value).map(Action::SetGauge))
    }

    /// Adds an observation to a histogram.
    pub fn observe(&mut self, name: &str, labels: &str, value: f64) -> Result<(), Failure> {
        self.add("observe", &[name, labels], || sample(name, labels, value).map(Action::Observe))
    }

    /// Sets the status.
    pub fn status(&mut self, value: &str) -> Result<(), Failure> {
        self.add("status", &[value], || {
            let mut value: Value = parse(value)?;
            wanted::drop_nulls(&mut value);
            let Value::Object(fields) = value else { return Err("a status is a JSON object".into()) };
            status::conditions_in(&fields)?;
            Ok(Action::Status(fields))
        })
    }

    /// Sets one condition.
    pub fn condition(&mut self, condition: &str) -> Result<(), Failure> {
        self.add("condition", &[condition], || {
            parse::<Condition>(condition)?.checked().map(Action::Condition)
        })
    }

    /// Removes one condition.
    pub fn remove_condition(&mut self, name: &str) -> Result<(), Failure> {
        self.add("remove-condition", &[name], || Ok(Action::RemoveCondition(name.to_owned())))
    }

    /// Records an event.
    pub fn event(&mut self, event: &str) -> Result<(), Failure> {
        self.add("event", &[event], || parse::<Event>(event)?.checked().map(Action::Event))
    }

    /// Asks for another reconcile.
    pub fn requeue_after(&mut self, milliseconds: u64) -> Result<(), Failure> {
        let delay = Span(Duration::from_millis(milliseconds).min(MAX_DELAY));
        self.add("requeue-after", &[], || Ok(Action::RequeueAfter(delay)))
    }

    /// Asks for another reconcile, with backoff.
    pub fn retry(&mut self, reason: &str) -> Result<(), Failure> {
        self.add("retry", &[reason], || Ok(Action::Retry(crate::text::shorten(reason, 1024).into_owned())))
    }

    /// Removes the plugin's finalizer, so that the object can be deleted.
    pub fn release(&mut self) -> Result<(), Failure> {
        self.add("release", &[], || Ok(Action::Release))
    }
}
