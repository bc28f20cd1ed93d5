//! Shared informers: one list and one watch for each kind, version and namespace scope, however
//! many read it.
//!
//! An informer holds the least that covers all of its readers, and lists again when that changes.
//! Readers never see a half-filled store, and a reader that is slow delays no other, since
//! listeners only enqueue. It stops when its last reader goes.

mod lines;
mod readers;
mod stream;
mod sync;
mod written;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

pub use lines::Lines;
use parking_lot::{Mutex, RwLock};
pub use readers::{Change, Listener, Topic};
use readers::{Readers, Shape};
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Kind, Object, Query, Resource, Selector};
use tokio::sync::{Notify, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;
pub use written::Written;

use crate::client::Cluster;
use crate::store::Store;
use crate::subscriptions::{Interest, Subscriptions};

/// Whether a kind can be read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Availability {
    /// It can.
    Ready(Arc<Resource>),
    /// Its first list is under way.
    Syncing,
    /// The server does not serve it.
    Missing,
    /// It cannot, for this reason.
    Stalled(String),
}

/// What the last whole list was.
#[derive(Clone)]
struct Listed {
    shape: Shape,
    began: Instant,
}

#[derive(Default)]
struct State {
    store: Store,
    resource: Option<Arc<Resource>>,
    listed: Option<Listed>,
    /// Why the store is not to be trusted, or cannot be filled.
    trouble: Option<Availability>,
    /// The resource version up to which every change is in the store.
    position: String,
}

struct Informer {
    kind: Kind,
    namespace: Option<String>,
    max_bytes: usize,
    readers: Mutex<Readers>,
    /// Shared with the kind's informers in other namespaces.
    subscriptions: Arc<Mutex<Subscriptions>>,
    state: RwLock<State>,
    /// Only a list that began after this will do.
    stale_before: Mutex<Option<Instant>>,
    /// Tells the task that the readers or `stale_before` have changed.
    reconsider: Notify,
    /// Ticks whenever availability may have changed.
    news: watch::Sender<()>,
    /// Those who wait for an object's next change.
    waiters: Mutex<HashMap<Key, Vec<oneshot::Sender<()>>>>,
}

struct Running {
    informer: Arc<Informer>,
    _task: AbortOnDropHandle<()>,
}

/// The size of one informer's store.
#[derive(Clone, Debug)]
pub struct CacheFigures {
    /// Its kind.
    pub kind: Kind,
    /// Its namespace, or none for all.
    pub namespace: Option<String>,
    /// How many objects it holds.
    pub objects: usize,
    /// About how much memory they take.
    pub bytes: usize,
}

/// The informers of one kind.
#[derive(Default)]
struct Scopes {
    by_namespace: HashMap<Option<String>, Weak<Running>>,
    subscriptions: Arc<Mutex<Subscriptions>>,
}

/// All of a host's informers.
#[derive(Clone)]
pub struct Informers {
    cluster: Cluster,
    max_bytes: usize,
    running: Arc<Mutex<HashMap<Kind, Scopes>>>,
}

impl Informers {
    /// Informers that read as `cluster`. One whose store grows past `max_bytes` stalls.
    pub fn new(cluster: Cluster, max_bytes: Option<usize>) -> Self {
        Informers { cluster, max_bytes: max_bytes.unwrap_or(usize::MAX), running: Arc::default() }
    }

    /// Joins the informer for this kind and namespace, starting it if need be. With no cache, the
    /// reader only learns whether the kind is served.
    pub fn watch(&self, kind: &Kind, namespace: Option<&str>, cache: Cache, selector: &Selector) -> Watch {
        self.join(kind, namespace, Shape { cache, selector: selector.clone() }, new_reader())
    }

    /// As [`Informers::watch`], for each of `namespaces`. A subscription through one of these
    /// watches holds for all, and the subscriber must end it.
    pub fn watch_each(
        &self,
        kind: &Kind,
        namespaces: &[Option<&str>],
        cache: Cache,
        selector: &Selector,
    ) -> Vec<Watch> {
        let (shape, id) = (Shape { cache, selector: selector.clone() }, new_reader());
        namespaces.iter().map(|namespace| self.join(kind, *namespace, shape.clone(), id)).collect()
    }

