//! A controller: its entry in the manifest, and the handler for each state of an object.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::action::Subresource;
use crate::config::NoConfig;
use crate::failure::Result;
use crate::kind::Kind;
use crate::plan::Plan;
use crate::query::Selector;
use crate::snapshot::Snapshot;
use crate::state::State;

/// A change of an object that brings a reconcile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Trigger {
    /// Of its spec.
    Generation,
    /// Of its labels.
    Labels,
    /// Of its annotations.
    Annotations,
}

/// What the host keeps of a kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Cache {
    /// Whole objects.
    #[default]
    Full,
    /// Only `metadata`, and so that is all that reads give.
    Metadata,
    /// Nothing: every read asks the API server, and a change wakes nothing.
    None,
}

/// A way to change an object that the controller does not own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Verb {
    /// `apply` and `unapply`.
    Apply,
    /// `patch`.
    Patch,
    /// `delete`.
    Delete,
}

/// An entry of `owns`, `reads` or `writes` with options. A bare [`Kind`] converts to one without.
#[derive(Clone, Debug, Serialize)]
#[must_use]
pub struct Access {
    #[serde(flatten)]
    pub(crate) kind: Kind,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    optional: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    selector: Option<Selector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache: Option<Cache>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    verbs: Vec<Verb>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    subresources: Vec<Subresource>,
}

impl Access {
    /// Access to a kind, with the default options.
    pub fn new<T>(kind: Kind<T>) -> Self {
        let kind = kind.read_as();
        Self { kind, optional: false, selector: None, cache: None, verbs: vec![], subresources: vec![] }
    }

    /// The kind need not exist. Until it does, reads find nothing and writes fail.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }

    /// The plugin sees only objects whose labels match, and its children must match.
    pub fn selector(self, selector: impl Into<Selector>) -> Self {
        Self { selector: Some(selector.into()), ..self }
    }

    /// What the host keeps of the kind.
    pub fn cache(self, cache: Cache) -> Self {
        Self { cache: Some(cache).filter(|&cache| cache != Cache::Full), ..self }
    }

    /// Under `writes`: how it changes these objects. The default is [`Verb::Apply`].
    pub fn verbs(self, verbs: impl IntoIterator<Item = Verb>) -> Self {
        Self { verbs: verbs.into_iter().collect(), ..self }
    }

    /// Under `writes`: the subresources that it writes.
    pub fn subresources(self, subresources: impl IntoIterator<Item = Subresource>) -> Self {
        Self { subresources: subresources.into_iter().collect(), ..self }
    }
}

impl<T> From<Kind<T>> for Access {
    fn from(kind: Kind<T>) -> Self {
        Self::new(kind)
    }
}

/// A controller as the manifest has it.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Declaration {
    #[serde(rename = "for")]
    pub target: Target,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owns: Vec<Access>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Access>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Access>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    finalizer: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    tombstones: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    previous: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure_condition: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    resync: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Target {
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    labels: Option<Selector>,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<Selector>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    fields: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    triggers: Option<Vec<Trigger>>,
}

type Handler<C> = Box<dyn Fn(&Snapshot<C>, &mut Plan) -> Result<()>>;

/// A controller's handlers, with the type of its objects erased.
pub(crate) struct Handlers<C> {
    reconcile: Handler<C>,
    cleanup: Option<Handler<C>>,
    tombstone: Option<Handler<C>>,
}

impl<C> Handlers<C> {
    pub fn run(&self, snapshot: &Snapshot<C>) -> Result<Plan> {
        let handler = match snapshot.state() {
            State::Live => Some(&self.reconcile),
            State::Deleting => self.cleanup.as_ref(),
            State::Unselected => self.cleanup.as_ref().or(self.tombstone.as_ref()),
            State::Gone => self.tombstone.as_ref(),
        };
        let mut plan = Plan::new();
        match handler {
            Some(handler) => handler(snapshot, &mut plan)?,
            // An earlier version's finalizer must not hold the object for ever.
            None if snapshot.state() != State::Gone => plan.release(),
            None => {}
        }
        Ok(plan)
    }
}

/// Reconciles the objects of one kind, read as `T`, under a config of type `C`.
#[must_use]
pub struct Controller<T = Value, C = NoConfig> {
    pub(crate) declaration: Declaration,
    pub(crate) handlers: Handlers<C>,
    object: PhantomData<fn(T)>,
}

