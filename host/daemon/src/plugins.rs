//! All of a host's plugins. Each has a task of its own, so one that is slow to load delays no other.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;
use tracing::Instrument;

use crate::desired::{DesiredPlugin, DesiredPlugins};
use crate::host::Host;
use crate::rollout::lifecycle;
use crate::rollout::status::Status;

/// A source of plugins. If two sources define the same name, the one listed first here wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The plugins folder.
    Folder,
    /// The cluster's `Plugin` objects.
    Cluster,
    /// Its `NamespacedPlugin` objects.
    Tenants,
}

struct Handle {
    origin: Origin,
    desired: watch::Sender<Option<DesiredPlugin>>,
    set_aside: watch::Sender<String>,
    status: watch::Receiver<Status>,
}

struct State {
    /// None for a source that has not been read yet.
    desired_plugins: BTreeMap<Origin, Option<DesiredPlugins>>,
    handles: BTreeMap<String, Handle>,
}

/// All of a host's plugins.
pub struct Plugins {
    host: Arc<Host>,
    state: Mutex<State>,
    unhosted: Mutex<BTreeMap<Origin, Vec<(String, String)>>>,
}

impl Plugins {
    /// An empty set of plugins, to be filled from these sources.
    pub fn new(host: Arc<Host>, origins: impl IntoIterator<Item = Origin>) -> Arc<Self> {
        let desired_plugins = origins.into_iter().map(|origin| (origin, None)).collect();
        Arc::new(Plugins {
            host,
            state: Mutex::new(State { desired_plugins, handles: BTreeMap::new() }),
            unhosted: Mutex::default(),
        })
    }

    /// Makes these the plugins that `origin` asks for.
    pub fn set(&self, origin: Origin, desired_plugins: DesiredPlugins) {
        let State { desired_plugins: all, handles } = &mut *self.state.lock();
        let first_reading = all.insert(origin, Some(desired_plugins)).flatten().is_none();
        let mut chosen: BTreeMap<&String, (Origin, &DesiredPlugin)> = BTreeMap::new();
        // A source is used only once those before it have been read, since they may define the same names.
        for (origin, desired_plugins) in
            all.iter().map_while(|(origin, desired_plugins)| Some((*origin, desired_plugins.as_ref()?)))
        {
            for (name, desired) in desired_plugins {
                chosen.entry(name).or_insert((origin, desired));
            }
        }
        if let Some(webhooks) = &self.host.webhooks {
            webhooks.routes.expect(&chosen.keys().copied().collect(), all.values().all(Option::is_some));
        }
        let mut removed_meanwhile = Vec::new();
        if first_reading && all.values().all(Option::is_some) {
            let recorded = self.host.last_good.records().into_keys();
            removed_meanwhile
                .extend(recorded.filter(|name| !chosen.contains_key(name) && !handles.contains_key(name)));
        }
        handles.retain(|name, handle| {
            let (origin, desired) = chosen.remove(name).unzip();
            let stays =
                desired.is_some() || handle.desired.borrow().is_some() || !handle.status.borrow().removed;
            handle.origin = origin.unwrap_or(handle.origin);
            if handle.desired.borrow().as_ref() != desired {
                handle.desired.send_replace(desired.cloned());
            }
            stays
        });
        let added = chosen.into_iter().map(|(name, (origin, desired))| (name, origin, Some(desired)));
        for (name, origin, desired) in added.chain(removed_meanwhile.iter().map(|name| (name, origin, None)))
        {
            let ((desired, desired_plugins), (report, status)) =
                (watch::channel(desired.cloned()), watch::channel(Status::default()));
            let (set_aside, undone) = watch::channel(String::new());
            let span = tracing::error_span!(parent: None, "plugin", plugin = name);
            self.host.runtime.tasks.spawn(
                lifecycle::run(name.clone(), self.host.clone(), desired_plugins, undone, report)
                    .instrument(span),
            );
            handles.insert(name.clone(), Handle { origin, desired, set_aside, status });
        }
    }

    /// What is desired of one plugin, and how it is doing.
    pub fn find(&self, name: &str) -> Option<(DesiredPlugin, Status)> {
        let state = self.state.lock();
        let handle = state.handles.get(name)?;
        let (desired, status) = (handle.desired.borrow().clone()?, handle.status.borrow().clone());
        Some((desired, status))
    }

    /// Takes `version` of a plugin back, and says whether that is the specified one.
    pub fn set_aside(&self, name: &str, version: &str) -> bool {
        let state = self.state.lock();
        let is_specified =
            |handle: &&Handle| handle.status.borrow().desired_version.as_deref() == Some(version);
        state
            .handles
            .get(name)
            .filter(is_specified)
            .map(|it| it.set_aside.send_replace(version.into()))
            .is_some()
    }

    /// Notes the objects of `origin` that no host runs, each with its shard.
    pub fn set_unhosted(&self, origin: Origin, unhosted: Vec<(String, String)>) {
        self.unhosted.lock().insert(origin, unhosted);
    }

    /// Those of all sources.
    pub fn unhosted(&self) -> Vec<(String, String)> {
        self.unhosted.lock().values().flatten().cloned().collect()
    }

    fn statuses_where(&self, wanted: impl Fn(&Handle) -> bool) -> BTreeMap<String, Status> {
        let state = self.state.lock();
        let chosen = state.handles.iter().filter(|(_, handle)| wanted(handle));
        chosen.map(|(name, handle)| (name.clone(), handle.status.borrow().clone())).collect()
    }

    /// The status of each desired plugin.
    pub fn statuses(&self) -> BTreeMap<String, Status> {
        self.statuses_where(|handle| handle.desired.borrow().is_some())
    }

    /// The statuses of one source's plugins, including those that are being removed.
    pub fn statuses_of(&self, origin: Origin) -> BTreeMap<String, Status> {
        self.statuses_where(|handle| handle.origin == origin)
    }

    /// Whether every source has been read, and every plugin runs or has said why not. A standby must
    /// also have what the leader runs, or a rolling update would end with no pod that can run it.
    pub fn are_settled(&self) -> bool {
        let read = self.state.lock().desired_plugins.values().all(Option::is_some);
        read && self.statuses().values().all(|status| status.settled && !status.lags_leader)
    }
}
