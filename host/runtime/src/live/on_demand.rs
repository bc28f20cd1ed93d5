//! The sources of kinds that only a pattern under `owns`, `reads` or `writes` declares. One opens at its
//! kind's first use, wakes its users whenever it becomes readable or unreadable, and closes once it is idle.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use futures::future::select_all;
use parking_lot::Mutex;
use tholepin_cluster::Listener;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::ControllerConfig;
use tholepin_model::manifest::MAX_KINDS;
use tholepin_model::object::{Key, Kind};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::source::{Caches, Source};

/// How long a source stays open while no object's last reconcile has used it.
const IDLE: Duration = Duration::from_secs(60);
const IDLE_CHECK: Duration = Duration::from_secs(5);

/// The running controller, as far as these sources need it.
pub trait Users: Send + Sync {
    /// Registers an event handler on `source`, which works until the result is dropped.
    fn listen(&self, source: &Source) -> Arc<dyn Listener>;
    /// Queues an object, since a kind that it uses has become readable or unreadable.
    fn wake(&self, key: &Key);
}

struct Usage {
    /// The objects whose last reconcile used the kind.
    keys: HashSet<Key>,
    last: Instant,
}

/// One kind that is in use.
pub(super) struct Demand {
    pub index: usize,
    source: OnceLock<Arc<Source>>,
    usage: Mutex<Usage>,
    /// Ticks when the source opens, and when its availability changes.
    news: watch::Sender<()>,
    listener: Mutex<Option<Arc<dyn Listener>>>,
}

impl Demand {
    /// The source, unless its first list is still under way.
    pub fn source(&self) -> Option<Arc<Source>> {
        self.source.get().filter(|source| !source.obstacle().is_some_and(|wait| wait.is_brief())).cloned()
    }

    /// Returns once [`Demand::source`] gives one.
    pub async fn synced(&self) {
        let _ = self.news.subscribe().wait_for(|()| self.source().is_some()).await;
    }
}

/// A kind that is in use, and the task that follows its source.
type Served = (Arc<Demand>, AbortOnDropHandle<()>);

/// The kinds that one controller uses through its patterns.
pub(super) struct OnDemand {
    caches: Caches,
    config: Arc<ControllerConfig>,
    /// A call asks from a guest's thread, which must not run the watch.
    runtime: Handle,
    open: Mutex<HashMap<Kind, Served>>,
    next_index: AtomicUsize,
    users: Mutex<Option<Arc<dyn Users>>>,
}

impl OnDemand {
    pub fn new(caches: &Caches, config: &Arc<ControllerConfig>) -> Arc<OnDemand> {
        Arc::new(OnDemand {
            caches: caches.clone(),
            config: config.clone(),
            runtime: Handle::current(),
            open: Mutex::default(),
            next_index: AtomicUsize::new(config.accesses.len()),
            users: Mutex::default(),
        })
    }

    /// Notes that the reconcile of `user` uses `kind`, and starts its watch if need be.
    pub fn demand(self: &Arc<Self>, kind: &Kind, user: Option<&Key>) -> Result<Arc<Demand>, Failure> {
        let mut open = self.open.lock();
        let demand = match open.get(kind) {
            Some((demand, _)) => demand.clone(),
            None if open.len() >= MAX_KINDS => {
                let cause = format!(
                    "the controller uses more than the limit of {MAX_KINDS} kinds through its patterns"
                );
                return Err(Failure::limit(format!(
                    "cannot read {kind}: {cause}: narrow them with spec.kinds"
                )));
            }
            None => {
                let access = self.config.access(kind).map(|access| access.into_owned());
                let access = access
                    .ok_or_else(|| Failure::invalid_read(format!("{} is not declared", kind.as_entry())))?;
                let demand = Arc::new(Demand {
                    index: self.next_index.fetch_add(1, Ordering::Relaxed),
                    source: OnceLock::new(),
                    usage: Mutex::new(Usage { keys: HashSet::new(), last: Instant::now() }),
                    news: watch::Sender::new(()),
                    listener: Mutex::default(),
                });
                let (all, served, caches, config) =
                    (Arc::downgrade(self), demand.clone(), self.caches.clone(), self.config.clone());
                let task = self.runtime.spawn(async move {
                    serve(all, &served, Source::open(&caches, &config, served.index, access, None).await)
                        .await;
                });
                open.insert(kind.clone(), (demand.clone(), AbortOnDropHandle::new(task)));
                demand
            }
        };
        let mut usage = demand.usage.lock();
        usage.last = Instant::now();
        usage.keys.extend(user.cloned());
        drop(usage);
        Ok(demand)
    }

