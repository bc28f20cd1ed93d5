//! One controller's share of the caches: a source for each kind that it declares, over the
//! namespaces that it is granted.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::FutureExt;
use parking_lot::Mutex;
use tholepin_cluster::{Expectation, Interest};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::ControllerConfig;
use tholepin_model::manifest::Cache;
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tokio::runtime::Handle;

use super::indexes::Indexes;
use super::on_demand::{OnDemand, Users};
use super::source::{Caches, Source, StandIns, Wait};

/// One read, and the index of the source that it went to. With no interest, it is the mere use of a
/// kind that is watched on demand.
pub type SourceRead = (usize, Option<Interest>);

fn size((_, interest): &SourceRead) -> usize {
    interest.as_ref().map_or(128, Interest::size)
}

/// All that one controller of one version can read.
pub struct View {
    /// The controller.
    pub config: Arc<ControllerConfig>,
    /// One for each kind that it names, so the reconciled kind's is first.
    pub sources: Vec<Arc<Source>>,
    /// Those of the kinds that it uses through its patterns.
    pub(super) on_demand: Arc<OnDemand>,
    /// The host's threads, where the requests of a call are sent from.
    pub(super) runtime: Handle,
    /// In direct mode, the values of its field indexes.
    pub(super) indexes: Indexes,
    /// In direct mode, how the kinds that it uses without a source are served.
    pub(super) discovered: Mutex<HashMap<Kind, Arc<Resource>>>,
    /// What each object's last reconcile read, by source.
    interests: Mutex<HashMap<Key, Box<[SourceRead]>>>,
    /// About how much memory those subscriptions take.
    interest_bytes: AtomicUsize,
}

impl View {
    /// Joins the informers that `config` needs.
    pub async fn open(config: Arc<ControllerConfig>, caches: &Caches, stand_ins: &StandIns) -> Arc<View> {
        let mut sources = Vec::new();
        for (index, access) in config.accesses.iter().enumerate() {
            let stand_in = stand_ins.get(&access.kind).cloned();
            sources.push(Arc::new(Source::open(caches, &config, index, access.clone(), stand_in).await));
        }
        let on_demand = OnDemand::new(caches, &config);
        Arc::new(View {
            config,
            sources,
            on_demand,
            runtime: Handle::current(),
            indexes: Indexes::default(),
            discovered: Mutex::default(),
            interests: Mutex::default(),
            interest_bytes: AtomicUsize::new(0),
        })
    }

    /// The source of a kind that the controller names.
    pub(super) fn named(&self, kind: &Kind) -> Option<&Arc<Source>> {
        self.sources.iter().find(|source| source.access.kind == *kind)
    }

    /// The source of `kind`, if it is open.
    pub fn source(&self, kind: &Kind) -> Option<Arc<Source>> {
        self.named(kind).cloned().or_else(|| {
            self.on_demand.sources_of(kind).into_iter().find(|source| source.access.kind == *kind)
        })
    }

    /// The source of a declared kind, once its watch has started and synced.
    pub async fn synced_source(&self, kind: &Kind) -> Result<Arc<Source>, Failure> {
        if let Some(source) = self.named(kind) {
            return Ok(source.clone());
        }
        let demand = self.on_demand.demand(kind, None)?;
        loop {
            match demand.source() {
                Some(source) => return Ok(source),
                None => demand.synced().await,
            }
        }
    }

    /// Returns once each watch that has been started on demand has synced.
    pub async fn watches_on_demand_synced(&self) {
        futures::future::join_all(self.on_demand.kinds().iter().map(|kind| self.synced_source(kind))).await;
    }

    /// The open sources of kinds that only a pattern declares. With a `user`, those that its reconcile has used.
    pub fn sources_on_demand(&self, user: Option<&Key>) -> Vec<Arc<Source>> {
        self.on_demand.sources(user)
    }

    /// From now on, `users` hears of those sources.
    pub fn attach(&self, users: Arc<dyn Users>) {
        self.on_demand.attach(users);
    }

    /// Joins the watches that `old` has started on demand, so that a reload leaves them open.
    pub async fn inherit_watches(&self, old: &View) {
        let kinds = old.on_demand.kinds();
        let kept = kinds.iter().filter(|kind| self.config.access(kind).is_some());
        futures::future::join_all(kept.map(|kind| self.synced_source(kind))).await;
    }

    /// What keeps the controller from running: the most permanent reason, if there are several.
    pub fn wait(&self) -> Option<Wait> {
        self.sources.iter().filter_map(|source| source.obstacle()).min_by_key(Wait::is_brief)
    }

