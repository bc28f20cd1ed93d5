//! Checks a whole plan and turns it into writes. It sends nothing.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::task::Poll;
use std::time::Duration;

use super::action::{Action, Event, OnError, PatchType, Propagation};
use super::builder::Plan;
use super::children::Need;
use super::children::Taken;
use super::limits::LARGE_PLAN;
use super::place::{current_for_write, locate};
use super::status::StatusChange;
use super::write::{Operation, Write};
use super::{children, edits};
use crate::failure::{Failure, WRITE_FAILED};
use crate::inputs::{FailedWrite, State};
use crate::manifest::{Access, Cache, Subresource};
use crate::metric::{MetricType, Sample};
use crate::object::{Key, Kind, Reference};
use crate::pattern::KindOrPattern;
use crate::reads::{Place, Reads};
use crate::{child_kinds, ownership, singleton};

const CHILD_EDITED: &str = "ChildEdited";
/// How often to look again at a child that no watch reports on.
const POLL: Duration = Duration::from_secs(2);

/// All that it takes to carry out a plan, in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Writes {
    /// The object needs the finalizer for label-tracked children first.
    pub tracks_children: bool,
    /// The kinds that the object must list first, if it lacks one of them.
    pub kinds_before: Option<BTreeSet<Kind>>,
    /// In the plan's order.
    pub writes: Vec<Write>,
    /// Sent only if nothing has failed.
    pub prunes: Vec<Write>,
    /// The kinds that it lists in the end, if nothing has failed and those are fewer.
    pub kinds_after: Option<BTreeSet<Kind>>,
    /// What to make of the status.
    pub status: StatusChange,
    /// Remove the plugin's finalizer, if nothing has failed.
    pub release: bool,
    /// Recorded if nothing has failed.
    pub events: Vec<Event>,
    /// Applied to the plugin's metrics if nothing has failed.
    pub samples: Vec<Sample>,
    /// Requeue after this long.
    pub requeue_after: Option<Duration>,
    /// Requeue with backoff, for this reason.
    pub retry: Option<String>,
    /// A child's name is taken. The other writes go ahead, but nothing is deleted.
    pub taken: Option<Failure>,
    /// The other plugin that has taken that name, if one has.
    pub taken_by: Option<String>,
    /// The host cannot send a write that has `onError: continue`. The other writes go ahead.
    pub refused: Option<Failure>,
    /// The writes whose name is taken, or that were refused in that way.
    pub failed: Vec<FailedWrite>,
    /// About how much memory the plan takes.
    pub weight: usize,
    /// Writes that were left out because they would change nothing.
    pub saved: u64,
}

/// An action with its number and its object's place.
struct Step<'a> {
    label: (usize, &'static str),
    action: Action,
    /// It is an error only for an action that lets the plan go on.
    place: Result<Option<Place<'a>>, Failure>,
}

fn within(failure: Failure, (number, name): (usize, &str)) -> Failure {
    failure.within(format_args!("action {number} ({name})"))
}

/// The plan's actions with their target objects. Applies to the same object are merged into one.
fn steps(reads: &Reads, plan: Plan) -> Result<Vec<Step<'_>>, Failure> {
    let mut steps: Vec<Step> = Vec::with_capacity(plan.actions.len());
    let mut applies: HashMap<(Kind, Key, Option<Subresource>), usize> = HashMap::new();
    if !reads.config.patterns.is_empty() {
        let kinds: BTreeSet<Kind> =
            plan.actions.iter().filter_map(|action| Some(action.target()?.to_kind())).collect();
        reads.start_watches(kinds.iter());
    }
    for (index, action) in plan.actions.into_iter().enumerate() {
        let label = (index + 1, action.name());
        let child = matches!(
            action,
            Action::Child { .. } | Action::Create { .. } | Action::Keep(_) | Action::Orphan(_)
        );
        let located = action.target().map(|target| locate(reads, &target, child)).transpose();
        let place = located.map(Option::flatten);
        if let Err(failure) = &place {
            // Without patterns, an undeclared kind is the author's mistake, and no object's.
            let is_named = || {
                action.target().is_some_and(|target| {
                    reads.config.access(&target.to_kind()).is_some_and(|access| access.owned || !child)
                })
            };
            if !action.is_tolerant() || (reads.config.patterns.is_empty() && !is_named()) {
                return Err(within(failure.clone(), label));
            }
        }
        let subresource = match &action {
            Action::Child { .. } => Some(None),
            Action::Apply { options, .. } => Some(options.subresource),
            _ => None,
        };
        if let (Ok(Some(place)), Some(subresource)) = (&place, subresource) {
            let first = *applies
                .entry((place.access.kind.clone(), place.key.clone(), subresource))
                .or_insert(steps.len());
            if let Some(step) = steps.get_mut(first) {
                merge(&mut step.action, action);
                continue;
            }
        }
        steps.push(Step { label, action, place });
    }
    Ok(steps)
}

