//! Keeps one store in step with the server: list, watch from the list's version, resume after a
//! break, and list again when resuming is impossible. A new list replaces the store at once, and
//! listeners hear of every difference, the deletes that the watch missed included.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Object, Resource};
use tholepin_model::units::Size;

use super::expectation::has_reached;
use super::readers::Shape;
use super::state::{Availability, Informer, Listed};
use super::stream::{Event, Stream};
use crate::backoff::Backoff;
use crate::client::Cluster;
use crate::error::Error;
use crate::read::Collection;
use crate::store::Store;

const RETRY: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(10) };
const LOOK_FOR_KIND: Backoff = Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(5) };
/// A list that is too large is expensive to find out about.
const AFTER_OVERFLOW: Duration = Duration::from_secs(60);
/// How often a kind that nobody caches is looked up again.
const REDISCOVER: Duration = Duration::from_secs(30);
/// Discovery is quick, so when it takes this long its connection has most likely died in silence.
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(10);
/// How often a deleted namespace is asked about.
const LOOK_FOR_NAMESPACE: Duration = Duration::from_secs(5);
/// So many failures in a row are more than a hiccup.
const PERSISTENT: u32 = 3;
/// A cache that has had no watch for this long is too stale to reconcile from.
const STALE: Duration = Duration::from_secs(5);
/// A watch that lasted this long worked, whatever ended it.
const HEALTHY: Duration = Duration::from_secs(2);

enum Break {
    Missing,
    Overflow,
    Request(Error),
}

impl From<Error> for Break {
    fn from(error: Error) -> Self {
        if error.code() == Some(404) { Break::Missing } else { Break::Request(error) }
    }
}

/// What the task remembers from one attempt to the next.
#[derive(Default)]
struct Progress {
    failures: u32,
    /// Touch with the server was lost, so it may have been restored from a backup.
    outage: bool,
    /// The kind can be listed, and the last watch of it was forbidden.
    watch_forbidden: bool,
    watching_since: Option<Instant>,
    /// Since when there has been no watch that worked.
    unwatched_since: Option<Instant>,
}

pub(super) async fn run(informer: Arc<Informer>, cluster: Cluster) {
    let mut progress = Progress::default();
    loop {
        let (shape, began) = (informer.readers.lock().shape(), Instant::now());
        let current = informer.current_list(shape.as_ref());
        let attempt = async {
            progress.unwatched_since.get_or_insert(began);
            let attempt = informer.attempt(&cluster, shape.as_ref(), current.is_some(), &mut progress);
            // If the task ended here, its cache would freeze and still count as ready.
            let result = AssertUnwindSafe(attempt).catch_unwind().await.unwrap_or_else(|_| {
                *informer.stale_before.lock() = Some(Instant::now());
                Err(Break::Request(cluster.unanswered("the host failed while it handled an event")))
            });
            let is_forbidden = matches!(&result, Err(Break::Request(error)) if error.code() == Some(403));
            let pause =
                match is_forbidden && informer.empty_if_namespace_is_gone(&cluster, shape.as_ref()).await {
                    true => LOOK_FOR_NAMESPACE,
                    false => informer.pause_after(result, &mut progress),
                };
            tokio::time::sleep(pause).await;
        };
        let overtaken = async {
            loop {
                informer.reconsider.notified().await;
                let too_old =
                    informer.stale_before.lock().is_some_and(|moment| moment >= current.unwrap_or(began));
                if too_old || informer.readers.lock().shape() != shape {
                    return;
                }
            }
        };
        tokio::select! {
            () = attempt => {}
            () = overtaken => {}
        }
    }
}

impl Informer {
    /// When the last list began, if a watch can go on from it.
    fn current_list(&self, shape: Option<&Shape>) -> Option<Instant> {
        let stale_before = *self.stale_before.lock();
        let state = self.state.read();
        let listed = state.listed.as_ref().filter(|listed| {
            Some(&listed.shape) == shape
                && matches!(state.trouble, None | Some(Availability::Unreachable(_)))
                && !state.must_list
        })?;
        Some(listed.began).filter(|began| Some(*began) > stale_before)
    }

