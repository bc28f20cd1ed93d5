//! Plugins: where they come from, and how each is loaded, reloaded and removed. Every plugin has a
//! task of its own, so one that is slow to load delays no other.

pub mod allowed;
pub mod cluster;
mod crds;
pub mod folder;
pub mod folder_watch;
pub mod gate;
pub mod last_good;
mod lifecycle;
mod obtain;
pub mod prepared;
pub mod registry;
pub mod status;
mod version;
pub mod wish;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use crds::Reach;
use parking_lot::Mutex;
use status::Status;
use tokio::sync::watch;
use tracing::Instrument;
pub use version::Version;
use wish::{Wish, Wishes};

use crate::host::Host;

/// A source of plugins. Where two have one name, the earlier here has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The plugins folder.
    Folder,
    /// The cluster's `Plugin` objects.
    Cluster,
}

struct Handle {
    origin: Origin,
    wish: watch::Sender<Option<Wish>>,
    status: watch::Receiver<Status>,
}

struct State {
    /// None for a source that has not been read yet.
    wishes: BTreeMap<Origin, Option<Wishes>>,
    handles: BTreeMap<String, Handle>,
}

/// All of a host's plugins.
pub struct Plugins {
    host: Arc<Host>,
    state: Mutex<State>,
}

impl Plugins {
    /// No plugins yet, from these sources.
    pub fn new(host: Arc<Host>, origins: impl IntoIterator<Item = Origin>) -> Arc<Self> {
        let wishes = origins.into_iter().map(|origin| (origin, None)).collect();
        Arc::new(Plugins { host, state: Mutex::new(State { wishes, handles: BTreeMap::new() }) })
    }

    /// Makes these the plugins that `origin` asks for.
    pub fn set(&self, origin: Origin, wishes: Wishes) {
        let State { wishes: all, handles } = &mut *self.state.lock();
        let first_reading = all.insert(origin, Some(wishes)).flatten().is_none();
        let mut wished: BTreeMap<&String, (Origin, &Wish)> = BTreeMap::new();
        // A source counts once those before it are known, since they may have its names.
        for (origin, wishes) in all.iter().map_while(|(origin, wishes)| Some((*origin, wishes.as_ref()?))) {
            for (name, wish) in wishes {
                wished.entry(name).or_insert((origin, wish));
            }
        }
        let mut removed_meanwhile = Vec::new();
        if first_reading && all.values().all(Option::is_some) {
            let recorded = self.host.last_good.records().into_keys();
            removed_meanwhile
                .extend(recorded.filter(|name| !wished.contains_key(name) && !handles.contains_key(name)));
        }
        handles.retain(|name, handle| {
            let (origin, wish) = wished.remove(name).unzip();
            let stays = wish.is_some() || handle.wish.borrow().is_some() || !handle.status.borrow().removed;
            handle.origin = origin.unwrap_or(handle.origin);
            if handle.wish.borrow().as_ref() != wish {
                handle.wish.send_replace(wish.cloned());
            }
            stays
        });
        let added = wished.into_iter().map(|(name, (origin, wish))| (name, origin, Some(wish)));
        for (name, origin, wish) in added.chain(removed_meanwhile.iter().map(|name| (name, origin, None))) {
            let ((wish, wishes), (report, status)) =
                (watch::channel(wish.cloned()), watch::channel(Status::default()));
            let span = tracing::error_span!(parent: None, "plugin", plugin = name);
            self.host
                .tasks
                .spawn(lifecycle::run(name.clone(), self.host.clone(), wishes, report).instrument(span));
            handles.insert(name.clone(), Handle { origin, wish, status });
        }
    }

    fn statuses_where(&self, wanted: impl Fn(&Handle) -> bool) -> BTreeMap<String, Status> {
        let state = self.state.lock();
        let chosen = state.handles.iter().filter(|(_, handle)| wanted(handle));
        chosen.map(|(name, handle)| (name.clone(), handle.status.borrow().clone())).collect()
    }

    /// How each plugin that is wished for is doing.
    pub fn statuses(&self) -> BTreeMap<String, Status> {
        self.statuses_where(|handle| handle.wish.borrow().is_some())
    }

    /// How those of one source are doing, the ones that are being removed included.
    pub fn statuses_of(&self, origin: Origin) -> BTreeMap<String, Status> {
        self.statuses_where(|handle| handle.origin == origin)
    }

    /// Whether every source has been read, and every plugin runs or has said why not.
    pub fn are_settled(&self) -> bool {
        let read = self.state.lock().wishes.values().all(Option::is_some);
        read && self.statuses().values().all(|status| status.settled)
    }
}