    fn join(&self, kind: &Kind, namespace: Option<&str>, shape: Shape, id: u64) -> Watch {
        let mut all = self.running.lock();
        if all.len() == all.capacity() {
            all.retain(|_, scopes| scopes.by_namespace.values().any(|running| running.strong_count() > 0));
        }
        let Scopes { by_namespace, subscriptions } = all.entry(kind.clone()).or_default();
        by_namespace.retain(|_, running| running.strong_count() > 0);
        let slot = by_namespace.entry(namespace.map(str::to_owned)).or_default();
        let running = slot.upgrade().unwrap_or_else(|| {
            let informer = Arc::new(Informer {
                kind: kind.clone(),
                namespace: namespace.map(str::to_owned),
                max_bytes: self.max_bytes,
                readers: Mutex::default(),
                subscriptions: subscriptions.clone(),
                state: RwLock::default(),
                stale_before: Mutex::default(),
                reconsider: Notify::new(),
                news: watch::Sender::new(()),
                waiters: Mutex::default(),
            });
            let task = tokio::spawn(sync::run(informer.clone(), self.cluster.clone()));
            Arc::new(Running { informer, _task: AbortOnDropHandle::new(task) })
        });
        *slot = Arc::downgrade(&running);

        running.informer.readers.lock().join(id, shape.clone());
        running.informer.reconsider.notify_one();
        Watch { running, id, shape }
    }

    fn all(&self) -> Vec<Arc<Running>> {
        let all = self.running.lock();
        all.values().flat_map(|scopes| scopes.by_namespace.values()).filter_map(Weak::upgrade).collect()
    }

    /// The size of each store.
    pub fn figures(&self) -> Vec<CacheFigures> {
        let figures = |running: Arc<Running>| {
            let Informer { kind, namespace, state, .. } = &*running.informer;
            let store = &state.read().store;
            CacheFigures {
                kind: kind.clone(),
                namespace: namespace.clone(),
                objects: store.iter().len(),
                bytes: store.bytes(),
            }
        };
        self.all().into_iter().map(figures).collect()
    }

    /// Makes every store list again. Until it has, it is syncing: this is how a new leader catches
    /// up with what the old one wrote.
    pub fn catch_up(&self) {
        for running in self.all() {
            let informer = &running.informer;
            informer.relist_after(Instant::now());
            let mut state = informer.state.write();
            if state.listed.is_some() && state.trouble.is_none() {
                state.trouble = Some(Availability::Syncing);
            }
        }
    }
}

fn new_reader() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// One reader's share of an informer.
pub struct Watch {
    running: Arc<Running>,
    id: u64,
    shape: Shape,
}

impl Watch {
    fn informer(&self) -> &Informer {
        &self.running.informer
    }

    /// Tells `listener` of the changes of `topic` from now on, for as long as it lives.
    pub fn listen(&self, listener: Weak<dyn Listener>, topic: Topic<'_>) {
        self.informer().readers.lock().listen(self.id, listener, topic);
    }

    /// From now on, the listener hears of a change to what `interest` covers, with `reader` named in it.
    pub fn subscribe(&self, interest: &Interest, reader: &Key) {
        self.informer().subscriptions.lock().add(interest, (self.id, reader.clone()));
    }

    /// Undoes [`Watch::subscribe`].
    pub fn unsubscribe(&self, interest: &Interest, reader: &Key) {
        self.informer().subscriptions.lock().remove(interest, (self.id, reader.clone()));
    }

    /// The namespace that it covers, or none for all.
    pub fn namespace(&self) -> Option<&str> {
        self.informer().namespace.as_deref()
    }

    fn availability_in(&self, state: &State) -> Availability {
        let filled = state.listed.as_ref().is_some_and(|listed| listed.shape.covers(&self.shape));
        match (&state.trouble, &state.resource) {
            (Some(Availability::Missing), _) => Availability::Missing,
            (_, Some(resource)) if self.shape.cache == Cache::None => Availability::Ready(resource.clone()),
            (Some(trouble), _) => trouble.clone(),
            (None, Some(resource)) if filled => Availability::Ready(resource.clone()),
            (None, _) => Availability::Syncing,
        }
    }

    /// Whether this reader's needs are met.
    pub fn availability(&self) -> Availability {
        self.availability_in(&self.informer().state.read())
    }

    /// A receiver that ticks whenever [`Watch::availability`] may have changed.
    pub fn news(&self) -> watch::Receiver<()> {
        self.informer().news.subscribe()
    }

    fn read<T>(&self, read: impl FnOnce(&Store) -> T) -> Result<T, Availability> {
        let state = self.informer().state.read();
        match self.availability_in(&state) {
            Availability::Ready(_) => Ok(read(&state.store)),
            other => Err(other),
        }
    }

    /// One object, which may lie outside this reader's selector. A store that is not ready gives
    /// the reason, never an absence.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<Object>>, Availability> {
        self.read(|store| store.get(key).cloned())
    }

    /// The objects that match `query`.
    pub fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, Availability> {
        if self.read(|store| store.lacks_index_for(query))? {
            self.informer().state.write().store.index_for(query);
        }
        self.read(|store| store.list(query))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.informer().readers.lock().remove(self.id);
        self.informer().reconsider.notify_one();
    }
}
