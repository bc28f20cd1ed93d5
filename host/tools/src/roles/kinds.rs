//! Finds the resources behind each kind and each pattern that a plugin declares.

use std::time::Duration;

use anyhow::{Result, bail};
use tholepin_cluster::{Catalog, Cluster, Connection, Listing};
use tholepin_model::built_in;
use tholepin_model::crd::Crd;
use tholepin_model::object::{Kind, Resource};
use tholepin_model::pattern::Pattern;
use tokio::sync::OnceCell;

const DISCOVERY: Duration = Duration::from_secs(15);

/// Says how kinds are served, as far as the module, Kubernetes' conventions and the cluster know.
pub struct Finder<'a> {
    connection: &'a Connection,
    crds: &'a [Crd],
    cluster: OnceCell<Option<Cluster>>,
    served: OnceCell<Option<Vec<Kind>>>,
    known: Vec<Resource>,
}

impl<'a> Finder<'a> {
    /// One for a module that brings `crds`. It connects only if it has to.
    pub fn new(connection: &'a Connection, crds: &'a [Crd]) -> Self {
        Finder { connection, crds, cluster: OnceCell::new(), served: OnceCell::new(), known: Vec::new() }
    }

    async fn cluster(&self) -> Option<&Cluster> {
        self.cluster.get_or_init(async || Cluster::connect(self.connection).await.ok()).await.as_ref()
    }

    /// The cluster's kinds, if there is a cluster to ask.
    async fn served(&self) -> Option<&[Kind]> {
        let look = async || {
            let following = Catalog::new(self.cluster().await?.clone()).follow();
            let mut listing = following.listing();
            let looked =
                tokio::time::timeout(DISCOVERY, listing.wait_for(|listing| *listing != Listing::Pending));
            Some(looked.await.ok()?.ok()?.kinds().to_vec()).filter(|kinds| !kinds.is_empty())
        };
        self.served.get_or_init(look).await.as_deref()
    }

    /// How `kind` is served. If nobody knows, this is a guess, with a warning.
    pub(super) async fn kind(&mut self, kind: &Kind) -> Resource {
        let brought = self.crds.iter().flat_map(Crd::resources);
        let mut found = self.known.iter().cloned().chain(brought).find(|known| known.kind.same_objects(kind));
        found = found.or_else(|| built_in::find(kind));
        if found.is_none()
            && let Some(cluster) = self.cluster().await
        {
            found = tokio::time::timeout(DISCOVERY, cluster.discover(kind))
                .await
                .ok()
                .and_then(Result::ok)
                .flatten();
        }
        let resource = found.unwrap_or_else(|| {
            let guess = built_in::guess(kind);
            eprintln!(
                "warning: {} is taken to be namespaced and called {}: to be sure, pass --kubeconfig for a cluster that serves it",
                kind.as_entry(),
                guess.plural
            );
            guess
        });
        self.known.push(resource.clone());
        resource
    }

    /// The resources for which RBAC rules cover `pattern`. Their group or their plural may be `*`.
    pub(super) async fn pattern(&mut self, pattern: &Pattern) -> Result<Vec<Resource>> {
        let Pattern { group, kind } = pattern;
        let in_group = |group: &str| Kind::new(format!("{group}/v1").trim_start_matches('/'), kind);
        let wildcard = |group: &str| Resource {
            kind: in_group(group),
            plural: "*".into(),
            namespaced: true,
            has_status: false,
        };
        if kind == "*" && !group.starts_with("*.") {
            return Ok(vec![wildcard(group)]);
        }
        if !group.starts_with('*') && built_in::find(&in_group(group)).is_some() {
            return Ok(vec![self.kind(&in_group(group)).await]);
        }
        let brought = self.crds.iter().flat_map(Crd::resources).map(|resource| resource.kind);
        let served = self.served().await.unwrap_or_default().iter().cloned();
        let mut kinds: Vec<Kind> = served.chain(brought).filter(|served| pattern.matches(served)).collect();
        if group.starts_with("*.") {
            if self.served().await.is_none() {
                bail!(
                    "RBAC has no wildcard for the groups {group}: name each in spec.kinds, or pass --kubeconfig for a cluster that serves them"
                );
            }
            eprintln!(
                "note: RBAC has no wildcard for the groups {group}, so the rules name those that exist now"
            );
        } else if kinds.is_empty() {
            kinds.push(in_group(group));
        }
        let mut resources = Vec::new();
        for matched in kinds {
            resources.push(if kind == "*" { wildcard(matched.group()) } else { self.kind(&matched).await });
        }
        Ok(resources)
    }
}