fn erase<T: DeserializeOwned, C>(
    handler: impl Fn(T, &Snapshot<C>, &mut Plan) -> Result<()> + 'static,
) -> Handler<C> {
    Box::new(move |snapshot, plan| handler(snapshot.object()?, snapshot, plan))
}

impl<T: DeserializeOwned, C> Controller<T, C> {
    /// A controller for a kind. `reconcile` gets each live object, and never a dying one.
    pub fn new(
        kind: Kind<T>,
        reconcile: impl Fn(T, &Snapshot<C>, &mut Plan) -> Result<()> + 'static,
    ) -> Self {
        let kind = kind.read_as();
        Self {
            declaration: Declaration {
                target: Target {
                    kind,
                    labels: None,
                    annotations: None,
                    fields: BTreeMap::new(),
                    triggers: None,
                },
                owns: vec![],
                reads: vec![],
                writes: vec![],
                finalizer: false,
                tombstones: false,
                previous: false,
                failure_condition: None,
                resync: None,
            },
            handlers: Handlers { reconcile: erase(reconcile), cleanup: None, tombstone: None },
            object: PhantomData,
        }
    }

    /// Runs when an object is being deleted or is no longer selected. A finalizer holds the
    /// object until the handler calls [`Plan::release`].
    pub fn cleanup(mut self, handler: impl Fn(T, &Snapshot<C>, &mut Plan) -> Result<()> + 'static) -> Self {
        self.declaration.finalizer = true;
        self.handlers.cleanup = Some(erase(handler));
        self
    }

    /// Runs with the last state of an object that is gone or, without `cleanup`, no longer selected.
    /// It is best effort: a restart of the host forgets it.
    pub fn tombstone(mut self, handler: impl Fn(T, &Snapshot<C>, &mut Plan) -> Result<()> + 'static) -> Self {
        self.declaration.tombstones = true;
        self.handlers.tombstone = Some(erase(handler));
        self
    }

    /// Adds a kind of its children.
    pub fn owns(mut self, kind: impl Into<Access>) -> Self {
        self.declaration.owns.push(kind.into());
        self
    }

    /// Adds a kind that it looks at.
    pub fn reads(mut self, kind: impl Into<Access>) -> Self {
        self.declaration.reads.push(kind.into());
        self
    }

    /// Adds a kind that it changes without owning.
    pub fn writes(mut self, kind: impl Into<Access>) -> Self {
        self.declaration.writes.push(kind.into());
        self
    }

    /// Only objects whose labels match.
    pub fn labels(mut self, selector: impl Into<Selector>) -> Self {
        self.declaration.target.labels = Some(selector.into());
        self
    }

    /// Only objects whose annotations match.
    pub fn annotations(mut self, selector: impl Into<Selector>) -> Self {
        self.declaration.target.annotations = Some(selector.into());
        self
    }

    /// Only objects that have this value at a dotted path, such as `spec.nodeName`.
    pub fn field(mut self, path: impl Into<String>, value: impl Into<Value>) -> Self {
        self.declaration.target.fields.insert(path.into(), value.into());
        self
    }

    /// Only these changes of an object bring a reconcile. The default is any change.
    pub fn triggers(mut self, triggers: impl IntoIterator<Item = Trigger>) -> Self {
        self.declaration.target.triggers = Some(triggers.into_iter().collect());
        self
    }

    /// Has the host remember each object for [`Snapshot::previous`].
    pub fn previous(mut self) -> Self {
        self.declaration.previous = true;
        self
    }

    /// A condition, such as `Ready`, that the host sets to False when a call or a write fails.
    pub fn failure_condition(mut self, r#type: impl Into<String>) -> Self {
        self.declaration.failure_condition = Some(r#type.into());
        self
    }

    /// Reconciles every object this often, changed or not.
    pub fn resync(mut self, period: Duration) -> Self {
        let milliseconds = crate::failure::milliseconds(period);
        let units = [(3_600_000, "h"), (60_000, "m"), (1000, "s")];
        let (size, unit) =
            units.into_iter().find(|&(size, _)| milliseconds.is_multiple_of(size)).unwrap_or((1, "ms"));
        self.declaration.resync = Some(format!("{}{unit}", milliseconds / size));
        self
    }
}