    fn demands(&self) -> Vec<Arc<Demand>> {
        self.open.lock().values().map(|(demand, _)| demand.clone()).collect()
    }

    /// The kinds that are in use.
    pub fn kinds(&self) -> Vec<Kind> {
        self.open.lock().keys().cloned().collect()
    }

    /// The sources that are open. With a `user`, only those that its reconcile has used.
    pub fn sources(&self, user: Option<&Key>) -> Vec<Arc<Source>> {
        let is_used = |demand: &&Arc<Demand>| user.is_none_or(|user| demand.usage.lock().keys.contains(user));
        self.demands().iter().filter(is_used).filter_map(|demand| demand.source.get().cloned()).collect()
    }

    /// The open sources of the objects of `kind`, at any version.
    pub fn sources_of(&self, kind: &Kind) -> Vec<Arc<Source>> {
        let open = self.open.lock();
        let same = open.iter().filter(|(open, _)| open.same_objects(kind));
        same.filter_map(|(_, (demand, _))| demand.source.get().cloned()).collect()
    }

    /// The source with this index, unless it has closed.
    pub fn source_at(&self, index: usize) -> Option<Arc<Source>> {
        self.open.lock().values().find(|(demand, _)| demand.index == index)?.0.source.get().cloned()
    }

    /// Notes that the last reconcile of `user` did not use the source with this index.
    pub fn release(&self, index: usize, user: &Key) {
        if let Some((demand, _)) = self.open.lock().values().find(|(demand, _)| demand.index == index) {
            let mut usage = demand.usage.lock();
            usage.keys.remove(user);
            usage.last = Instant::now();
        }
    }

    /// From now on, `users` hears of every source, those that are open already included.
    pub fn attach(&self, users: Arc<dyn Users>) {
        *self.users.lock() = Some(users);
        self.demands().iter().for_each(|demand| self.listen(demand));
    }

    fn listen(&self, demand: &Demand) {
        let users = self.users.lock().clone();
        if let Some((users, source)) = users.zip(demand.source.get()) {
            // The lock covers both steps, so the listener that is kept is the one that is registered.
            let mut listener = demand.listener.lock();
            *listener = Some(users.listen(source));
        }
    }

    fn announce(&self, demand: &Demand) {
        demand.news.send_replace(());
        let (users, keys) = (self.users.lock().clone(), demand.usage.lock().keys.clone());
        users.inspect(|users| keys.iter().for_each(|key| users.wake(key)));
    }

    fn close_if_idle(&self, kind: &Kind) {
        let mut open = self.open.lock();
        let is_idle = |(demand, _): &(Arc<Demand>, _)| {
            let usage = demand.usage.lock();
            usage.keys.is_empty() && usage.last.elapsed() > IDLE && demand.news.receiver_count() == 0
        };
        if open.get(kind).is_some_and(is_idle) {
            open.remove(kind);
        }
    }
}

/// Follows one source until it is closed, which aborts this task.
async fn serve(all: Weak<OnDemand>, demand: &Demand, source: Source) {
    let source = demand.source.get_or_init(|| Arc::new(source));
    all.upgrade().inspect(|all| all.listen(demand));
    let mut is_news = true;
    loop {
        let news: Vec<_> = source.news().collect();
        if let Some(all) = all.upgrade() {
            // A call may have met a state that has passed since, so every tick counts.
            if is_news && demand.source().is_some() {
                all.announce(demand);
            }
            all.close_if_idle(&source.access.kind);
        }
        let known = source.availability();
        is_news = tokio::time::timeout(IDLE_CHECK, select_all(news)).await.is_ok()
            || source.availability() != known;
    }
}
