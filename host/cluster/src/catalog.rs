//! Every kind that can be listed and watched, at its preferred version, kept up to date while anyone
//! follows it. A group whose server does not answer keeps the kinds that it had.

use std::collections::HashSet;
use std::sync::{Arc, Weak};
use std::time::Duration;

use http::{HeaderValue, Method, header};
use parking_lot::Mutex;
use serde::Deserialize;
use tholepin_model::object::Kind;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::client::{Call, Cluster};
use crate::error::Error;

const AGGREGATED: &str =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
const VERBS: [&str; 2] = ["list", "watch"];
/// While nothing changes, a look costs two empty answers.
const LOOK_AGAIN: Duration = Duration::from_secs(2);
/// Before Kubernetes 1.30, a look costs a request for each API version.
const LOOK_AGAIN_UNAGGREGATED: Duration = Duration::from_secs(15);
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Deserialize)]
struct Groups {
    /// None if the server has no aggregated discovery.
    items: Option<Vec<Group>>,
}

#[derive(Deserialize)]
struct Group {
    metadata: GroupName,
    #[serde(default)]
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct GroupName {
    #[serde(default)]
    name: String,
}

#[derive(Deserialize)]
struct Version {
    version: String,
    #[serde(default)]
    resources: Vec<DiscoveredResource>,
    #[serde(default)]
    freshness: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DiscoveredResource {
    response_kind: Option<KindName>,
    verbs: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct KindName {
    kind: String,
}

/// The names of the kinds of each API version, the preferred one of a group first. None for an API
/// version that does not answer.
type Versions = Vec<(String, Option<Vec<String>>)>;

fn versions_of(Group { metadata, versions }: Group) -> impl Iterator<Item = (String, Option<Vec<String>>)> {
    versions.into_iter().map(move |Version { version, resources, freshness }| {
        let api_version =
            if metadata.name.is_empty() { version } else { format!("{}/{version}", metadata.name) };
        let is_watchable = |entry: &DiscoveredResource| {
            VERBS.iter().all(|verb| entry.verbs.iter().flatten().any(|own| own == verb))
        };
        let kinds =
            resources.into_iter().filter(is_watchable).filter_map(|entry| Some(entry.response_kind?.kind));
        (api_version, (freshness != "Stale").then(|| kinds.collect()))
    })
}

/// What is known of the cluster's kinds.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Listing {
    /// The first look is under way.
    #[default]
    Pending,
    /// No look has succeeded yet, for this reason.
    Failed(String),
    /// The kinds, as of the last look that succeeded.
    Kinds(Arc<[Kind]>),
}

impl Listing {
    /// The kinds, or none while they are unknown.
    pub fn kinds(&self) -> &[Kind] {
        match self {
            Listing::Kinds(kinds) => kinds,
            _ => &[],
        }
    }

    fn after(&self, versions: Versions) -> Listing {
        let (mut kinds, mut seen) = (Vec::new(), HashSet::new());
        for (api_version, names) in versions {
            let known =
                || self.kinds().iter().filter(|kind| kind.api_version == api_version).cloned().collect();
            let served: Vec<Kind> = names
                .map_or_else(known, |names| names.iter().map(|name| Kind::new(&api_version, name)).collect());
            kinds.extend(
                served.into_iter().filter(|kind| seen.insert((kind.group().to_owned(), kind.kind.clone()))),
            );
        }
        kinds.sort();
        Listing::Kinds(kinds.into())
    }
}

struct Looker {
    cluster: Cluster,
    /// For the core group and for the others, the last answer and its `ETag`.
    known: [(Option<HeaderValue>, Versions); 2],
}

impl Looker {
    /// None if the server has no aggregated discovery.
    async fn aggregated(&mut self) -> Result<Option<Versions>, Error> {
        for (path, known) in ["/api", "/apis"].into_iter().zip(&mut self.known) {
            let call =
                Call { accept: AGGREGATED, unless: known.0.as_ref(), ..Call::new(Method::GET, path.into()) };
            let (mut head, body) = match self.cluster.read(call).await {
                Err(error) if error.code() == Some(304) => continue,
                other => other?,
            };
            let Some(groups) = self.cluster.decode::<Groups>(&body)?.items else { return Ok(None) };
            *known = (head.headers.remove(header::ETAG), groups.into_iter().flat_map(versions_of).collect());
        }
        Ok(Some(self.known.iter().flat_map(|(_, versions)| versions).cloned().collect()))
    }

