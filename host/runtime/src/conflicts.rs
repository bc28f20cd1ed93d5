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
    /// When the conflict expires unless it is seen again. None if the object's next reconcile ends it.
    until: Option<Instant>,
}

impl Conflict {
    /// Both want a child of one name, which the other plugin has.
    pub fn over_child(with: &str, about: &str) -> Conflict {
        Conflict { with: with.to_owned(), about: about.to_owned(), until: None }
    }

    /// Each keeps undoing the other's write.
    pub fn over_field(with: &str, about: &str) -> Conflict {
        Conflict { until: Some(Instant::now() + FIGHT_ENDS), ..Conflict::over_child(with, about) }
    }
}

type ByObject = BTreeMap<(Kind, Key), Conflict>;

/// The conflicts of all plugins, by the plugin and the reconciled object that met each.
#[derive(Default)]
pub struct Conflicts(Mutex<BTreeMap<String, ByObject>>);

impl Conflicts {
    /// Notes what a reconcile of `key` by `plugin` has met.
    pub fn note(&self, plugin: &str, kind: &Kind, key: &Key, conflict: Option<Conflict>) {
        let mut all = self.0.lock();
        match (conflict, all.get_mut(plugin)) {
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
        let mut all = self.0.lock();
        all.remove(plugin);
        all.values_mut().for_each(|known| known.retain(|_, old| old.until.is_none() || old.with != plugin));
    }

    /// One of the conflicts that `plugin` is in, whichever side met it.
    pub fn of(&self, plugin: &str) -> Option<String> {
        let (mut all, now) = (self.0.lock(), Instant::now());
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
