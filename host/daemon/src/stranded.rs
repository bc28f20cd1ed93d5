//! Counts the objects that carry a plugin's finalizer, and so could not be deleted if the hosts were gone.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use tholepin_cluster::Cluster;
use tholepin_model::names;
use tholepin_model::object::{Object, Query, Resource};

use crate::sources::cluster;

/// The uids of the objects, by plugin and kind.
pub type Stranded = BTreeMap<(String, String), BTreeSet<String>>;

async fn search(
    cluster: &Cluster,
    resource: &Resource,
    namespace: Option<&str>,
    found: &mut Stranded,
) -> Result<()> {
    let prefixes = [names::finalizer(""), names::children_finalizer("")];
    let note = |object: Object| {
        for finalizer in object.finalizers() {
            if let Some(plugin) = prefixes.iter().find_map(|prefix| finalizer.strip_prefix(prefix)) {
                found
                    .entry((plugin.to_owned(), resource.kind.to_string()))
                    .or_default()
                    .insert(object.uid().to_owned());
            }
        }
    };
    match cluster.survey(resource, namespace, note).await {
        Err(error) if !matches!(error.code(), Some(403..=405)) => Err(error.into()),
        _ => Ok(()),
    }
}

/// Searches each kind that `cluster` may list, and what each plugin of `shards` reconciles as that plugin's
/// ServiceAccount. With no `shards`, it takes all.
pub async fn find(cluster: &Cluster, shards: &[String]) -> Result<Stranded> {
    let (resources, mut found) = (cluster.all_resources().await?.0, Stranded::new());
    for resource in resources.iter().filter(|resource| resource.kind.kind != "Event") {
        search(cluster, resource, None, &mut found).await?;
    }
    for namespaced in [false, true] {
        for plugin in
            cluster.list(&cluster::resource(namespaced), &Query::default()).await.unwrap_or_default()
        {
            if !shards.is_empty()
                && shards.iter().all(|it| it != plugin.label(names::SHARD_LABEL).unwrap_or_default())
            {
                let name = cluster::plugin_name(plugin.key());
                found.retain(|(of, _), _| *of != name);
                continue;
            }
            let (Ok(spec), kinds) = (cluster::spec_of(&plugin), cluster::reconciled_kinds(&plugin)) else {
                continue;
            };
            let (as_plugin, mut own) = (cluster.acting_as(spec.service_account.as_ref()), Stranded::new());
            for resource in resources.iter().filter(|it| kinds.iter().any(|kind| kind.same_objects(&it.kind)))
            {
                for namespace in spec.namespaces.iter().flatten() {
                    search(&as_plugin, resource, Some(namespace), &mut own).await?;
                }
            }
            for (of, uids) in own.into_iter().filter(|((of, _), _)| *of == cluster::plugin_name(plugin.key()))
            {
                found.entry(of).or_default().extend(uids);
            }
        }
    }
    Ok(found)
}
