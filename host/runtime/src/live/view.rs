//! One controller's share of the caches: a source for each kind that it declares, over the
//! namespaces that it is granted.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::FutureExt;
use parking_lot::Mutex;
use tholepin_cluster::{Availability, Cluster, Expectation, Informers, Interest, Watch};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::ControllerConfig;
use tholepin_model::manifest::{Access, Cache};
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tholepin_model::spec::Named;

use super::access_review::AccessReview;

/// One read, and the place in the view of the source that it went to.
pub type SourceRead = (usize, Interest);

/// Why a controller cannot run yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    kind: Kind,
    availability: Availability,
}

impl Wait {
    /// Whether it will pass by itself, and soon.
    pub fn is_brief(&self) -> bool {
        self.availability == Availability::Syncing
    }

    /// Whether it lasts until a person acts. A missing kind does not: its CRD may be on its way.
    pub fn needs_person(&self) -> bool {
        matches!(self.availability, Availability::Stalled(_))
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.availability {
            Availability::Missing => {
                write!(f, "the kind {} does not exist: install its CRD", self.kind.as_entry())
            }
            Availability::Stalled(why) | Availability::Unreachable(why) => {
                write!(f, "cannot read {}: {why}", self.kind)
            }
            _ => write!(f, "the cache of {} has not synced", self.kind),
        }
    }
}

/// One kind, as one controller sees it.
pub struct Source {
    /// Its place in the view.
    pub index: usize,
    /// What the controller declares about it.
    pub access: Access,
    /// One for each granted namespace, or one for all.
    pub watches: Vec<Watch>,
    /// For a plugin with a ServiceAccount, whether that may read what is cached.
    review: Option<AccessReview>,
    /// The watches are of another version of the kind, since the declared one is not served yet.
    stands_in: bool,
}

impl Source {
    fn wait(&self, availability: Availability) -> Wait {
        Wait { kind: self.access.kind.clone(), availability }
    }

    fn unreadable(&self, availability: Availability) -> Failure {
        Failure::read_failed(self.wait(availability).to_string())
    }

    /// The watches, but for those of deleted namespaces that may not be read any more.
    fn readable(&self) -> impl Iterator<Item = &Watch> {
        let verdict = self.review.as_ref().map(AccessReview::verdict);
        self.watches
            .iter()
            .filter(move |watch| verdict.as_ref().is_none_or(|verdict| verdict.keeps(watch.namespace())))
    }

    fn availability(&self) -> Result<Option<Arc<Resource>>, Availability> {
        let obstacle = self.review.as_ref().and_then(|review| review.verdict().obstacle);
        let mut found = None;
        for watch in self.readable() {
            match watch.availability() {
                Availability::Ready(resource) => found = Some(resource),
                Availability::Missing if self.access.optional => return Ok(None),
                // A watch that is not admitted never syncs, so the review has the real reason.
                Availability::Syncing => return Err(obstacle.unwrap_or(Availability::Syncing)),
                other => return Err(other),
            }
        }
        obstacle.map_or(Ok(found), Err)
    }

    /// How the kind is served, or none if it is optional and is not.
    pub fn resource(&self) -> Result<Option<Arc<Resource>>, Failure> {
        let as_declared = |served: Arc<Resource>| match self.stands_in {
            true => Arc::new(Resource { kind: self.access.kind.clone(), ..(*served).clone() }),
            false => served,
        };
        Ok(self.served()?.map(as_declared))
    }

    /// The resource that requests for the kind go to.
    pub(super) fn served(&self) -> Result<Option<Arc<Resource>>, Failure> {
        self.availability().map_err(|availability| self.unreadable(availability))
    }

    /// `object` at the version that the plugin declares.
    pub(super) fn as_declared(&self, object: Arc<Object>) -> Arc<Object> {
        self.stands_in.then(|| object.at_version(&self.access.kind).ok()).flatten().map_or(object, Arc::new)
    }

    /// The watch that covers an object in `namespace`. Any does, for one that has none.
    fn watch_of(&self, namespace: Option<&str>) -> Option<&Watch> {
        self.readable().find(|watch| namespace.zip(watch.namespace()).is_none_or(|(a, b)| a == b))
    }

    fn watches_of<'a>(&'a self, resource: &Resource, namespace: Option<&str>) -> Vec<&'a Watch> {
        match namespace {
            None if resource.namespaced => self.readable().collect(),
            _ => self.watch_of(namespace).into_iter().collect(),
        }
    }

    /// The namespaces that a list in `namespace`, or in all that are granted, has to ask.
    pub fn namespaces(&self, resource: &Resource, namespace: Option<&str>) -> Vec<Option<String>> {
        let scope = |watch: &Watch| {
            namespace.or(watch.namespace()).filter(|_| resource.namespaced).map(str::to_owned)
        };
        self.watches_of(resource, namespace).into_iter().map(scope).collect()
    }

    /// Has a change to what `interest` covers wake `reader`.
    pub(super) fn subscribe(&self, interest: &Interest, reader: &Key) -> Result<(), String> {
        self.watches.iter().take(1).try_for_each(|watch| watch.subscribe(interest, reader))
    }

    fn unsubscribe(&self, interest: &Interest, reader: &Key) {
        self.watches.iter().take(1).for_each(|watch| watch.unsubscribe(interest, reader));
    }

    /// One cached object.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<Object>>, Failure> {
        match (self.resource()?, self.watch_of(key.namespace())) {
            (Some(_), Some(watch)) => {
                let found = watch.get(key).map_err(|availability| self.unreadable(availability))?;
                Ok(found.map(|object| self.as_declared(object)))
            }
            _ => Ok(None),
        }
    }

    /// The cached objects that match.
    pub fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        let Some(resource) = self.resource()? else { return Ok(Vec::new()) };
        let mut objects = Vec::new();
        for watch in self.watches_of(&resource, query.namespace.as_deref()) {
            objects.extend(watch.list(query).map_err(|availability| self.unreadable(availability))?);
        }
        Ok(objects.into_iter().map(|object| self.as_declared(object)).collect())
    }
}

