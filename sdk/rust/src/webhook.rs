//! An admission webhook: its entry in the manifest, and its handler.

use std::any::TypeId;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::access::Access;
use crate::action::Subresource;
use crate::admission::{Admission, Change, Operation};
use crate::config::NoConfig;
use crate::failure::Result;
use crate::json::encode;
use crate::kind::Kind;
use crate::query::Selector;
use crate::snapshot::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum WebhookType {
    Mutating,
    Validating,
}

#[derive(Serialize)]
pub(crate) struct Target {
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<Selector>,
}

/// From the contract's request to its answer.
type Handler<C> = Box<dyn Fn(String, &Snapshot<C>) -> Result<String>>;

/// Judges the API server's requests for one kind, under a config of type `C`.
///
/// A handler's error is no denial: the webhook's failure policy decides what becomes of the request.
#[derive(Serialize)]
#[serde(rename_all = "camelCase", bound = "")]
#[must_use]
pub struct Webhook<C = NoConfig> {
    pub(crate) r#type: WebhookType,
    #[serde(rename = "for")]
    pub(crate) target: Target,
    #[serde(skip_serializing_if = "Option::is_none")]
    operations: Option<Vec<Operation>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subresources: Vec<Subresource>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace_selector: Option<Selector>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) reads: Vec<Access>,
    #[serde(skip)]
    pub(crate) handler: Handler<C>,
}

impl<C> Webhook<C> {
    /// A webhook that can change an object before it is stored. Only what `mutate` changes is patched, so
    /// fields that `T` lacks survive. It may get its own result again, and must then change nothing.
    pub fn mutating<T: Serialize + DeserializeOwned + 'static>(
        kind: Kind<T>,
        mutate: impl Fn(&mut T, &Snapshot<C>, &mut Admission) -> Result<()> + 'static,
    ) -> Self {
        let handler = move |request, snapshot: &Snapshot<C>| {
            let (mut object, mut admission) = (snapshot.object::<T>()?, Admission::new(request));
            let before = encode(&object);
            mutate(&mut object, snapshot, &mut admission)?;
            let after = encode(&object);
            // Plain JSON lacks no field, so the host can compare with the object that it has.
            let is_typed = TypeId::of::<T>() != TypeId::of::<Value>();
            let change = (before != after).then(|| Change { before: is_typed.then_some(before), after });
            Ok(admission.answer(change))
        };
        Self::of(WebhookType::Mutating, kind.read_as(), Box::new(handler))
    }

    /// A webhook that allows or denies a request. `validate` gets the object as it would be stored, or
    /// the one that would be deleted.
    pub fn validating<T: DeserializeOwned>(
        kind: Kind<T>,
        validate: impl Fn(T, &Snapshot<C>, &mut Admission) -> Result<()> + 'static,
    ) -> Self {
        let handler = move |request, snapshot: &Snapshot<C>| {
            let mut admission = Admission::new(request);
            validate(snapshot.object()?, snapshot, &mut admission)?;
            Ok(admission.answer(None))
        };
        Self::of(WebhookType::Validating, kind.read_as(), Box::new(handler))
    }

    fn of(r#type: WebhookType, kind: Kind, handler: Handler<C>) -> Self {
        Self {
            r#type,
            target: Target { kind, labels: None },
            operations: None,
            subresources: vec![],
            namespace_selector: None,
            reads: vec![],
            handler,
        }
    }

    /// Only objects whose labels match.
    pub fn labels(mut self, selector: impl Into<Selector>) -> Self {
        self.target.labels = Some(selector.into());
        self
    }

    /// Only objects in namespaces whose labels match.
    pub fn namespace_selector(self, selector: impl Into<Selector>) -> Self {
        Self { namespace_selector: Some(selector.into()), ..self }
    }

    /// The requests that it judges. The default is creates and updates. A mutating webhook cannot judge deletes.
    pub fn operations(self, operations: impl IntoIterator<Item = Operation>) -> Self {
        Self { operations: Some(operations.into_iter().collect()), ..self }
    }

    /// Also judges writes to these, of `Status`, `Resize` and `EphemeralContainers`.
    pub fn subresources(self, subresources: impl IntoIterator<Item = Subresource>) -> Self {
        Self { subresources: subresources.into_iter().collect(), ..self }
    }

    /// Adds a kind that it looks at. It cannot be a pattern.
    pub fn reads(mut self, kind: impl Into<Access>) -> Self {
        self.reads.push(kind.into());
        self
    }
}
