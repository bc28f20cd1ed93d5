//! The actions of a plan and their options. Their serialised form is what test cases expect.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use super::wanted::Wanted;
use crate::document;
use crate::manifest::{Subresource, is_default};
use crate::metric::Sample;
use crate::object::Reference;
use crate::pattern::KindOrPattern;
use crate::units::Span;
use crate::{names, text};

/// One thing that a plugin wants. The WIT documents each.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Action {
    Child {
        object: Wanted,
        #[serde(flatten)]
        options: ChildOptions,
    },
    Create {
        object: Wanted,
        #[serde(flatten)]
        options: CreateOptions,
    },
    Keep(Reference),
    Prune {
        #[serde(flatten)]
        kind: KindOrPattern,
        #[serde(flatten)]
        options: PruneOptions,
    },
    Orphan(Reference),
    Apply {
        object: Wanted,
        #[serde(flatten)]
        options: ApplyOptions,
    },
    Unapply {
        #[serde(flatten)]
        target: Reference,
        #[serde(flatten)]
        options: UnapplyOptions,
    },
    Patch {
        #[serde(flatten)]
        target: Reference,
        patch: Value,
        #[serde(flatten)]
        options: PatchOptions,
    },
    Delete {
        #[serde(flatten)]
        target: Reference,
        #[serde(flatten)]
        options: DeleteOptions,
    },
    Status(Map<String, Value>),
    Condition(Condition),
    RemoveCondition(String),
    Event(Event),
    RequeueAfter(Span),
    Retry(String),
    Release,
    Evict {
        #[serde(flatten)]
        target: Reference,
        #[serde(flatten)]
        options: EvictOptions,
    },
    Count(Sample),
    SetGauge(Sample),
    Observe(Sample),
}

impl Action {
    /// Its name in the WIT.
    pub fn name(&self) -> &'static str {
        match self {
            Action::Child { .. } => "child",
            Action::Create { .. } => "create",
            Action::Keep(_) => "keep",
            Action::Prune { .. } => "prune",
            Action::Orphan(_) => "orphan",
            Action::Apply { .. } => "apply",
            Action::Unapply { .. } => "unapply",
            Action::Patch { .. } => "patch",
            Action::Delete { .. } => "delete",
            Action::Status(_) => "status",
            Action::Condition(_) => "condition",
            Action::RemoveCondition(_) => "remove-condition",
            Action::Event(_) => "event",
            Action::RequeueAfter(_) => "requeue-after",
            Action::Retry(_) => "retry",
            Action::Release => "release",
            Action::Evict { .. } => "evict",
            Action::Count(_) => "count",
            Action::SetGauge(_) => "set-gauge",
            Action::Observe(_) => "observe",
        }
    }

    /// Whether the plan goes on even if the host itself cannot send this action's write.
    pub(super) fn is_tolerant(&self) -> bool {
        OnError::Continue
            == match self {
                Action::Child { options, .. } => options.on_error,
                Action::Create { options, .. } => options.on_error,
                Action::Evict { options, .. } => options.on_error,
                _ => OnError::Stop,
            }
    }

    /// The object that it names, if it names one.
    pub fn target(&self) -> Option<Reference> {
        match self {
            Action::Child { object, .. } | Action::Create { object, .. } | Action::Apply { object, .. } => {
                Some(object.reference())
            }
            Action::Keep(target)
            | Action::Orphan(target)
            | Action::Unapply { target, .. }
            | Action::Patch { target, .. }
            | Action::Delete { target, .. }
            | Action::Evict { target, .. } => Some(target.clone()),
            _ => None,
        }
    }
}

/// Declares sets of options: every field may be left out, and an unknown one is refused.
macro_rules! options {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty),* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name {
            $(#[serde(skip_serializing_if = "is_default")] pub $field: $type),*
        }
    )*};
}

