//! The loop breaker, which slows down hot reconcile loops. An object that is written again and again while
//! nothing that it depends on changes is reconciled with growing delays, and never dropped. A change by its
//! user resets the delay.
//!
//! A status that mirrors a frequently changing child is not a loop. A status write therefore counts only
//! when the previous reconcile's own writes triggered it, or when someone else has changed our fields.
//!
//! Work done in steps is not a loop either. A reconcile that writes or deletes an object for the first time
//! has made progress, and its other writes do not count.
//!
//! An object whose plugin keeps asking for an immediate requeue is slowed too, whether or not it writes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use serde_json::Value;
use tholepin_cluster::Backoff;
use tholepin_model::manifest::Subresource;
use tholepin_model::names;
use tholepin_model::object::{Key, Object};
use tholepin_model::plan::Operation;
use tholepin_model::units::Span;
use tholepin_model::{difference, fields};

use crate::apply::Sent;
use crate::queue::{Cause, Item, Timer};

/// The reason of the Warning event.
pub const REASON: &str = "ReconcileLoop";
/// This many consecutive needless writes to one object count as a loop.
const ROUNDS: u32 = 10;
/// Writes further apart than this, not counting the breaker's own delay, are not consecutive.
const GAP: Duration = Duration::from_secs(20);
const SLOWING: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(60) };
/// The most written objects that are tracked for one parent.
const FOLLOWED: usize = 32;
/// A requeue delay shorter than this counts as immediate.
const HASTY: Span = Span(Duration::from_millis(100));
/// Up to this many consecutive immediate requeues count as work in steps. More count as a loop.
const HASTY_ROUNDS: u32 = 500;
/// The requeue delay after that limit. It does not grow, so that long work in steps still finishes.
const UNHURRIED: Span = Span(Duration::from_secs(1));

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A hash of everything that the object's user controls.
fn asked(object: &Object) -> u64 {
    let plugin = Some(object.resource_version()).filter(|_| object.generation() == 0);
    let labels: Vec<_> = object.labels().collect();
    hash((object.generation(), plugin, labels, object.annotations_json(), object.is_deleting()))
}

/// A hash of the fields that this write's manager owns. It changes when someone else changes one of them,
/// because that moves the field to their manager.
fn owned(sent: &Sent, object: Option<&Object>) -> u64 {
    hash(object.and_then(|object| {
        object.managers().applied(&sent.write.manager, Subresource::name(sent.write.subresource))
    }))
}

/// Consecutive writes to one object.
struct Streak {
    object: u64,
    on_status: bool,
    /// The hash of the fields that we owned after the last of those writes.
    owned: u64,
    count: u32,
    /// When the reconcile that sent the last one began.
    at: Instant,
    /// The last reconcile wrote it.
    latest: bool,
    /// Only our own writes triggered the reconcile that created it, so deleting it is not progress.
    self_made: bool,
}

/// A loop that has been found.
pub(super) struct Looping {
    /// What to tell the object's user.
    pub why: String,
    /// The plugin that keeps undoing our writes, if it is one, and when the reconcile began that it last undid.
    pub other_plugin: Option<(String, Instant)>,
}

/// The recent writes of one object's reconciles.
#[derive(Default)]
pub(super) struct Breaker {
    asked: u64,
    /// The fields that we own on the object itself.
    own_fields: u64,
    streaks: Vec<Streak>,
    /// Consecutive reconciles that were triggered only by the previous one, and both created and deleted
    /// objects.
    churn: u32,
    /// Consecutive reconciles that asked for an immediate requeue.
    hasty: u32,
    /// Consecutive reconciles that were triggered only by the previous one, and wrote to a new object.
    steps: u32,
    not_before: Option<Instant>,
    /// What queued the key while it had to wait. These are causes of the next reconcile too.
    waited: Vec<Cause>,
}

impl Breaker {
    /// Whether it follows nothing, and so acts as a new one would.
    pub fn is_idle(&self) -> bool {
        self.streaks.is_empty() && (self.churn, self.hasty, self.steps, self.not_before) == (0, 0, 0, None)
    }

    /// How long the reconcile of `object`, which `causes` queued, must still wait, if it is being slowed.
    pub fn delay(&mut self, object: &Object, manager: &str, causes: &[Cause]) -> Option<Duration> {
        // A change to a field that we own comes from a competing writer, so it does not reset the breaker.
        if asked(object) != self.asked && hash(object.managers().applied(manager, "")) == self.own_fields {
            *self = Breaker::default();
        }
        let delay = self.not_before?.checked_duration_since(Instant::now())?;
        for cause in causes {
            // So many causes cannot all be objects that we follow, so more would not change the verdict.
            if self.waited.len() < 2 * FOLLOWED && !self.waited.contains(cause) {
                self.waited.push(cause.clone());
            }
        }
        Some(delay)
    }

