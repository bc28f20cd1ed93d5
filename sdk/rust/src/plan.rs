//! What a reconcile wants. Actions are recorded in order, and nothing happens until the handler has returned.

use std::panic::Location;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::action::{
    Action, ApplyAction, ChildAction, ConditionAction, CreateOptions, DeleteAction, EvictAction, Method,
    MetricAction, Options, PatchAction, PruneAction, Strategy, UnapplyAction,
};
use crate::host::HostPlan;
use crate::json::encode;
use crate::kind::{Kind, Reference};
use crate::pattern::Pattern;

/// What a reconcile wants. An action that is left out changes nothing.
///
/// An object is anything that serialises with `apiVersion`, `kind` and `metadata`: a type of
/// `k8s-openapi`, an [`Object`](crate::Object), or `json!({…})`. Without a namespace, it gets the
/// reconciled object's. Options follow the action: `plan.child(&pod).strategy(Strategy::Recreate);`.
#[derive(Debug, Default)]
pub struct Plan {
    pub(crate) actions: Vec<Action>,
    pub(crate) host: HostPlan,
}

impl Plan {
    /// An empty plan. The SDK gives each handler one, so only tests need this.
    pub fn new() -> Self {
        Self::default()
    }

    #[track_caller]
    pub(crate) fn push(&mut self, method: Method, subject: String) -> &mut Options {
        let action = Action { method, subject, options: Options::new(), place: Location::caller() };
        &mut self.actions.push_mut(action).options
    }

