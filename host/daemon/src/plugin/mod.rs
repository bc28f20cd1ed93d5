//! Plugins: where they come from, and how each is loaded, reloaded and removed. Every plugin has a
//! task of its own, so one that is slow to load delays no other.

mod crds;
pub mod folder;
pub mod folder_watch;
pub mod last_good;
mod lifecycle;
pub mod status;
mod version;
pub mod wish;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use status::Status;
use tokio::sync::watch;
use tracing::Instrument;
pub use version::Version;
use wish::{Wish, Wishes};

use crate::host::Host;

struct Handle {
    wish: watch::Sender<Option<Wish>>,
    status: watch::Receiver<Status>,
}

/// All of a host's plugins.
pub struct Plugins {
    host: Arc<Host>,
    /// None until the first wishes have come.
    handles: Mutex<Option<BTreeMap<String, Handle>>>,
}

impl Plugins {
    /// No plugins yet.
    pub fn new(host: Arc<Host>) -> Arc<Self> {
        Arc::new(Plugins { host, handles: Mutex::default() })
    }

    /// Makes these the plugins that run.
    pub fn set(&self, mut wishes: Wishes) {
        let mut handles = self.handles.lock();
        let mut removed_meanwhile = Vec::new();
        if handles.is_none() {
            // These were removed while no host ran.
            removed_meanwhile
                .extend(self.host.last_good.records().into_keys().filter(|name| !wishes.contains_key(name)));
        }
        let handles = handles.get_or_insert_default();
        handles.retain(|name, handle| {
            let wish = wishes.remove(name);
            let stays = wish.is_some() || handle.wish.borrow().is_some() || !handle.status.borrow().removed;
            if *handle.wish.borrow() != wish {
                handle.wish.send_replace(wish);
            }
            stays
        });
        let added = wishes.into_iter().map(|(name, wish)| (name, Some(wish)));
        for (name, wish) in added.chain(removed_meanwhile.into_iter().map(|name| (name, None))) {
            let ((wish, wishes), (report, status)) =
                (watch::channel(wish), watch::channel(Status::default()));
            let span = tracing::error_span!(parent: None, "plugin", plugin = name);
            self.host
                .tasks
                .spawn(lifecycle::run(name.clone(), self.host.clone(), wishes, report).instrument(span));
            handles.insert(name, Handle { wish, status });
        }
    }

    /// How each is doing, or none before the first wishes have come.
    pub fn statuses(&self) -> Option<BTreeMap<String, Status>> {
        let handles = self.handles.lock();
        let wished = handles.as_ref()?.iter().filter(|(_, handle)| handle.wish.borrow().is_some());
        Some(wished.map(|(name, handle)| (name.clone(), handle.status.borrow().clone())).collect())
    }
}