    /// Counts a reconcile that asked for the timer `asked`. Returns the timer to set and, the first time
    /// that the two differ, a message for the user.
    pub fn pace(&mut self, asked: Timer) -> (Timer, Option<String>) {
        let is_hasty = matches!(asked, Timer::Set(delay) if delay < HASTY.0);
        self.hasty = if is_hasty { self.hasty.saturating_add(1) } else { 0 };
        if self.hasty <= HASTY_ROUNDS {
            return (asked, None);
        }
        let why = (self.hasty == HASTY_ROUNDS + 1).then(|| {
            format!(
                "requeues are slowed to one in {UNHURRIED}, because the plugin passed the limit of {HASTY_ROUNDS} in a row \
                 that are sooner than {HASTY}: ask for a longer delay, or read what it waits for"
            )
        });
        (Timer::Set(UNHURRIED.0), why)
    }

    /// Whether the next write could complete a loop, which makes it worth reading who else writes the
    /// object.
    pub fn is_suspicious(&self) -> bool {
        self.streaks.iter().any(|streak| streak.count + 1 >= ROUNDS)
    }

    fn written<'a>(&'a self, kind: &str, key: &Key) -> impl Iterator<Item = &'a Streak> + use<'a> {
        let object = hash((kind, key));
        self.streaks.iter().filter(move |streak| streak.object == object)
    }

    /// Counts the writes of a reconcile. `object` is its state after them. Returns the loop, if there is
    /// one.
    pub fn note(
        &mut self,
        object: &Object,
        manager: &str,
        Item { causes, taken, .. }: &Item,
        sent: &[Sent],
    ) -> Option<Looping> {
        (self.asked, self.own_fields) = (asked(object), hash(object.managers().applied(manager, "")));
        let (slowed_until, waited) = (self.not_before, std::mem::take(&mut self.waited));
        let all_caused = |by_related: &dyn Fn(&str, &Key) -> bool| {
            causes.iter().chain(&waited).all(|cause| match cause {
                Cause::Related(kind, key) => by_related(kind, key),
                Cause::Object | Cause::Conflict => true,
                Cause::Timer | Cause::Others => slowed_until.is_some(),
                _ => false,
            })
        };
        let by_our_objects = all_caused(&|kind, key| self.written(kind, key).next().is_some());
        let by_last_writes = all_caused(&|kind, key| self.written(kind, key).any(|streak| streak.latest))
            && self.streaks.iter().any(|streak| streak.latest);

        // A cache shows a write just before its event queues the key, so that cause can come one reconcile late.
        let by_recent_writes = by_our_objects && self.streaks.iter().any(|streak| streak.latest);
        let is_new = |sent: &&Sent| {
            let mut earlier = self.written(&sent.write.resource.kind.kind, &sent.write.key);
            sent.write.action.is_some()
                && earlier.all(|streak| sent.write.deletes() && streak.count == 1 && !streak.self_made)
        };
        let (deletes_old, writes_new) = (
            sent.iter().filter(is_new).any(|sent| sent.write.deletes()),
            sent.iter().any(|sent| is_new(&sent)),
        );
        // Deleting old objects always ends, but creating new ones can go on forever, so only that is
        // limited.
        self.steps =
            if by_last_writes && !deletes_old { self.steps.saturating_add(writes_new.into()) } else { 0 };
        let progresses = deletes_old || (writes_new && self.steps <= HASTY_ROUNDS);

        self.streaks.retain(|streak| {
            taken.saturating_duration_since(streak.at.max(slowed_until.unwrap_or(streak.at))) < GAP
        });
        self.streaks.iter_mut().for_each(|streak| streak.latest = false);
        let mut worst: Option<(u32, &Sent, bool, Instant)> = None;
        for sent in sent.iter().take(FOLLOWED) {
            let on_status = sent.write.action.is_none() && sent.write.key == *object.key();
            let target = hash((&sent.write.resource.kind.kind, &sent.write.key));
            let index = self
                .streaks
                .iter()
                .position(|streak| (streak.object, streak.on_status) == (target, on_status));
            let old = index.map(|index| self.streaks.remove(index));
            let contested = old.as_ref().is_some_and(|old| old.owned != owned(sent, sent.before.as_deref()));
            let needless = contested || if on_status { by_last_writes } else { by_our_objects };
            let self_made = by_recent_writes && matches!(sent.write.operation, Operation::Create { .. });
            let added = u32::from(contested || !progresses);
            let since = old.as_ref().map_or(*taken, |old| old.at);
            let count = old.filter(|_| needless).map_or(1, |old| old.count.saturating_add(added));
            let owned = owned(sent, sent.after.as_deref());
            self.streaks.insert(
                0,
                Streak { object: target, on_status, owned, count, at: *taken, latest: true, self_made },
            );
            worst = worst.filter(|(most, ..)| *most >= count).or(Some((count, sent, contested, since)));
        }
        self.streaks.truncate(FOLLOWED);
        self.streaks.shrink_to_fit();

        let made = sent.iter().find(|sent| matches!(sent.write.operation, Operation::Create { .. }));
        let churned =
            made.filter(|_| by_recent_writes && !deletes_old && sent.iter().any(|sent| sent.write.deletes()));
        self.churn = churned.map_or(0, |_| self.churn.saturating_add(1));
        let mut other_plugin = None;
        let (count, why) = match (worst, churned) {
            (Some((count, sent, contested, since)), _) if count >= ROUNDS => {
                let (why, others) = describe(sent, contested);
                let mut plugins = others.iter().filter_map(|name| names::plugin_of(name));
                other_plugin = plugins
                    .find(|plugin| Some(*plugin) != names::plugin_of(manager))
                    .map(|plugin| (plugin.to_owned(), since));
                (count, why)
            }
            (_, Some(made)) if self.churn >= ROUNDS => (
                self.churn,
                format!(
                    "metadata.name keeps changing: each reconcile makes a new {} and deletes the last",
                    made.write.resource.kind
                ),
            ),
            _ => return None,
        };
        self.not_before = Some(Instant::now() + SLOWING.delay(count + 1 - ROUNDS));
        let why =
            format!("reconciles are slowed, because they keep writing with no change from the user: {why}");
        Some(Looping { why, other_plugin })
    }
}

