//! The actions of a plan and their options. Each action offers only the options that it takes,
//! and an option at its default is left out.

use std::panic::Location;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Map, Value, json};

/// A JSON object that is still being filled in.
pub(crate) type Options = Map<String, Value>;

/// One call of the contract. Objects, references and kinds are JSON text already.
#[derive(Clone, Debug)]
pub(crate) struct Action {
    pub method: Method,
    pub subject: String,
    pub options: Options,
    /// Where the author's code has asked for it.
    pub place: &'static Location<'static>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Method {
    Child,
    Create,
    Keep,
    Prune,
    Orphan,
    Apply,
    Unapply,
    Patch { patch: String },
    Delete,
    Status,
    Condition,
    RemoveCondition,
    Event,
    RequeueAfter { milliseconds: u64 },
    Retry,
    Release,
    Evict,
    Count { value: f64 },
    SetGauge { value: f64 },
    Observe { value: f64 },
}

/// What happens to a child that differs from what is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Strategy {
    /// It is updated.
    #[default]
    InPlace,
    /// It is deleted and made again, when the wanted object has changed. For pods and Jobs.
    Recreate,
    /// It is left as it is. For a generated password.
    CreateOnly,
    /// It is updated, but a field outside `metadata` counts as up to date while the plugin owns it,
    /// whatever its value. For large children with a hash of their values in an annotation.
    ByMetadata,
}

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum Propagation {
    /// They go after it.
    #[default]
    Background,
    /// They go before it.
    Foreground,
    /// They stay.
    Orphan,
}

/// A part of an object that is written by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Subresource {
    /// Its `status`.
    Status,
    /// Its `spec.replicas`.
    Scale,
    /// A CertificateSigningRequest's `status.conditions`.
    Approval,
    /// A pod's `spec.nodeName`.
    Binding,
    /// The resources of a pod's `spec.containers`.
    Resize,
    /// A pod's `spec.ephemeralContainers`.
    #[serde(rename = "ephemeralcontainers")]
    EphemeralContainers,
}

/// The format of a patch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum PatchType {
    /// A JSON merge patch (RFC 7386).
    #[default]
    Merge,
    /// A list of operations (RFC 6902).
    Json,
    /// A strategic merge patch, for built-in kinds.
    Strategic,
}

/// What `apply` does when the object does not exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum IfAbsent {
    /// Makes it.
    #[default]
    Create,
    /// Nothing.
    Skip,
}

/// What happens to the rest of a plan when a write fails.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum OnError {
    /// It is not applied.
    #[default]
    Stop,
    /// It is applied, and the reconcile fails at the end.
    Continue,
}

/// How a child is treated, for `roll` and `outdated_with`. A bare [`Strategy`] converts to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChildOptions {
    pub(crate) strategy: Strategy,
    adopt: bool,
    on_error: OnError,
}

impl ChildOptions {
    /// Also takes an object of this name that has no controller.
    #[must_use]
    pub fn adopt(self) -> Self {
        Self { adopt: true, ..self }
    }

    /// What happens to the rest of the plan if the child's write fails.
    #[must_use]
    pub fn on_error(self, on_error: OnError) -> Self {
        Self { on_error, ..self }
    }

    pub(crate) fn to_options(self) -> Options {
        let mut options = Options::new();
        set(&mut options, "strategy", self.strategy);
        set(&mut options, "adopt", self.adopt);
        set(&mut options, "onError", self.on_error);
        options
    }
}

impl From<Strategy> for ChildOptions {
    fn from(strategy: Strategy) -> Self {
        Self { strategy, ..Self::default() }
    }
}

/// The options of [`Plan::create_with_options`](crate::Plan::create_with_options). They are an argument,
/// because that call returns the child's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct CreateOptions(pub(crate) ChildOptions);

impl CreateOptions {
    /// How `child` and `outdated` will treat the child later.
    pub fn strategy(self, strategy: Strategy) -> Self {
        Self(ChildOptions { strategy, ..self.0 })
    }

    /// What happens to the rest of the plan if this write fails.
    pub fn on_error(self, on_error: OnError) -> Self {
        Self(self.0.on_error(on_error))
    }
}

fn set<T: Serialize + Default + PartialEq>(options: &mut Options, name: &str, value: T) {
    if value == T::default() {
        options.remove(name);
    } else {
        options.insert(name.into(), json!(value));
    }
}