/// All that one controller of one version can read.
pub struct View {
    /// The controller.
    pub config: Arc<ControllerConfig>,
    /// One for each of its accesses, so the reconciled kind's is first.
    pub sources: Vec<Source>,
    /// What each object's last reconcile read, by source.
    interests: Mutex<HashMap<Key, Box<[SourceRead]>>>,
    /// About how much memory those subscriptions take.
    interest_bytes: AtomicUsize,
}

impl View {
    /// Joins the informers that `config` needs. With an `account`, it sees only what that may.
    /// A kind that is a key of `stand_ins` is read at the version that is its value.
    pub async fn open(
        config: Arc<ControllerConfig>,
        informers: &Informers,
        cluster: &Cluster,
        account: Option<&Named>,
        stand_ins: &HashMap<Kind, Kind>,
    ) -> Arc<View> {
        let mut sources = Vec::new();
        for (index, access) in config.accesses.iter().cloned().enumerate() {
            let kind = stand_ins.get(&access.kind).unwrap_or(&access.kind);
            let mut scopes = vec![None];
            if let Some(granted) = &config.namespaces {
                // If this cannot be known now, the informers will say why, and cope with either answer.
                let resource = cluster.discover(kind).await.ok().flatten();
                if resource.is_none_or(|resource| resource.namespaced) {
                    scopes = granted.iter().map(|namespace| Some(namespace.as_str())).collect();
                }
            }
            let account = account.filter(|_| access.cache != Cache::None);
            let watches =
                informers.watch_each(kind, &scopes, access.cache, &access.selector, account.is_none());
            let review = account.map(|account| AccessReview::follow(cluster, account, kind, &watches));
            let stands_in = *kind != access.kind;
            sources.push(Source { index, access, watches, review, stands_in });
        }
        Arc::new(View { config, sources, interests: Mutex::default(), interest_bytes: AtomicUsize::new(0) })
    }

    /// The source of a declared kind.
    pub fn source(&self, kind: &Kind) -> Result<&Source, Failure> {
        let source = self.sources.iter().find(|source| source.access.kind == *kind);
        source.ok_or_else(|| Failure::invalid_read(format!("{} is not declared", kind.as_entry())))
    }

    /// What keeps the controller from running: the most permanent reason, if there are several.
    pub fn wait(&self) -> Option<Wait> {
        let waits =
            self.sources.iter().filter_map(|source| source.availability().err().map(|why| source.wait(why)));
        waits.min_by_key(Wait::is_brief)
    }

    /// Returns once `wait` differs from `known`.
    pub async fn wait_changed(&self, known: Option<&Wait>) {
        loop {
            let ticks = |watch: &Watch| {
                let mut news = watch.news();
                async move { news.changed().await.unwrap_or(()) }.boxed()
            };
            let of_watches = self.sources.iter().flat_map(|source| &source.watches).map(ticks);
            let of_reviews =
                self.sources.iter().flat_map(|source| &source.review).map(|review| review.changed().boxed());
            let news: Vec<_> = of_watches.chain(of_reviews).collect();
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

    /// Keeps only these of the subscriptions of `reader`, and gives the size of all readers' together.
    pub fn replace_interests(&self, reader: &Key, interests: HashSet<SourceRead>) -> usize {
        let mut all = self.interests.lock();
        for read @ (index, interest) in all.remove(reader).iter().flatten() {
            self.interest_bytes.fetch_sub(interest.size(), Ordering::Relaxed);
            if !interests.contains(read) {
                self.sources[*index].unsubscribe(interest, reader);
            }
        }
        let added = interests.iter().map(|(_, interest)| interest.size()).sum();
        if !interests.is_empty() {
            all.insert(reader.clone(), interests.into_iter().collect());
        }
        self.interest_bytes.fetch_add(added, Ordering::Relaxed) + added
    }

    fn caching<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = &'a Source> {
        self.sources
            .iter()
            .filter(|source| source.access.cache != Cache::None && source.access.kind.same_objects(kind))
    }

    /// Whether a change to an object in this state brings an event that the controller can wait for.
    pub fn would_show(&self, kind: &Kind, object: &Object) -> bool {
        self.caching(kind).any(|source| source.access.selector.matches(object))
    }

    fn watches_for<'a>(&'a self, expectation: &'a Expectation) -> impl Iterator<Item = &'a Watch> {
        self.caching(&expectation.kind).filter_map(|source| source.watch_of(expectation.key.namespace()))
    }

    /// Whether the caches show `expectation`.
    pub fn shows(&self, expectation: &Expectation) -> bool {
        // For the test that shows that the soak's checker can fail. A release build has no such switch.
        #[cfg(debug_assertions)]
        if std::env::var_os("THOLEPIN_DEBUG_IGNORE_OWN_WRITES").is_some() {
            return true;
        }
        self.watches_for(expectation).all(|watch| watch.shows(expectation))
    }

    /// Returns once the caches show all of `expectations`.
    pub async fn catch_up(&self, expectations: &[Expectation]) {
        for expectation in expectations {
            for watch in self.watches_for(expectation).collect::<Vec<_>>() {
                watch.wait_for(expectation).await;
            }
        }
    }
}

impl Drop for View {
    fn drop(&mut self) {
        for (reader, interests) in self.interests.get_mut().iter() {
            interests.iter().for_each(|(index, interest)| self.sources[*index].unsubscribe(interest, reader));
        }
    }
}