    async fn look(&mut self) -> Result<(Versions, Duration), Error> {
        if let Some(versions) = self.aggregated().await? {
            return Ok((versions, LOOK_AGAIN));
        }
        let mut versions = Versions::new();
        for api_version in self.cluster.api_versions().await? {
            let served = self.cluster.served(&api_version, &VERBS).await.ok();
            versions.push((
                api_version,
                served.map(|all| all.into_iter().map(|resource| resource.kind.kind).collect()),
            ));
        }
        Ok((versions, LOOK_AGAIN_UNAGGREGATED))
    }

    async fn keep_looking(mut self, listing: watch::Sender<Listing>) {
        loop {
            let old = listing.borrow().clone();
            let looked = tokio::time::timeout(TIMEOUT, self.look()).await;
            let (new, pause) =
                match looked.unwrap_or_else(|_| Err(self.cluster.unanswered("discovery timed out"))) {
                    Ok((versions, pause)) => (old.after(versions), pause),
                    Err(_) if matches!(old, Listing::Kinds(_)) => (old.clone(), LOOK_AGAIN),
                    Err(error) => (Listing::Failed(error.to_string()), LOOK_AGAIN),
                };
            if new != old {
                listing.send_replace(new);
            }
            tokio::time::sleep(pause).await;
        }
    }
}

/// A share in the catalog, which is kept up to date for as long as anyone has one.
pub struct Following {
    listing: watch::Receiver<Listing>,
    _task: AbortOnDropHandle<()>,
}

impl Following {
    /// The listing, now and as it changes.
    pub fn listing(&self) -> watch::Receiver<Listing> {
        self.listing.clone()
    }
}

/// The one catalog of a host. It sends no request until someone follows it.
pub struct Catalog {
    cluster: Cluster,
    following: Mutex<Weak<Following>>,
}

impl Catalog {
    /// The catalog of `cluster`.
    pub fn new(cluster: Cluster) -> Catalog {
        Catalog { cluster, following: Mutex::default() }
    }

    /// Joins those who follow it.
    pub fn follow(&self) -> Arc<Following> {
        let mut known = self.following.lock();
        let following = known.upgrade().unwrap_or_else(|| {
            let (sender, listing) = watch::channel(Listing::Pending);
            let looker = Looker { cluster: self.cluster.clone(), known: Default::default() };
            Arc::new(Following {
                listing,
                _task: AbortOnDropHandle::new(tokio::spawn(looker.keep_looking(sender))),
            })
        });
        *known = Arc::downgrade(&following);
        following
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn version(api_version: &str, kinds: &[&str]) -> (String, Option<Vec<String>>) {
        (api_version.into(), Some(kinds.iter().map(|kind| (*kind).into()).collect()))
    }

    #[test]
    fn each_kind_is_listed_at_the_first_version_that_has_it() {
        let listing =
            Listing::Pending.after(vec![version("a.io/v2", &["New"]), version("a.io/v1", &["New", "Old"])]);
        assert_eq!(listing.kinds(), [Kind::new("a.io/v1", "Old"), Kind::new("a.io/v2", "New")]);
    }

    #[test]
    fn a_version_that_does_not_answer_keeps_its_kinds_and_one_that_is_gone_does_not() {
        let listing = Listing::Pending.after(vec![version("a.io/v1", &["A"]), version("b.io/v1", &["B"])]);
        assert_eq!(listing.after(vec![("a.io/v1".into(), None)]).kinds(), [Kind::new("a.io/v1", "A")]);
    }
}