options! {
    /// The options of `child` and `outdated`.
    ChildOptions { strategy: Strategy, adopt: bool, on_error: OnError }
    /// The options of `create`.
    CreateOptions { strategy: Strategy, on_error: OnError }
    /// The options of `prune`.
    PruneOptions { propagation: Propagation }
    /// The options of `apply`.
    ApplyOptions { subresource: Option<Subresource>, if_unchanged: bool, if_absent: IfAbsent, on_error: OnError }
    /// The options of `unapply`.
    UnapplyOptions { subresource: Option<Subresource>, if_unchanged: bool, on_error: OnError }
    /// The options of `patch`.
    PatchOptions { patch_type: PatchType, subresource: Option<Subresource>, if_unchanged: bool, on_error: OnError }
    /// The options of `delete`.
    DeleteOptions { propagation: Propagation, grace_period_seconds: Option<u32>, if_unchanged: bool, on_error: OnError }
    /// The options of `evict`.
    EvictOptions { grace_period_seconds: Option<u32>, if_unchanged: bool, on_error: OnError }
}

/// What happens to a child that differs from what is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Strategy {
    /// It is updated.
    #[default]
    InPlace,
    /// It is deleted and made again, if what is wanted has changed.
    Recreate,
    /// It is left as it is.
    CreateOnly,
    /// It is updated, but its values are compared only within `metadata`.
    ByMetadata,
}

/// What happens to the dependents of a deleted object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Propagation {
    /// The dependents are deleted after the object.
    #[default]
    Background,
    /// The dependents are deleted before the object.
    Foreground,
    /// The dependents are kept.
    Orphan,
}

/// What `apply` does when its object does not exist.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum IfAbsent {
    /// Create it.
    #[default]
    Create,
    /// Nothing.
    Skip,
}

/// What a refused write does to the rest of the plan.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OnError {
    /// The plan stops at that write.
    #[default]
    Stop,
    /// The plan continues, and fails at the end.
    Continue,
}

/// The format of a patch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PatchType {
    /// RFC 7386.
    #[default]
    Merge,
    /// RFC 6902.
    Json,
    /// Kubernetes' strategic merge, for built-in kinds.
    Strategic,
}

/// Whether a condition holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Truth {
    True,
    False,
    Unknown,
}

/// A condition, without the fields that the host fills.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// Such as `Ready`.
    #[serde(rename = "type")]
    pub name: String,
    /// Whether it holds.
    pub status: Truth,
    /// One word in CamelCase. If it is empty, the host makes one of the type and the status.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// A human-readable message.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

fn check_reason(reason: &str) -> Result<(), String> {
    if names::is_reason(reason) {
        return Ok(());
    }
    Err(format!("the reason {:?} must be one word in CamelCase", text::shorten(reason, 128)))
}

impl Condition {
    pub(super) fn checked(self) -> Result<Self, String> {
        if !names::is_qualified_name(&self.name) {
            return Err(format!(
                "{:?} is not a condition type such as Ready",
                text::shorten(&self.name, 128)
            ));
        }
        if !self.reason.is_empty() {
            check_reason(&self.reason)?;
        }
        // The most that the usual schema of a condition takes.
        Ok(Condition { message: text::shorten(&self.message, 32_768).into_owned(), ..self })
    }
}

/// Whether an event is cause for concern.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum EventType {
    #[default]
    Normal,
    Warning,
}

/// A Kubernetes Event on the reconciled object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Event {
    /// Normal or Warning.
    #[serde(rename = "type", default, skip_serializing_if = "is_default")]
    pub severity: EventType,
    /// One word in CamelCase.
    pub reason: String,
    /// A human-readable message.
    pub message: String,
}

impl Event {
    /// A Warning.
    pub fn warning(reason: &str, message: &str) -> Self {
        Event { severity: EventType::Warning, reason: reason.to_owned(), message: message.to_owned() }
    }

    pub(super) fn checked(self) -> Result<Self, String> {
        check_reason(&self.reason).map(|()| self)
    }
}

pub(super) fn parse<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    document::from_json(json).map_err(|error| error.0)
}