    /// Why its kind is left out, if a pattern chose that kind and it cannot be read.
    pub fn left_out(&self) -> Option<Wait> {
        self.config
            .controller
            .parents
            .pattern()
            .and_then(|_| self.sources[0].obstacle())
            .filter(|wait| !wait.is_brief())
    }

    /// Returns once `wait` differs from `known`.
    pub async fn wait_changed(&self, known: Option<&Wait>) {
        loop {
            let never = std::future::pending().boxed();
            let news: Vec<_> = self.sources.iter().flat_map(|source| source.news()).chain([never]).collect();
            if self.wait().as_ref() != known {
                return;
            }
            futures::future::select_all(news).await;
        }
    }

    /// Returns once every kind can be read.
    pub async fn ready(&self) {
        while let Some(wait) = self.wait() {
            self.wait_changed(Some(&wait)).await;
        }
    }

    /// The cached object that `key` names, of the reconciled kind.
    pub fn parent(&self, key: &Key) -> Result<Option<Arc<Object>>, Failure> {
        Ok(self.sources[0].get(key)?.filter(|_| self.config.grants(self.config.kind(), key)))
    }

    /// Every cached object of the reconciled kind, selected or not.
    pub fn parents(&self) -> Result<Vec<Arc<Object>>, Failure> {
        let mut parents = self.sources[0].list(&Query::default())?;
        parents.retain(|parent| self.config.grants(self.config.kind(), parent.key()));
        Ok(parents)
    }

    /// Whether `reader` has any subscription.
    pub fn has_interests(&self, reader: &Key) -> bool {
        self.interests.lock().contains_key(reader)
    }

    /// Ends one subscription of `reader`.
    pub(super) fn unsubscribe(&self, (index, interest): &SourceRead, reader: &Key) {
        let Some(interest) = interest else { return self.on_demand.release(*index, reader) };
        let source = self.sources.get(*index).cloned().or_else(|| self.on_demand.source_at(*index));
        source.inspect(|source| source.unsubscribe(interest, reader));
    }

    /// Keeps only these of the subscriptions of `reader`, and gives the size of all readers' together.
    pub fn replace_interests(&self, reader: &Key, interests: HashSet<SourceRead>) -> usize {
        let mut all = self.interests.lock();
        for read in all.remove(reader).iter().flatten() {
            self.interest_bytes.fetch_sub(size(read), Ordering::Relaxed);
            if !interests.contains(read) {
                self.unsubscribe(read, reader);
            }
        }
        let added = interests.iter().map(size).sum();
        if !interests.is_empty() {
            all.insert(reader.clone(), interests.into_iter().collect());
        }
        self.interest_bytes.fetch_add(added, Ordering::Relaxed) + added
    }

    fn caching(&self, kind: &Kind) -> impl Iterator<Item = Arc<Source>> {
        let named = self.sources.iter().filter(|source| source.access.kind.same_objects(kind)).cloned();
        // A kind that was left out shows no write, and no call can read it.
        let on_demand = self
            .on_demand
            .sources_of(kind)
            .into_iter()
            .filter(|source| !source.obstacle().is_some_and(|wait| wait.needs_person()));
        named.chain(on_demand).filter(|source| source.access.cache != Cache::None)
    }

    /// Whether a change to an object in this state brings an event that the controller can wait for.
    pub fn would_show(&self, kind: &Kind, object: &Object) -> bool {
        self.caching(kind).any(|source| source.access.selector.matches(object))
    }

    /// Whether the caches show `expectation`.
    pub fn shows(&self, expectation: &Expectation) -> bool {
        // For the test that shows that the soak's checker can fail. A release build has no such switch.
        #[cfg(debug_assertions)]
        if std::env::var_os("THOLEPIN_DEBUG_IGNORE_OWN_WRITES").is_some() {
            return true;
        }
        let namespace = expectation.key.namespace();
        self.caching(&expectation.kind)
            .all(|source| source.watch_of(namespace).is_none_or(|watch| watch.shows(expectation)))
    }

    /// Returns once the caches show all of `expectations`.
    pub async fn catch_up(&self, expectations: &[Expectation]) {
        for expectation in expectations {
            for source in self.caching(&expectation.kind).collect::<Vec<_>>() {
                if let Some(watch) = source.watch_of(expectation.key.namespace()) {
                    watch.wait_for(expectation).await;
                }
            }
        }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        for (reader, interests) in std::mem::take(self.interests.get_mut()) {
            interests.iter().for_each(|read| self.unsubscribe(read, &reader));
        }
    }
}