fn merge(first: &mut Action, later: Action) {
    match (&mut *first, later) {
        (Action::Apply { object, .. }, Action::Child { object: more, options }) => {
            object.merge(&more);
            *first = Action::Child { object: object.clone(), options };
        }
        (Action::Apply { object, options }, Action::Apply { object: more, options: also }) => {
            object.merge(&more);
            options.if_unchanged |= also.if_unchanged;
        }
        (
            Action::Child { object, .. },
            Action::Child { object: more, .. } | Action::Apply { object: more, .. },
        ) => {
            object.merge(&more);
        }
        _ => {}
    }
}

/// An object's group, kind and key. A plan may name it at another version than a prune finds it at.
type ObjectId = (String, String, Key);

fn object_id(kind: &Kind, key: &Key) -> ObjectId {
    (kind.group().to_owned(), kind.kind.clone(), key.clone())
}

/// The objects that a step may mean. A version that is not served does not say whether its kind is
/// namespaced, and a prune can still find the object at another version.
fn named_by(step: &Step, parent: &Key) -> Vec<ObjectId> {
    if let Ok(Some(place)) = &step.place {
        return vec![object_id(&place.access.kind, &place.key)];
    }
    let Some(target) = step.action.target() else { return Vec::new() };
    let namespace = target.namespace.as_deref().filter(|name| !name.is_empty()).or(parent.namespace());
    [namespace, None].map(|namespace| object_id(&target.to_kind(), &Key::new(namespace, &target.name))).into()
}

struct Resolver<'a> {
    reads: &'a Reads,
    out: Writes,
    /// Every object that an action names, which no prune takes.
    named: HashSet<ObjectId>,
    /// The kinds of the children that it names, for those that only a pattern declares.
    child_kinds: BTreeSet<Kind>,
    /// A second prune of a kind would find nothing, at the cost of the first.
    pruned: HashSet<Kind>,
}

impl Writes {
    /// Whether the plan leaves all children as they are, and names no label-tracked one.
    pub fn leaves_children_alone(&self) -> bool {
        !self.tracks_children && self.writes.is_empty()
    }
}

