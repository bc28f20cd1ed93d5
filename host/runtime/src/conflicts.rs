//! Tracks plugins that compete for the same child or field, so that both plugins' statuses can report it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tholepin_model::object::{Key, Kind};

/// The most conflicts that are kept for one plugin.
const KEPT: usize = 64;
/// The loop breaker slows competing writes to one a minute, so a conflict not seen for this long has ended.
const FIGHT_ENDS: Duration = Duration::from_secs(150);

/// A conflict with another plugin, found while reconciling one object.
pub struct Conflict {
    /// The other plugin.
    pub with: String,
    /// The child or field that both plugins want.
    pub about: String,
    /// It shows nothing about a version of a plugin that was started after this.
    since: Instant,
    /// When the conflict expires unless it is seen again. None if the object's next reconcile ends it.
    until: Option<Instant>,
}

impl Conflict {
    /// Both want a child of one name, which the other plugin has. The reconcile that found it began at `since`.
    pub fn over_child(with: &str, about: &str, since: Instant) -> Conflict {
        Conflict { with: with.to_owned(), about: about.to_owned(), since, until: None }
    }

    /// Each keeps undoing the other's write. The reconcile whose write was last undone began at `since`.
    pub fn over_field(with: &str, about: &str, since: Instant) -> Conflict {
        Conflict { until: Some(Instant::now() + FIGHT_ENDS), ..Conflict::over_child(with, about, since) }
    }

    /// Whether it ends when `plugin` stops, if `by` has met it. A child stays with a plugin that has stopped.
    fn ends_with(&self, by: &str, plugin: &str) -> bool {
        by == plugin || (self.until.is_some() && self.with == plugin)
    }
}

type ByObject = BTreeMap<(Kind, Key), Conflict>;

#[derive(Default)]
struct Known {
    /// By the plugin and the reconciled object that met each.
    conflicts: BTreeMap<String, ByObject>,
    /// When each plugin was last reloaded or removed. Its reconciles in flight end later, and its last write is
    /// undone later still.
    stopped: BTreeMap<String, Instant>,
}

/// The conflicts of all plugins.
#[derive(Default)]
pub struct Conflicts(Mutex<Known>);

impl Conflicts {
    /// Notes what a reconcile of `key` by `plugin` has met.
    pub fn note(&self, plugin: &str, kind: &Kind, key: &Key, conflict: Option<Conflict>) {
        let Known { conflicts: all, stopped } = &mut *self.0.lock();
        let has_ended = |conflict: &Conflict| {
            stopped.iter().any(|(name, at)| conflict.since <= *at && conflict.ends_with(plugin, name))
        };
        match (conflict.filter(|conflict| !has_ended(conflict)), all.get_mut(plugin)) {
            (Some(conflict), _) => {
                let known = all.entry(plugin.to_owned()).or_default();
                known.insert((kind.clone(), key.clone()), conflict);
                if known.len() > KEPT {
                    known.pop_last();
                }
            }
            (None, Some(known)) => {
                known.retain(|(of, at), old| old.until.is_some() || (of, at) != (kind, key))
            }
            (None, None) => {}
        }
    }

    /// Drops the conflicts of a plugin that was reloaded or removed, since that may have ended them.
    pub fn forget(&self, plugin: &str) {
        let Known { conflicts, stopped } = &mut *self.0.lock();
        stopped.retain(|_, at| at.elapsed() < FIGHT_ENDS);
        stopped.insert(plugin.to_owned(), Instant::now());
        conflicts.iter_mut().for_each(|(by, known)| known.retain(|_, old| !old.ends_with(by, plugin)));
    }

    /// One of the conflicts that `plugin` is in, whichever side met it.
    pub fn of(&self, plugin: &str) -> Option<String> {
        let (all, now) = (&mut self.0.lock().conflicts, Instant::now());
        all.retain(|_, known| {
            known.retain(|_, old| old.until.is_none_or(|until| now < until));
            !known.is_empty()
        });
        let mut conflicts =
            all.iter().flat_map(|(by, known)| known.values().map(move |conflict| (by, conflict)));
        let (by, Conflict { with, about, .. }) =
            conflicts.find(|(by, conflict)| *by == plugin || conflict.with == plugin)?;
        Some(format!("the plugins {by} and {with} want the same thing; as {by} sees it, {about}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a conflict of `one` with `two` is reported, if `stopping` stops at one of the three moments.
    fn is_reported(over: fn(&str, &str, Instant) -> Conflict, stopping: &str, moment: &str) -> bool {
        let conflicts = Conflicts::default();
        let stop_if = |now: &str| (now == moment).then(|| conflicts.forget(stopping));
        stop_if("before");
        let since = Instant::now() + Duration::from_nanos((moment == "before").into());
        stop_if("during");
        conflicts.note("one", &Kind::new("v1", "Pod"), &Key::new(None, "a"), Some(over("two", "x", since)));
        stop_if("after");
        assert_eq!(conflicts.of("one"), conflicts.of("two"));
        conflicts.of("one").is_some()
    }

    #[test]
    fn conflict_ends_with_a_plugin_in_it_even_if_it_is_noted_after_that_has_stopped() {
        for moment in ["before", "during", "after"] {
            let reported = |over| ["one", "two", "six"].map(|stopping| is_reported(over, stopping, moment));
            let is_new = moment == "before";
            assert_eq!(reported(Conflict::over_field), [is_new, is_new, true], "{moment}");
            assert_eq!(reported(Conflict::over_child), [is_new, true, true], "{moment}");
        }
    }
}
