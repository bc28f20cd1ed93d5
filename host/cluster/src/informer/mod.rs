//! Shared informers: one list and one watch for each kind, version and namespace scope, however
//! many read it.
//!
//! An informer holds the least that covers all of its readers, and lists again when that changes.
//! Readers never see a half-filled store, and a reader that is slow delays no other, since
//! listeners only enqueue. It stops when its last reader goes.

mod stream;
mod sync;
mod written;

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Mutex, RwLock};
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Kind, Object, Query, Resource, Selector};
use tokio::sync::{Notify, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;
pub use written::Written;

use crate::client::Cluster;
use crate::store::Store;

/// One object's change. With no `new`, it was deleted or has left the watch's selector.
#[derive(Clone, Copy, Debug)]
pub struct Change<'a> {
    /// What the store held.
    pub old: Option<&'a Arc<Object>>,
    /// What it holds now. It never has another uid than `old`: that is two changes.
    pub new: Option<&'a Arc<Object>>,
    /// The last that is known of the object.
    pub last: &'a Arc<Object>,
}

/// Hears of changes once the store shows them. It runs on the watch's task, so it must not wait.
pub trait Listener: Send + Sync {
    /// An object changed. It may lie outside the listener's own selector.
    fn changed(&self, change: Change<'_>);
    /// The kind came, went, changed its shape, can or cannot be read any more, or was listed again.
    fn availability_changed(&self);
}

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

/// How much of a kind is wanted.
#[derive(Clone, Debug, PartialEq)]
struct Shape {
    cache: Cache,
    selector: Selector,
}

impl Shape {
    fn covers(&self, other: &Shape) -> bool {
        other.cache == Cache::None || (self.cache >= other.cache && self.selector.covers(&other.selector))
    }
}

#[derive(Default)]
struct Readers {
    next_id: u64,
    all: HashMap<u64, (Shape, Option<Weak<dyn Listener>>)>,
}

impl Readers {
    /// The least that covers them all, or none if no one wants objects.
    fn shape(&self) -> Option<Shape> {
        let shapes =
            self.all.values().map(|(shape, _)| shape.clone()).filter(|shape| shape.cache != Cache::None);
        shapes.reduce(|a, b| Shape {
            cache: a.cache.max(b.cache),
            selector: a.selector.shared_with(&b.selector),
        })
    }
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

impl Informer {
    fn listeners(&self) -> Vec<Arc<dyn Listener>> {
        self.readers.lock().all.values().filter_map(|(_, listener)| listener.as_ref()?.upgrade()).collect()
    }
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

type Scope = (Kind, Option<String>);

/// All of a host's informers.
#[derive(Clone)]
pub struct Informers {
    cluster: Cluster,
    max_bytes: usize,
    running: Arc<Mutex<HashMap<Scope, Weak<Running>>>>,
}

impl Informers {
    /// Informers that read as `cluster`. One whose store grows past `max_bytes` stalls.
    pub fn new(cluster: Cluster, max_bytes: Option<usize>) -> Self {
        Informers { cluster, max_bytes: max_bytes.unwrap_or(usize::MAX), running: Arc::default() }
    }

    /// Joins the informer for this kind and namespace, starting it if need be. With no cache, the
    /// reader only learns whether the kind is served.
    pub fn watch(&self, kind: &Kind, namespace: Option<&str>, cache: Cache, selector: &Selector) -> Watch {
        let mut all = self.running.lock();
        all.retain(|_, running| running.strong_count() > 0);
        let slot = all.entry((kind.clone(), namespace.map(str::to_owned))).or_default();
        let running = slot.upgrade().unwrap_or_else(|| {
            let informer = Arc::new(Informer {
                kind: kind.clone(),
                namespace: namespace.map(str::to_owned),
                max_bytes: self.max_bytes,
                readers: Mutex::default(),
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

        let shape = Shape { cache, selector: selector.clone() };
        let mut readers = running.informer.readers.lock();
        readers.next_id += 1;
        let id = readers.next_id;
        readers.all.insert(id, (shape.clone(), None));
        drop(readers);
        running.informer.reconsider.notify_one();
        Watch { running, id, shape }
    }

    fn all(&self) -> Vec<Arc<Running>> {
        self.running.lock().values().filter_map(Weak::upgrade).collect()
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

    /// Tells `listener` of every change from now on, for as long as it lives.
    pub fn listen(&self, listener: Weak<dyn Listener>) {
        self.informer().readers.lock().all.insert(self.id, (self.shape.clone(), Some(listener)));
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
        self.informer().readers.lock().all.remove(&self.id);
        self.informer().reconsider.notify_one();
    }
}