    /// This child exists and looks so.
    #[track_caller]
    pub fn child(&mut self, object: impl Serialize) -> ChildAction<'_> {
        ChildAction(self.push(Method::Child, encode(&object)))
    }

    /// A new child under a generated name, which is returned. The name starts with
    /// `metadata.generateName`, or else with the reconciled object's name and a dash.
    #[track_caller]
    pub fn create(&mut self, object: impl Serialize) -> String {
        self.create_with(object, Strategy::InPlace)
    }

    /// As [`create`](Self::create), for a child that `child` and `outdated` will treat with this strategy.
    #[track_caller]
    pub fn create_with(&mut self, object: impl Serialize, strategy: Strategy) -> String {
        self.create_with_options(object, CreateOptions::default().strategy(strategy))
    }

    /// As [`create`](Self::create), with any options: `CreateOptions::default().on_error(OnError::Continue)`.
    #[track_caller]
    pub fn create_with_options(&mut self, object: impl Serialize, options: CreateOptions) -> String {
        *self.push(Method::Create, encode(&object)) = options.0.to_options();
        self.host.name_last(&self.actions)
    }

    /// Spares this child from `prune`, unchanged.
    #[track_caller]
    pub fn keep<T>(&mut self, child: Reference<T>) {
        self.push(Method::Keep, encode(&child));
    }

    /// Deletes the object's children of this kind that the plan neither names nor keeps.
    #[track_caller]
    pub fn prune<T>(&mut self, kind: Kind<T>) -> PruneAction<'_> {
        PruneAction(self.push(Method::Prune, encode(&kind)))
    }

    /// As [`prune`](Self::prune), for every kind that matches a pattern.
    pub fn prune_matching(&mut self, pattern: Pattern) -> PruneAction<'_> {
        PruneAction(self.push(Method::Prune, encode(&pattern)))
    }

    /// This child is no longer the object's, and stays.
    #[track_caller]
    pub fn orphan<T>(&mut self, child: Reference<T>) {
        self.push(Method::Orphan, encode(&child));
    }

    /// Sets these fields on the reconciled object, a child, or an object of a kind under `writes`.
    /// A field that an earlier `apply` set and this one leaves out is removed.
    #[track_caller]
    pub fn apply(&mut self, object: impl Serialize) -> ApplyAction<'_> {
        ApplyAction(self.push(Method::Apply, encode(&object)))
    }

    /// Removes the fields that `apply` set on this object.
    #[track_caller]
    pub fn unapply<T>(&mut self, object: Reference<T>) -> UnapplyAction<'_> {
        UnapplyAction(self.push(Method::Unapply, encode(&object)))
    }

    /// Patches an object, if it exists.
    #[track_caller]
    pub fn patch<T>(&mut self, object: Reference<T>, patch: impl Serialize) -> PatchAction<'_> {
        PatchAction(self.push(Method::Patch { patch: encode(&patch) }, encode(&object)))
    }

    /// Deletes an object, if it exists.
    #[track_caller]
    pub fn delete<T>(&mut self, object: Reference<T>) -> DeleteAction<'_> {
        DeleteAction(self.push(Method::Delete, encode(&object)))
    }

    /// Evicts a pod, if it exists. If a disruption budget refuses, the object is reconciled again within 5 s.
    #[track_caller]
    pub fn evict<T>(&mut self, pod: Reference<T>) -> EvictAction<'_> {
        EvictAction(self.push(Method::Evict, encode(&pod)))
    }

    /// Adds to a counter, once the plan is applied: `plan.count("runs_total", 1).label("result", "ok");`.
    pub fn count(&mut self, name: &str, value: impl Into<f64>) -> MetricAction<'_> {
        MetricAction(self.push(Method::Count { value: value.into() }, name.into()))
    }

    /// Sets this object's value of a gauge, until its next applied plan. The values of objects that
    /// set one series are added.
    pub fn set_gauge(&mut self, name: &str, value: impl Into<f64>) -> MetricAction<'_> {
        MetricAction(self.push(Method::SetGauge { value: value.into() }, name.into()))
    }

    /// Adds an observation to a histogram, once the plan is applied.
    pub fn observe(&mut self, name: &str, value: impl Into<f64>) -> MetricAction<'_> {
        MetricAction(self.push(Method::Observe { value: value.into() }, name.into()))
    }

    /// The fields of the object's status that this plugin sets. Those that it set before and now
    /// leaves out are removed. The host fills `observedGeneration`.
    #[track_caller]
    pub fn status(&mut self, status: impl Serialize) {
        self.push(Method::Status, encode(&status));
    }

    /// Sets a condition to `true`, `false` or `None` (Unknown). It stays until it is set again or removed.
    pub fn condition(&mut self, r#type: &str, status: impl Into<Option<bool>>) -> ConditionAction<'_> {
        let status = status.into().map_or("Unknown", |status| if status { "True" } else { "False" });
        ConditionAction(self.push_fields(Method::Condition, &[("type", r#type), ("status", status)]))
    }

    /// Removes a condition that this plugin set.
    pub fn remove_condition(&mut self, r#type: &str) {
        self.push(Method::RemoveCondition, r#type.into());
    }

    /// Records a Normal event on the object once the plan is applied. Repeats are counted.
    pub fn event(&mut self, reason: &str, message: impl AsRef<str>) {
        self.push_fields(Method::Event, &[("reason", reason), ("message", message.as_ref())]);
    }

    /// Records a Warning event on the object once the plan is applied.
    pub fn warning(&mut self, reason: &str, message: impl AsRef<str>) {
        self.push_fields(
            Method::Event,
            &[("type", "Warning"), ("reason", reason), ("message", message.as_ref())],
        );
    }

    fn push_fields(&mut self, method: Method, fields: &[(&str, &str)]) -> &mut Options {
        let options = self.push(method, String::new());
        options.extend(fields.iter().map(|&(name, value)| (name.to_owned(), Value::from(value))));
        options
    }

    /// Reconciles the object again after this long, at the latest. The shortest of several wins.
    pub fn requeue_after(&mut self, delay: Duration) {
        self.push(Method::RequeueAfter { milliseconds: crate::failure::milliseconds(delay) }, String::new());
    }

    /// Applies the plan, then reconciles the object again with backoff.
    pub fn retry(&mut self, reason: impl Into<String>) {
        self.push(Method::Retry, reason.into());
    }

    /// Clean-up is done: removes the plugin's finalizer, after all other writes.
    pub fn release(&mut self) {
        self.push(Method::Release, String::new());
    }
}
