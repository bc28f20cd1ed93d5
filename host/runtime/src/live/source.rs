//! One kind as one controller sees it: its watches over the granted namespaces, and whether it can be read.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tholepin_cluster::{Availability, Cluster, Informers, Interest, Watch};
use tholepin_model::failure::Failure;
use tholepin_model::inputs::ControllerConfig;
use tholepin_model::manifest::{Access, Cache};
use tholepin_model::object::{Key, Kind, Object, Query, Resource};
use tholepin_model::singleton;
use tholepin_model::spec::Named;

use super::access_review::{AccessReview, SharedReviews};

/// What one plugin's sources are opened with.
#[derive(Clone)]
pub struct Caches {
    /// The shared informers.
    pub informers: Informers,
    /// The API server, with the host's own RBAC permissions.
    pub cluster: Cluster,
    /// The plugin's ServiceAccount. It sees only what that may list and watch.
    pub account: Option<Named>,
    /// The reviews of what that may read.
    pub reviews: SharedReviews,
}

/// How a version of a kind is read while the cluster does not serve it yet.
#[derive(Clone)]
pub struct StandIn {
    /// The version that is served.
    pub kind: Kind,
    /// Its objects at the other version, as they were when the plugin converted them. None if they differ only in
    /// their `apiVersion`.
    pub converted: Option<Arc<HashMap<Key, Arc<Object>>>>,
}

/// By the version that is not served yet.
pub type StandIns = HashMap<Kind, StandIn>;

/// Why a controller cannot run yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    kind: Kind,
    availability: Availability,
}

impl Wait {
    /// The cluster's kinds are not known yet, for this reason if a request has failed.
    pub(super) fn for_discovery(failure: Option<String>) -> Wait {
        Wait {
            kind: Kind::new("", "the list of kinds"),
            availability: failure.map_or(Availability::Syncing, Availability::Unreachable),
        }
    }

    /// The kind that it waits for.
    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// Whether that kind does not exist.
    pub fn is_missing(&self) -> bool {
        self.availability == Availability::Missing
    }

    /// Whether an RBAC permission to list or watch it is lacking.
    pub fn is_forbidden(&self) -> bool {
        matches!(&self.availability, Availability::Stalled(why) if why.contains("forbidden") || why.contains(" may not "))
    }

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
    /// No other source of its view has had this number.
    pub index: usize,
    /// What the controller declares about it.
    pub access: Access,
    /// One for each granted namespace, or one for all.
    pub watches: Vec<Watch>,
    /// For a plugin with a ServiceAccount, whether that may read what is cached.
    review: Option<AccessReview>,
    /// Set if the watches are of another version of the kind, since the declared one is not served yet.
    stand_in: Option<StandIn>,
    /// For a controller without `for`, the one object. It has no watch.
    singleton: Option<Arc<Object>>,
}

impl Source {
    /// Joins the informers that `access` needs.
    pub(super) async fn open(
        caches: &Caches,
        config: &ControllerConfig,
        index: usize,
        access: Access,
        stand_in: Option<StandIn>,
    ) -> Source {
        let kind = &stand_in.as_ref().map_or(&access.kind, |stand_in| &stand_in.kind).clone();
        if access.reconciled && config.controller.parents.is_singleton() {
            let singleton = Some(singleton::object(&config.plugin));
            return Source { index, access, watches: Vec::new(), review: None, stand_in, singleton };
        }
        let mut scopes = vec![None];
        if let Some(granted) = &config.namespaces {
            // If this cannot be known now, the informers will say why, and cope with either answer.
            let resource = caches.cluster.discover(kind).await.ok().flatten();
            if resource.is_none_or(|resource| resource.namespaced) {
                scopes = granted.iter().map(|namespace| Some(namespace.as_str())).collect();
            }
        }
        // A webhook is shown the objects that it judges, whether or not they are cached.
        let is_shown = access.cache != Cache::None || (config.admission.is_some() && index == 0);
        let account = caches.account.as_ref().filter(|_| is_shown);
        let watches =
            caches.informers.watch_each(kind, &scopes, access.cache, &access.selector, account.is_none());
        let is_matched =
            access.by_pattern || (access.reconciled && config.controller.parents.pattern().is_some());
        let review = account.map(|account| {
            AccessReview::follow(&caches.cluster, (account, &caches.reviews), kind, &watches, !is_matched)
        });
        Source { index, access, watches, review, stand_in, singleton: None }
    }

    /// Why it cannot be read, if it cannot.
    pub fn obstacle(&self) -> Option<Wait> {
        self.availability().err().map(|availability| self.wait(availability))
    }

    /// Futures of which one ends when its availability may have changed since this was called.
    pub(super) fn news(&self) -> impl Iterator<Item = BoxFuture<'static, ()>> {
        let ticks = |watch: &Watch| {
            let mut news = watch.news();
            async move { news.changed().await.unwrap_or(()) }.boxed()
        };
        self.watches.iter().map(ticks).chain(self.review.iter().map(|review| review.changed().boxed()))
    }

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

    pub(super) fn availability(&self) -> Result<Option<Arc<Resource>>, Availability> {
        let obstacle = self.review.as_ref().and_then(|review| review.verdict().obstacle);
        let mut found = self.singleton.as_ref().map(|_| singleton::resource());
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
        let as_declared = |served: Arc<Resource>| match self.stand_in.is_some() {
            true => Arc::new(Resource { kind: self.access.kind.clone(), ..(*served).clone() }),
            false => served,
        };
        Ok(self.served()?.map(as_declared))
    }

    /// The resource that requests for the kind go to.
    pub(crate) fn served(&self) -> Result<Option<Arc<Resource>>, Failure> {
        self.availability().map_err(|availability| self.unreadable(availability))
    }

    /// `object` at the version that the plugin declares. None if that needs a conversion which was not made.
    pub(crate) fn as_declared(&self, object: Arc<Object>) -> Option<Arc<Object>> {
        Some(match self.stand_in.as_ref().map(|stand_in| &stand_in.converted) {
            None => object,
            Some(None) => object.at_version(&self.access.kind).map_or(object, Arc::new),
            Some(Some(converted)) => Arc::new(converted.get(object.key())?.with_managers_of(&object)),
        })
    }

    /// The watch that covers an object in `namespace`. Any does, for one that has none.
    pub(super) fn watch_of(&self, namespace: Option<&str>) -> Option<&Watch> {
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

    pub(super) fn unsubscribe(&self, interest: &Interest, reader: &Key) {
        self.watches.iter().take(1).for_each(|watch| watch.unsubscribe(interest, reader));
    }

    /// One cached object.
    pub fn get(&self, key: &Key) -> Result<Option<Arc<Object>>, Failure> {
        match (self.resource()?, self.watch_of(key.namespace())) {
            (Some(_), Some(watch)) => {
                let found = watch.get(key).map_err(|availability| self.unreadable(availability))?;
                Ok(found.and_then(|object| self.as_declared(object)))
            }
            _ => Ok(self.singleton.clone().filter(|object| object.key() == key)),
        }
    }

    /// The cached objects that match.
    pub fn list(&self, query: &Query) -> Result<Vec<Arc<Object>>, Failure> {
        let Some(resource) = self.resource()? else { return Ok(Vec::new()) };
        let mut objects = Vec::from_iter(self.singleton.clone().filter(|object| query.matches(object)));
        for watch in self.watches_of(&resource, query.namespace.as_deref()) {
            objects.extend(watch.list(query).map_err(|availability| self.unreadable(availability))?);
        }
        Ok(objects.into_iter().filter_map(|object| self.as_declared(object)).collect())
    }
}