    async fn attempt(
        &self,
        cluster: &Cluster,
        shape: Option<&Shape>,
        resume: bool,
        progress: &mut Progress,
    ) -> Result<(), Break> {
        // The server ends a kind's watches when its definition changes, so this is the time to look.
        let discovered = match tokio::time::timeout(DISCOVERY_PATIENCE, cluster.discover(&self.kind)).await {
            Ok(discovered) => discovered,
            Err(_) => {
                cluster.drop_connections();
                cluster.discover(&self.kind).await
            }
        };
        progress.outage |= discovered.is_err();
        let resource = Arc::new(discovered?.ok_or(Break::Missing)?);
        self.set_resource(&resource, shape.is_some());
        let Some(shape) = shape else {
            (progress.failures, progress.unwatched_since) = (0, None);
            tokio::time::sleep(REDISCOVER).await;
            return Ok(());
        };

        let collection = self.collection(&resource, shape);
        if progress.watch_forbidden {
            // A list would only set the readers going on a store that cannot be kept fresh.
            Stream::open(cluster, collection, &cluster.current_version(collection).await?).await?;
        }
        let mut position = self.state.read().position.clone();
        let went_back = |now: String| has_reached(&now, &position) == Some(false);
        if !resume || (progress.outage && went_back(cluster.current_version(collection).await?)) {
            let Some(version) = self.relist(cluster, collection, shape).await? else { return Ok(()) };
            position = version;
        }
        progress.outage = false;

        let opened = Stream::open(cluster, collection, &position).await;
        progress.watch_forbidden = opened.as_ref().is_err_and(|error| error.code() == Some(403));
        let mut stream = opened?;
        progress.watching_since = Some(Instant::now());
        if self
            .state
            .write()
            .trouble
            .take_if(|trouble| matches!(trouble, Availability::Unreachable(_)))
            .is_some()
        {
            self.announce();
        }
        while let Some(event) = stream.next().await? {
            (progress.failures, progress.unwatched_since) = (0, None);
            self.take(event)?;
            tokio::task::consume_budget().await;
        }
        // A restored server says nothing to a watch that starts in its future.
        progress.outage |= stream.went_silent;
        Ok(())
    }

    /// A deleted namespace takes the host's RoleBinding with it. Its store is then empty, and not stalled.
    async fn empty_if_namespace_is_gone(&self, cluster: &Cluster, shape: Option<&Shape>) -> bool {
        let began = Instant::now();
        let Some((namespace, shape)) = self.namespace.as_deref().zip(shape) else { return false };
        if !cluster.namespace_is_gone(namespace).await {
            return false;
        }
        let is_emptied = {
            let state = self.state.read();
            state.position.is_empty()
                && state.trouble.is_none()
                && state.listed.as_ref().is_some_and(|listed| listed.shape == *shape)
        };
        let done = is_emptied || self.replace(Store::default(), Listed { shape: shape.clone(), began }, "");
        self.state.write().must_list = true;
        done
    }