impl Resolver<'_> {
    fn come_back(&mut self, delay: Duration) {
        self.out.requeue_after = Some(self.out.requeue_after.map_or(delay, |known| known.min(delay)));
    }

    fn list_as_failed(&mut self, action: &str, kind: &Kind, key: &Key, failure: &Failure) {
        if self.out.failed.len() < FailedWrite::MOST {
            self.out.failed.push(FailedWrite::new(action, kind, key, failure));
        }
    }

    /// Goes on without the write to `target`.
    fn refuse(&mut self, target: &Reference, label: (usize, &'static str), failure: Failure) {
        let kind = target.to_kind();
        let served = self.reads.config.access(&kind).and_then(|_| self.reads.inputs.resource(&kind).ok()?);
        let namespace = target.namespace.as_deref().or(self.reads.subject.object.key().namespace());
        let key =
            Key::new(namespace.filter(|_| served.is_none_or(|resource| resource.namespaced)), &target.name);
        self.list_as_failed(label.1, &kind, &key, &failure);
        within(failure, label).defer(&mut self.out.refused);
    }

    fn sample(&mut self, of_type: MetricType, sample: Sample) -> Result<(), Failure> {
        sample.check(of_type, &self.reads.config.metrics).map_err(Failure::invalid_plan)?;
        self.out.samples.push(sample);
        Ok(())
    }

    fn note(&mut self, need: Need, place: &Place, label: (usize, &'static str), is_tolerant: bool) {
        let waits =
            matches!(&need, Need::Wait | Need::Change(Write { operation: Operation::Recreate(_), .. }));
        if waits && place.access.cache == Cache::None && self.reads.subject.state == State::Live {
            self.come_back(POLL);
        }
        match need {
            Need::Nothing => self.out.saved += 1,
            Need::Wait => {}
            Need::Edited if self.out.events.iter().any(|event| event.reason == CHILD_EDITED) => {}
            Need::Edited => {
                let message = format!(
                    "{place} has been edited, and the strategy recreate does not repair that: delete it to have it made again"
                );
                self.out.events.push(Event::warning(CHILD_EDITED, &message));
            }
            Need::Change(write) | Need::Mark(write) => {
                let on_error = if is_tolerant { OnError::Continue } else { write.on_error };
                self.out.writes.push(Write { action: Some(label), on_error, ..write })
            }
            Need::Taken(Taken { failure, by_plugin }) => {
                self.list_as_failed(label.1, &place.access.kind, &place.key, &failure);
                self.out.taken.get_or_insert(failure);
                self.out.taken_by = self.out.taken_by.take().or(by_plugin);
            }
        }
    }

    async fn on_object(&mut self, action: Action, place: &Place<'_>) -> Result<Option<Need>, Failure> {
        let reads = self.reads;
        let (parent, manager, state) = (&reads.subject.object, &reads.config.manager, reads.subject.state);

        Ok(Some(match action {
            Action::Keep(_) => return Ok(None),
            Action::Child { .. } | Action::Orphan(_) if state == State::Gone => return Ok(None),
            Action::Create { .. } if state != State::Live => return Ok(None),
            Action::Child { object, options } => children::need(reads, place, object, options).await?,
            Action::Create { object, options } => {
                let (body, _) = children::body(reads, place, object, options.strategy)?;
                if reads.get(place, false).await?.is_some() {
                    // An earlier create succeeded after all, or the name is taken by chance. Reconcile
                    // again to find out.
                    self.come_back(Duration::ZERO);
                    return Ok(None);
                }
                Need::Change(Write::at(
                    &place.resource,
                    &place.key,
                    manager,
                    Operation::Create { body, generated: true },
                ))
            }
            Action::Orphan(_) => match current_for_write(reads, place, false).await? {
                Some(child) if ownership::is_child(&reads.config, parent, &child) => {
                    let patch = Operation::Patch(PatchType::Merge, ownership::unmarking(parent, &child));
                    Need::Mark(Write::to(&place.resource, &child, manager, patch))
                }
                _ => Need::Nothing,
            },
            edit => edits::need(reads, place, edit).await?,
        }))
    }

    async fn step(&mut self, Step { label, action, place }: Step<'_>) -> Result<(), Failure> {
        if let Some(place) = place? {
            let (parent, state) = (&self.reads.subject.object, self.reads.subject.state);
            let grows =
                matches!(action, Action::Child { .. } | Action::Create { .. }) && state == State::Live;
            let is_tolerant = action.is_tolerant();
            if let Some(need) = self.on_object(action, &place).await? {
                if grows && !matches!(need, Need::Taken(_)) {
                    self.out.tracks_children |=
                        !ownership::reference_reaches(parent, &place.key) && !singleton::is(parent);
                    self.child_kinds.extend(place.access.by_pattern.then(|| place.access.kind.clone()));
                }
                self.note(need, &place, label, is_tolerant);
            }
            return Ok(());
        }
        match action {
            Action::Child { object, .. } | Action::Create { object, .. } | Action::Apply { object, .. } => {
                let kind = object.reference().to_kind().as_entry();
                return Err(Failure::transient(
                    WRITE_FAILED,
                    format!("the kind {kind} does not exist: install its CRD"),
                ));
            }
            Action::Prune { kind: KindOrPattern::Kind(kind), options } => {
                let refuse = |fix| Failure::invalid_plan(format!("cannot prune {kind}: {fix}"));
                self.prune(&*self.reads.owned(&kind).map_err(refuse)?, options.propagation, label).await?;
            }
            Action::Prune { kind: KindOrPattern::Pattern(pattern), options } => {
                for access in
                    self.reads.child_kinds().await?.iter().filter(|access| pattern.matches(&access.kind))
                {
                    self.prune(access, options.propagation, label).await?;
                }
            }
            Action::Count(sample) => self.sample(MetricType::Counter, sample)?,
            Action::SetGauge(sample) => self.sample(MetricType::Gauge, sample)?,
            Action::Observe(sample) => self.sample(MetricType::Histogram, sample)?,
            Action::Status(_) | Action::Condition(_) | Action::RemoveCondition(_)
                if singleton::is(&self.reads.subject.object) =>
            {
                return Err(Failure::invalid_plan("the controller has no \"for\", so it has no status"));
            }
            Action::Status(_) | Action::Condition(_) | Action::RemoveCondition(_)
                if self.reads.config.accesses[0].cache != Cache::Full =>
            {
                return Err(Failure::invalid_plan(
                    "a status needs the whole object: set the cache under \"for\" to full",
                ));
            }
            Action::Status(fields) => self.out.status.set_fields(fields),
            Action::Condition(condition) => {
                self.out.status.set_condition(condition.name.clone(), Some(condition))
            }
            Action::RemoveCondition(name) => self.out.status.set_condition(name, None),
            Action::Event(event) => self.out.events.push(event),
            Action::RequeueAfter(delay) => self.come_back(delay.0),
            Action::Retry(reason) => self.out.retry = Some(reason),
            Action::Release => {
                self.out.release = matches!(self.reads.subject.state, State::Deleting | State::Unselected)
            }
            // Nothing to keep, let go or remove, of a kind that does not exist.
            Action::Keep(_)
            | Action::Orphan(_)
            | Action::Unapply { .. }
            | Action::Patch { .. }
            | Action::Delete { .. }
            | Action::Evict { .. } => {}
        }
        self.out.status.check()
    }

    async fn prune(
        &mut self,
        access: &Access,
        propagation: Propagation,
        label: (usize, &'static str),
    ) -> Result<(), Failure> {
        let (reads, kind) = (self.reads, &access.kind);
        if !self.pruned.insert(kind.clone()) {
            return Ok(());
        }
        let Some(resource) = reads.inputs.resource(kind)?.filter(|_| reads.subject.state != State::Gone)
        else {
            return Ok(());
        };
        for child in reads.children(access).await? {
            if !child.is_deleting() && self.named.insert(object_id(kind, child.key())) {
                let delete =
                    Write::to(&resource, &child, &reads.config.manager, Operation::Delete(propagation));
                self.out.prunes.push(Write { action: Some(label), ..delete });
            }
        }
        Ok(())
    }

    /// Lists on the parent each kind of the plan's children, and drops those that have no child left.
    async fn list_child_kinds(&mut self) -> Result<(), Failure> {
        let (reads, planned) = (self.reads, &self.child_kinds);
        if !reads.config.owns_by_pattern() || reads.subject.state != State::Live {
            return Ok(());
        }
        let (listed, served) =
            (child_kinds::listed(&reads.config, &reads.subject.object), reads.child_kinds().await?);
        let mut kept = planned.clone();
        for kind in listed.iter().filter(|kind| !planned.iter().any(|planned| planned.same_objects(kind))) {
            match served.iter().find(|access| access.kind.same_objects(kind)) {
                Some(access) if !reads.children(access).await?.is_empty() => kept.insert(access.kind.clone()),
                // The plugin may not look at this kind for now, so its children may be there still.
                None if reads.owned(kind).is_err() => kept.insert(kind.clone()),
                _ => false,
            };
        }
        let before: BTreeSet<Kind> = listed.union(planned).cloned().collect();
        self.out.kinds_after = Some(kept).filter(|kept| *kept != before);
        self.out.kinds_before = Some(before).filter(|before| *before != listed);
        Ok(())
    }

    /// The writes that make the predecessors' children ours, whether or not the plan names them.
    async fn take_overs(&self) -> Result<Vec<Write>, Failure> {
        let (reads, mut writes) = (self.reads, Vec::new());
        if reads.config.take_over.field_managers.is_empty()
            || reads.subject.state != State::Live
            || reads.config.controller.is_direct()
        {
            return Ok(writes);
        }
        for access in &reads.child_kinds().await? {
            let Some(resource) = reads.inputs.resource(&access.kind)? else { continue };
            for child in reads.children(access).await? {
                if !child.is_deleting() && ownership::awaits_take_over(&reads.config, &child, None) {
                    let take_over = Operation::TakeOver(ownership::FieldTakeOver::new(&reads.config, None));
                    writes.push(Write::to(&resource, &child, &reads.config.manager, take_over));
                }
            }
        }
        Ok(writes)
    }
}

/// Yields, so that the call's timeout can fire and other calls on the thread can run.
async fn yield_now() {
    let mut has_yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

/// In direct mode, a plan says only what happens next, and what to report.
fn check_mode(reads: &Reads, plan: &Plan) -> Result<(), Failure> {
    use Action::{Count, Event, Observe, RequeueAfter, Retry, SetGauge};
    let writes = |it: &Action| {
        !matches!(it, Count(_) | Event(_) | Observe(_) | RequeueAfter(_) | Retry(_) | SetGauge(_))
    };
    match reads.config.controller.is_direct().then(|| plan.actions.iter().position(writes)).flatten() {
        Some(index) => {
            let refusal =
                Failure::invalid_plan("a controller in direct mode writes with requests, not with its plan");
            Err(within(refusal, (index + 1, plan.actions[index].name())))
        }
        None => Ok(()),
    }
}

/// The writes that `plan` needs, or why it is not allowed.
pub async fn resolve(reads: &Reads, plan: Plan) -> Result<Writes, Failure> {
    let out = Writes { weight: plan.weight(), ..Writes::default() };
    check_mode(reads, &plan)?;
    let steps = steps(reads, plan)?;
    let named = steps.iter().flat_map(|step| named_by(step, reads.subject.object.key()));
    let mut resolver =
        Resolver { reads, out, named: named.collect(), child_kinds: BTreeSet::new(), pruned: HashSet::new() };
    resolver.out.writes = resolver.take_overs().await?;
    for (index, step) in steps.into_iter().enumerate() {
        if resolver.out.weight > LARGE_PLAN || index % 64 == 63 {
            yield_now().await;
        }
        let (label, tolerated) =
            (step.label, step.action.is_tolerant().then(|| step.action.target()).flatten());
        match (resolver.step(step).await, tolerated) {
            (Err(failure), Some(target)) => resolver.refuse(&target, label, failure),
            (result, _) => result.map_err(|failure| within(failure, label))?,
        }
    }
    resolver.list_child_kinds().await?;

    let mut out = resolver.out;
    out.status.clear_failure(reads);
    if reads.subject.state == State::Gone {
        out.status = StatusChange::default();
    }
    if out.taken.is_some() {
        // The objects that the plan would delete may be the only working ones, since their replacement
        // cannot be created.
        out.writes.retain(|write| !matches!(write.operation, Operation::Delete(_) | Operation::Evict));
        out.prunes.clear();
    }
    Ok(out)
}
