//! Starts an informer for its first reader, and finds it again for the next.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Mutex, RwLock};
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Kind, Selector};
use tholepin_model::spec::Named;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;

use super::readers::Shape;
use super::state::{Availability, Informer, Running};
use super::sync;
use super::watch::Watch;
use crate::client::Cluster;
use crate::subscriptions::Subscriptions;
use crate::turns::Turns;

const LISTS_AT_ONCE: usize = 8;

/// The size of one informer's store.
#[derive(Clone, Debug)]
pub struct CacheStats {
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

/// A kind, and the ServiceAccount that it is watched as. None for the host.
type Watched = (Kind, Option<Named>);

/// All of a host's informers.
#[derive(Clone)]
pub struct Informers {
    cluster: Cluster,
    max_bytes: usize,
    list_turns: Turns,
    /// The ServiceAccount that `cluster` acts as, if these are its private ones.
    account: Option<Named>,
    running: Arc<Mutex<HashMap<Watched, Scopes>>>,
}

impl Informers {
    /// Informers that read as `cluster`. One whose store grows past `max_bytes` stalls.
    pub fn new(cluster: Cluster, max_bytes: Option<usize>) -> Self {
        Informers {
            cluster,
            max_bytes: max_bytes.unwrap_or(usize::MAX),
            list_turns: Turns::new(LISTS_AT_ONCE),
            account: None,
            running: Arc::default(),
        }
    }

    /// Informers that read as `account`, and share their watches with no other identity.
    pub fn private_to(&self, account: &Named) -> Self {
        Informers {
            cluster: self.cluster.acting_as(Some(account)),
            account: Some(account.clone()),
            ..self.clone()
        }
    }

    /// Joins the informer for this kind and namespace, starting it if need be. With no cache, the
    /// reader only learns whether the kind is served.
    pub fn watch(&self, kind: &Kind, namespace: Option<&str>, cache: Cache, selector: &Selector) -> Watch {
        self.join(kind, namespace, Shape { cache, selector: selector.clone() }, new_reader(), true)
    }

    /// As [`Informers::watch`], for each of `namespaces`. A subscription through one of these
    /// watches holds for all, and the subscriber must end it. Unless they are `admitted`, they add nothing to
    /// what is cached until [`Admission::set`](super::Admission::set) says so.
    pub fn watch_each(
        &self,
        kind: &Kind,
        namespaces: &[Option<&str>],
        cache: Cache,
        selector: &Selector,
        admitted: bool,
    ) -> Vec<Watch> {
        let (shape, id) = (Shape { cache, selector: selector.clone() }, new_reader());
        namespaces.iter().map(|namespace| self.join(kind, *namespace, shape.clone(), id, admitted)).collect()
    }

    fn join(&self, kind: &Kind, namespace: Option<&str>, shape: Shape, id: u64, admitted: bool) -> Watch {
        let mut all = self.running.lock();
        if all.len() == all.capacity() {
            all.retain(|_, scopes| scopes.by_namespace.values().any(|running| running.strong_count() > 0));
        }
        let Scopes { by_namespace, subscriptions } =
            all.entry((kind.clone(), self.account.clone())).or_default();
        by_namespace.retain(|_, running| running.strong_count() > 0);
        let slot = by_namespace.entry(namespace.map(str::to_owned)).or_default();
        let running = slot.upgrade().unwrap_or_else(|| {
            let informer = Arc::new(Informer {
                kind: kind.clone(),
                namespace: namespace.map(str::to_owned),
                max_bytes: self.max_bytes,
                list_turns: self.list_turns.clone(),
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

        running.informer.readers.lock().join(id, shape.clone(), admitted);
        running.informer.reconsider.notify_one();
        Watch { running, id, shape }
    }

    fn all(&self) -> Vec<Arc<Running>> {
        let all = self.running.lock();
        all.values().flat_map(|scopes| scopes.by_namespace.values()).filter_map(Weak::upgrade).collect()
    }

    /// The size of the stores of each kind and namespace.
    pub fn stats(&self) -> Vec<CacheStats> {
        let mut all = HashMap::new();
        for running in self.all() {
            let Informer { kind, namespace, state, .. } = &*running.informer;
            let empty =
                || CacheStats { kind: kind.clone(), namespace: namespace.clone(), objects: 0, bytes: 0 };
            let (stats, store) =
                (all.entry((kind.clone(), namespace.clone())).or_insert_with(empty), &state.read().store);
            stats.objects += store.iter().len();
            stats.bytes += store.bytes();
        }
        all.into_values().collect()
    }

    /// Makes every store list again. Until it has, it is syncing: this is how a new leader catches
    /// up with what the old one wrote.
    pub fn catch_up(&self) {
        for running in self.all() {
            let informer = &running.informer;
            informer.relist_after(Instant::now());
            let mut state = informer.state.write();
            state.must_list = true;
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