    fn collection<'a>(&'a self, resource: &'a Resource, shape: &'a Shape) -> Collection<'a> {
        let metadata_only = shape.cache == Cache::Metadata;
        Collection {
            resource,
            namespace: self.namespace.as_deref(),
            selector: &shape.selector,
            metadata_only,
            is_watched: true,
        }
    }

    /// Notes how an attempt ended, and says how long to wait before the next.
    fn pause_after(&self, result: Result<(), Break>, progress: &mut Progress) -> Duration {
        if progress.watching_since.take().is_some_and(|since| since.elapsed() > HEALTHY) {
            (progress.failures, progress.unwatched_since) = (0, None);
        }
        progress.failures += 1;
        let error = match result {
            Ok(()) if progress.failures == 1 => return Duration::ZERO,
            Ok(()) => return RETRY.delay(progress.failures - 1),
            Err(Break::Missing) => {
                // The store stays: a version that is no longer served says nothing of its objects.
                self.set_trouble(Availability::Missing);
                return LOOK_FOR_KIND.delay(progress.failures);
            }
            Err(Break::Overflow) => {
                let limit = Size(self.max_bytes as u64);
                let why = format!(
                    "its objects take more than the cache limit of {limit}: raise --max-cache-size, or narrow the watch"
                );
                self.set_trouble(Availability::Stalled(why));
                let mut state = self.state.write();
                (state.store, state.listed) = (Store::default(), None);
                return AFTER_OVERFLOW;
            }
            Err(Break::Request(error)) => error,
        };
        progress.outage |= error.code().is_none();
        let never_listed = self.state.read().listed.is_none();
        if error.code() == Some(410) || error.says("Too large resource version") {
            *self.stale_before.lock() = Some(Instant::now());
        } else if error.code() == Some(403) {
            self.set_trouble(Availability::Stalled(error.to_string()));
        } else {
            let is_stale = progress.unwatched_since.is_some_and(|since| since.elapsed() > STALE);
            if progress.failures == PERSISTENT && !never_listed {
                tracing::warn!(kind = %self.kind, namespace = self.namespace, %error, "cannot watch; trying again");
            }
            if is_stale || (never_listed && progress.failures >= PERSISTENT) {
                self.set_trouble(Availability::Unreachable(error.to_string()));
            }
        }
        RETRY.delay(progress.failures).max(error.retry_after().unwrap_or_default())
    }

    fn set_resource(&self, resource: &Arc<Resource>, cached: bool) {
        let mut state = self.state.write();
        let changed = state.resource.replace(resource.clone()).as_ref() != Some(resource);
        if !cached {
            (state.store, state.listed, state.trouble) = (Store::default(), None, None);
        }
        drop(state);
        if changed {
            self.announce();
        }
    }

    fn set_trouble(&self, trouble: Availability) {
        let mut state = self.state.write();
        if trouble == Availability::Missing {
            state.resource = None;
        }
        // A watch may resume after an outage, but not if something else has made the store unfit meanwhile.
        if !matches!(state.trouble, None | Some(Availability::Unreachable(_))) {
            state.must_list = true;
        }
        let changed = state.trouble.replace(trouble.clone()) != Some(trouble);
        drop(state);
        if changed {
            self.announce();
        }
    }

    fn announce(&self) {
        self.news.send_replace(());
        let listeners = self.readers.lock().listeners();
        listeners.iter().for_each(|listener| listener.availability_changed());
    }

    /// Replaces the store with a new list, and returns its version. None if a reader has joined
    /// meanwhile who needs more than it holds.
    async fn relist(
        &self,
        cluster: &Cluster,
        collection: Collection<'_>,
        shape: &Shape,
    ) -> Result<Option<String>, Break> {
        let (began, mut store) = (Instant::now(), Store::default());
        let take = |object: Object| {
            // Sharing what has not changed keeps a relist from doubling the memory.
            let known = self.state.read().store.get(object.key()).filter(|known| ***known == object).cloned();
            store.insert(known.unwrap_or_else(|| Arc::new(object)));
            store.bytes() <= self.max_bytes
        };
        let turn = self.list_turns.take().await;
        let version = Box::pin(turn.during(cluster.list_each(collection, take))).await?;
        if store.bytes() > self.max_bytes {
            return Err(Break::Overflow);
        }
        Ok(self.replace(store, Listed { shape: shape.clone(), began }, &version).then_some(version))
    }

    fn replace(&self, store: Store, listed: Listed, version: &str) -> bool {
        let (shape, began) = (listed.shape.clone(), listed.began);
        let readers = self.readers.lock();
        if readers.shape().is_some_and(|needed| !shape.covers(&needed))
            || *self.stale_before.lock() >= Some(began)
        {
            return false;
        }
        let fresh: Vec<Arc<Object>> = store.iter().cloned().collect();
        let mut state = self.state.write();
        let mut old = std::mem::replace(&mut state.store, store);
        let followed_a_gap = state.listed.is_some();
        let same_depth = state.listed.replace(listed).is_none_or(|l| l.shape.cache == shape.cache);
        let recovered = state.trouble.take().is_some();
        state.must_list = false;
        state.position = version.to_owned();
        drop((state, readers));

        for new in &fresh {
            let old = old.remove(new.key());
            let unchanged = |old: &Arc<Object>| {
                Arc::ptr_eq(old, new) || (!same_depth && old.resource_version() == new.resource_version())
            };
            if !old.as_ref().is_some_and(unchanged) {
                self.tell_stored(old.as_ref(), new);
            }
        }
        old.iter().for_each(|gone| self.tell(Some(gone), None, gone));
        self.waiters.lock().clear();
        // An object that came and went in the gap is in neither list, so its writer must look again.
        if recovered || followed_a_gap {
            self.announce()
        } else {
            self.news.send_replace(())
        }
        true
    }

    fn take(&self, event: Event) -> Result<(), Break> {
        let (object, deleted) = match event {
            Event::Stored(object) => (Arc::new(object), false),
            Event::Deleted(object) => (Arc::new(object), true),
            Event::Bookmark(version) => {
                self.state.write().position = version;
                return Ok(());
            }
        };
        let mut state = self.state.write();
        let old = if deleted { state.store.remove(object.key()) } else { state.store.insert(object.clone()) };
        state.position.replace_range(.., object.resource_version());
        let overflows = state.store.bytes() > self.max_bytes;
        drop(state);

        if deleted {
            self.tell(old.as_ref(), None, &object);
        } else {
            self.tell_stored(old.as_ref(), &object);
        }
        self.waiters.lock().remove(object.key());
        if overflows { Err(Break::Overflow) } else { Ok(()) }
    }
}