/// The managers, other than ours, whose fields `sent` changed.
fn other_managers(sent: &Sent, before: &Value, after: &Value) -> Vec<String> {
    let entries = sent.managed_fields.iter().filter_map(Value::as_array).flatten();
    let changed = |recorded: &&Value| {
        fields::extract(before, &recorded["fieldsV1"]) != fields::extract(after, &recorded["fieldsV1"])
    };
    let names = entries.filter(changed).filter_map(|recorded| recorded["manager"].as_str());
    names.filter(|name| *name != sent.write.manager).map(str::to_owned).collect()
}

/// A message that names the field which keeps changing and its other field managers, and those managers.
/// The message contains no field values.
fn describe(sent: &Sent, contested: bool) -> (String, Vec<String>) {
    let target = format!("{} {}", sent.write.resource.kind, sent.write.key);
    let tree =
        |object: &Option<std::sync::Arc<Object>>| object.as_ref().and_then(|object| object.value().ok());
    let Some((before, after)) = tree(&sent.before).zip(tree(&sent.after)) else {
        return (format!("{target} keeps being deleted and made again"), Vec::new());
    };
    let paths: Vec<String> =
        difference::between(&before, &after).into_iter().map(|field| field.path).take(3).collect();
    let fields = if paths.is_empty() { "a field".to_owned() } else { paths.join(", ") };
    let others = other_managers(sent, &before, &after);
    let why = match others.iter().map(|name| format!("{name:?}")).collect::<Vec<_>>().join(" and ") {
        names if !names.is_empty() => format!(
            "{fields} of {target} is also set by the field manager {names}: let only one of them set it"
        ),
        _ if contested => format!("someone else keeps removing {fields} of {target}"),
        _ => format!(
            "{fields} of {target} is different in each plan: derive it from what the plugin reads, not from the time, chance or a map's order"
        ),
    };
    (why, others)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quick_requeues_are_slowed_only_past_the_limit_and_until_one_is_not_quick() {
        let (mut breaker, quick) = (Breaker::default(), Timer::Set(Duration::from_millis(5)));
        for rest in [Timer::Clear, Timer::Set(HASTY.0)] {
            assert!((0..HASTY_ROUNDS).all(|_| breaker.pace(quick) == (quick, None)));
            assert!(matches!(breaker.pace(quick), (Timer::Set(delay), Some(_)) if delay == UNHURRIED.0));
            assert_eq!(breaker.pace(quick), (Timer::Set(UNHURRIED.0), None));
            assert_eq!(breaker.pace(rest), (rest, None));
        }
    }
}
