//! Lets a test look into a plan.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::action::{Action, Method};
use crate::host::matching::{parse, without_nulls};
use crate::kind::{Kind, Reference};
use crate::object::decode_object;
use crate::plan::Plan;

/// For tests. These do not exist in a module.
impl Plan {
    /// Every action in order, each as `{"ACTION": SUBJECT}` with its `options` if it has any:
    /// `{"child": {…}, "options": {"adopt": true}}`, `{"requeueAfter": 30000}`, `{"release": true}`.
    /// A patch has its text under `with`. A metric reads `{"count": NAME, "labels": {…}, "value": 1.0}`.
    pub fn actions(&self) -> Vec<Value> {
        self.actions.iter().map(show).collect()
    }

    /// The objects of this kind that `child` and `create` were given, without their nulls.
    ///
    /// # Panics
    /// If one does not fit `T`.
    pub fn wanted_children<T: DeserializeOwned>(&self, kind: Kind<T>) -> Vec<T> {
        let children =
            self.actions.iter().filter(|action| matches!(action.method, Method::Child | Method::Create));
        children
            .filter(|action| *Reference::of_text(&action.subject).kind() == kind)
            .map(|action| without_nulls(parse(&action.subject)).to_string())
            .map(|text| decode_object(&text).unwrap_or_else(|failure| panic!("{failure}")))
            .collect()
    }

    /// What `status` was last given.
    pub fn wanted_status(&self) -> Option<Value> {
        self.actions
            .iter()
            .rfind(|action| action.method == Method::Status)
            .map(|action| parse(&action.subject))
    }

    /// The condition of this type, as it was last set: `type`, `status`, `reason` and `message`.
    pub fn wanted_condition(&self, r#type: &str) -> Option<Value> {
        let is_it = |action: &&Action| action.method == Method::Condition && action.options["type"] == r#type;
        self.actions.iter().rfind(is_it).map(|action| json!(action.options))
    }

    /// Whether `release` was called.
    pub fn is_released(&self) -> bool {
        self.actions.iter().any(|action| action.method == Method::Release)
    }
}

fn show(Action { method, subject, options, .. }: &Action) -> Value {
    let mut shown = match method {
        Method::Child => json!({"child": parse(subject)}),
        Method::Create => json!({"create": parse(subject)}),
        Method::Keep => json!({"keep": parse(subject)}),
        Method::Prune => json!({"prune": parse(subject)}),
        Method::Orphan => json!({"orphan": parse(subject)}),
        Method::Apply => json!({"apply": parse(subject)}),
        Method::Unapply => json!({"unapply": parse(subject)}),
        Method::Patch { patch } => json!({"patch": parse(subject), "with": parse(patch)}),
        Method::Delete => json!({"delete": parse(subject)}),
        Method::Status => json!({"status": parse(subject)}),
        Method::Condition => return json!({"condition": options}),
        Method::RemoveCondition => json!({"removeCondition": subject}),
        Method::Event => return json!({"event": options}),
        Method::RequeueAfter { milliseconds } => json!({"requeueAfter": milliseconds}),
        Method::Retry => json!({"retry": subject}),
        Method::Release => json!({"release": true}),
        Method::Evict => json!({"evict": parse(subject)}),
        Method::Count { value } => return json!({"count": subject, "labels": options, "value": value}),
        Method::SetGauge { value } => return json!({"setGauge": subject, "labels": options, "value": value}),
        Method::Observe { value } => return json!({"observe": subject, "labels": options, "value": value}),
    };
    if !options.is_empty() {
        shown["options"] = json!(options);
    }
    shown
}
