//! Finds the resource behind each kind that a plugin declares.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tholepin_cluster::{Cluster, Connection};
use tholepin_model::built_in;
use tholepin_model::crd::Crd;
use tholepin_model::manifest::Manifest;
use tholepin_model::object::{Kind, Resource};

const DISCOVERY: Duration = Duration::from_secs(15);

/// How each declared kind is served, as far as the module, Kubernetes' conventions and the cluster say.
pub async fn resources(
    connection: &Connection,
    manifest: &Manifest,
    crds: &[Crd],
) -> BTreeMap<Kind, Resource> {
    let accesses = manifest.controllers.iter().flat_map(|controller| controller.accesses());
    let (mut found, mut cluster) = (BTreeMap::new(), None);
    for kind in accesses.map(|access| access.kind).collect::<BTreeSet<_>>() {
        let brought = crds.iter().flat_map(Crd::resources).find(|resource| resource.kind == kind);
        let mut resource = brought.or_else(|| built_in::find(&kind));
        if resource.is_none() {
            if cluster.is_none() {
                cluster = Some(Cluster::connect(connection).await);
            }
            if let Some(Ok(cluster)) = &cluster {
                let answer = tokio::time::timeout(DISCOVERY, cluster.discover(&kind)).await;
                resource = answer.ok().and_then(Result::ok).flatten();
            }
        }
        let resource = resource.unwrap_or_else(|| {
                let guess = built_in::guess(&kind);
                eprintln!(
                    "warning: {} is taken to be namespaced and called {}: to be sure, pass --kubeconfig for a cluster that serves it",
                    kind.as_entry(),
                    guess.plural
                );
                guess
            });
        found.insert(kind, resource);
    }
    found
}
