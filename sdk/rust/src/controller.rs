//! A controller: its entry in the manifest, and the handler for each state of an object.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::access::{Access, Cache, SpecialVerb};
use crate::action::Options;
use crate::config::NoConfig;
use crate::failure::Result;
use crate::kind::Kind;
use crate::mistakes::{Declared, Use};
use crate::pattern::{Kinds, Pattern};
use crate::plan::Plan;
use crate::projection::Projection;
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

/// A controller as the manifest has it.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Declaration {
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub owns: Vec<Access>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reads: Vec<Access>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<Access>,
    #[serde(skip_serializing_if = "Options::is_empty")]
    pub questions: Options,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    special_verbs: Vec<Value>,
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

impl Declaration {
    pub fn kinds(&self) -> Declared {
        let own =
            self.target.iter().flat_map(|target| target.kinds.clone()).map(|kinds| (Use::Writes, kinds));
        let lists = [(Use::Owns, &self.owns), (Use::Writes, &self.writes), (Use::Reads, &self.reads)];
        let others =
            lists.into_iter().flat_map(|(used, list)| list.iter().map(move |it| (used, it.kinds.clone())));
        Declared(others.chain(own).collect())
    }
}

#[derive(Default, Serialize)]
pub(crate) struct Target {
    /// None if a singleton was given a selector or the like, which the host then refuses.
    #[serde(flatten)]
    pub kinds: Option<Kinds>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache: Option<Cache>,
    #[serde(skip_serializing_if = "Option::is_none")]
    projection: Option<Projection>,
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
        for line in
            plan.actions.iter().filter_map(|action| snapshot.declared.as_ref()?.complaint_about(action))
        {
            snapshot.log(log::Level::Warn, line);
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

impl<C> Controller<Value, C> {
    /// A controller with no object. `reconcile` runs when the plugin loads, on its timers, and when
    /// something that it read changes. A plugin can have one.
    pub fn singleton(reconcile: impl Fn(&Snapshot<C>, &mut Plan) -> Result<()> + 'static) -> Self {
        Self::of(None, Box::new(reconcile))
    }
}

impl<T: DeserializeOwned, C> Controller<T, C> {
    /// A controller for a kind. `reconcile` gets each live object, and never a dying one.
    pub fn new(
        kind: Kind<T>,
        reconcile: impl Fn(T, &Snapshot<C>, &mut Plan) -> Result<()> + 'static,
    ) -> Self {
        Self::of(Some(Kinds::One(kind.read_as())), erase(reconcile))
    }

    /// A controller for each kind that matches a pattern. The handler's type says how objects are read.
    pub fn matching(
        pattern: Pattern,
        reconcile: impl Fn(T, &Snapshot<C>, &mut Plan) -> Result<()> + 'static,
    ) -> Self {
        Self::of(Some(Kinds::Matching(pattern)), erase(reconcile))
    }

    fn of(kinds: Option<Kinds>, reconcile: Handler<C>) -> Self {
        let target = kinds.map(|kinds| Target { kinds: Some(kinds), ..Target::default() });
        Self {
            declaration: Declaration { target, ..Declaration::default() },
            handlers: Handlers { reconcile, cleanup: None, tombstone: None },
            object: PhantomData,
        }
    }

    fn target(&mut self) -> &mut Target {
        self.declaration.target.get_or_insert_default()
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

    /// Adds a kind of its children. Here and below, a [`Pattern`] adds many.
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

    /// Lets [`Snapshot::token`] ask for tokens of the ServiceAccounts of these names, or of any with `*`.
    pub fn tokens(mut self, names: impl IntoIterator<Item: Into<String>>) -> Self {
        let names = names.into_iter().map(Into::<String>::into).collect();
        self.declaration.questions.insert("tokens".into(), names);
        self
    }

    /// Lets it call [`Snapshot::review_access`].
    pub fn access_reviews(mut self) -> Self {
        self.declaration.questions.insert("accessReviews".into(), true.into());
        self
    }

    /// Lets it call [`Snapshot::pod_log`].
    pub fn pod_logs(mut self) -> Self {
        self.declaration.questions.insert("podLogs".into(), true.into());
        self
    }

    /// Adds an RBAC verb that its writes need, for `tholepin rbac` to print.
    pub fn special_verb(mut self, verb: SpecialVerb) -> Self {
        self.declaration.special_verbs.push(verb.0.into());
        self
    }

    /// What the host keeps of the reconciled objects: [`Cache::Full`] or [`Cache::Metadata`].
    pub fn cache(mut self, cache: Cache) -> Self {
        self.target().cache = Some(cache).filter(|&cache| cache != Cache::Full);
        self
    }

    /// The fields of the reconciled objects that the handlers read. They are given no others.
    pub fn projection(mut self, projection: impl Into<Projection>) -> Self {
        self.target().projection = Some(projection.into());
        self
    }

    /// Only objects whose labels match.
    pub fn labels(mut self, selector: impl Into<Selector>) -> Self {
        self.target().labels = Some(selector.into());
        self
    }

    /// Only objects whose annotations match.
    pub fn annotations(mut self, selector: impl Into<Selector>) -> Self {
        self.target().annotations = Some(selector.into());
        self
    }

    /// Only objects whose annotations match one of these selectors, in place of [`annotations`](Self::annotations).
    pub fn any_annotations(self, selectors: impl IntoIterator<Item: Into<Selector>>) -> Self {
        self.annotations(
            selectors.into_iter().map(|selector| Into::<Selector>::into(selector).0).collect::<Value>(),
        )
    }

    /// Only objects that have this value at a dotted path, such as `spec.nodeName`.
    pub fn field(mut self, path: impl Into<String>, value: impl Into<Value>) -> Self {
        self.target().fields.insert(path.into(), value.into());
        self
    }

    /// Only these changes of an object bring a reconcile. The default is any change.
    pub fn triggers(mut self, triggers: impl IntoIterator<Item = Trigger>) -> Self {
        self.target().triggers = Some(triggers.into_iter().collect());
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