macro_rules! option {
    (propagation) => {
        /// What happens to the dependents of what is deleted.
        pub fn propagation(self, propagation: Propagation) -> Self {
            set(self.0, "propagation", propagation);
            self
        }
    };
    (subresource) => {
        /// Writes this part of the object.
        pub fn subresource(self, subresource: Subresource) -> Self {
            set(self.0, "subresource", Some(subresource));
            self
        }
    };
    (grace_period) => {
        /// How long a pod has to end, rounded up to whole seconds. Zero ends it at once.
        pub fn grace_period(self, period: Duration) -> Self {
            set(self.0, "gracePeriodSeconds", Some(crate::time::seconds(period)));
            self
        }
    };
    (guards) => {
        /// Only if the object is still as this call read it. Otherwise the host reconciles again.
        pub fn if_unchanged(self) -> Self {
            set(self.0, "ifUnchanged", true);
            self
        }

        option!(on_error);
    };
    (on_error) => {
        /// What happens to the rest of the plan if this write fails.
        pub fn on_error(self, on_error: OnError) -> Self {
            set(self.0, "onError", on_error);
            self
        }
    };
}

/// The options of [`Plan::child`](crate::Plan::child).
pub struct ChildAction<'a>(pub(crate) &'a mut Options);

impl ChildAction<'_> {
    option!(on_error);

    /// What happens when the child differs from what is wanted.
    pub fn strategy(self, strategy: Strategy) -> Self {
        set(self.0, "strategy", strategy);
        self
    }

    /// Also takes an object of this name that has no controller.
    pub fn adopt(self) -> Self {
        set(self.0, "adopt", true);
        self
    }
}

/// The options of [`Plan::prune`](crate::Plan::prune).
pub struct PruneAction<'a>(pub(crate) &'a mut Options);

impl PruneAction<'_> {
    option!(propagation);
}

/// The options of [`Plan::apply`](crate::Plan::apply).
pub struct ApplyAction<'a>(pub(crate) &'a mut Options);

impl ApplyAction<'_> {
    option!(subresource);
    option!(guards);

    /// What happens when the object does not exist.
    pub fn if_absent(self, if_absent: IfAbsent) -> Self {
        set(self.0, "ifAbsent", if_absent);
        self
    }
}

/// The options of [`Plan::unapply`](crate::Plan::unapply).
pub struct UnapplyAction<'a>(pub(crate) &'a mut Options);

impl UnapplyAction<'_> {
    option!(subresource);
    option!(guards);
}

/// The options of [`Plan::patch`](crate::Plan::patch).
pub struct PatchAction<'a>(pub(crate) &'a mut Options);

impl PatchAction<'_> {
    option!(subresource);
    option!(guards);

    /// The format of the patch.
    pub fn patch_type(self, patch_type: PatchType) -> Self {
        set(self.0, "patchType", patch_type);
        self
    }
}

/// The options of [`Plan::delete`](crate::Plan::delete).
pub struct DeleteAction<'a>(pub(crate) &'a mut Options);

impl DeleteAction<'_> {
    option!(propagation);
    option!(grace_period);
    option!(guards);
}

/// The options of [`Plan::evict`](crate::Plan::evict).
pub struct EvictAction<'a>(pub(crate) &'a mut Options);

impl EvictAction<'_> {
    option!(grace_period);
    option!(guards);
}

/// The labels of [`Plan::count`](crate::Plan::count), `set_gauge` and `observe`.
pub struct MetricAction<'a>(pub(crate) &'a mut Options);

impl MetricAction<'_> {
    /// Gives one of the labels that the metric declares its value.
    pub fn label(self, name: &str, value: impl Into<String>) -> Self {
        self.0.insert(name.into(), Value::String(value.into()));
        self
    }
}

/// The optional parts of [`Plan::condition`](crate::Plan::condition).
pub struct ConditionAction<'a>(pub(crate) &'a mut Options);

impl ConditionAction<'_> {
    /// Why, as one word in CamelCase.
    pub fn reason(self, reason: impl Into<String>) -> Self {
        set(self.0, "reason", reason.into());
        self
    }

    /// Why, for a person.
    pub fn message(self, message: impl Into<String>) -> Self {
        set(self.0, "message", message.into());
        self
    }
}
