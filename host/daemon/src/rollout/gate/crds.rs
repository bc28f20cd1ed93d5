//! Checks a CRD update against the existing objects. It must not prune a field in use or make an object
//! invalid.

use std::collections::BTreeSet;

use tholepin_cluster::{Cluster, Error};
use tholepin_runtime::plugin::crds::CrdUpdate;

use super::schema::{self, Finding, Schema};
use super::verdict::listing;

/// Why `update` should be held. Objects are listed only if a schema has become narrower.
pub(super) async fn harm(
    cluster: &Cluster,
    CrdUpdate { old, new }: &CrdUpdate,
) -> Result<Vec<String>, Error> {
    // With no conversion, an object is stored as the storage version's schema leaves it.
    let storage = new
        .versions()
        .find(|version| version["storage"] == true)
        .and_then(|version| version["name"].as_str());
    let storage =
        storage.filter(|_| !new.is_converted() && new.value()["spec"]["conversion"]["strategy"] != "Webhook");
    let [mut dropped, mut refused, mut unchecked] = [const { BTreeSet::new() }; 3];
    for resource in old.resources().collect::<Vec<_>>() {
        let version = resource.kind.version();
        let Some(before) = old.schema(version) else { continue };
        let successors: BTreeSet<&str> = storage.into_iter().chain([version]).collect();
        let narrower = successors
            .into_iter()
            .filter_map(|name| new.schema(name))
            .filter(|after| !schema::only_widens(before, after));
        let narrower: Vec<Schema> = narrower.map(|after| Schema::new(before, after)).collect();
        if narrower.is_empty() {
            continue;
        }
        let judge = |object: tholepin_model::object::Object| {
            let name = format!("{} {}", resource.kind, object.key());
            let value = object.value().unwrap_or_default();
            for finding in narrower.iter().flat_map(|schema| schema.judge(&value)) {
                let (list, path) = match finding {
                    Finding::Dropped(path) => (&mut dropped, path),
                    Finding::Refused(path) => (&mut refused, path),
                    Finding::NewRule(path) => (&mut unchecked, path),
                };
                list.insert(format!("{path} of {name}"));
                // Only the first few are shown.
                if list.len() > 100 {
                    list.pop_last();
                }
            }
        };
        cluster.visit(&resource, judge).await?;
    }
    let reasons = [
        ("drops fields that are in use", dropped),
        ("refuses objects that exist", refused),
        ("has a new CEL rule, which the host cannot evaluate, for objects that exist", unchecked),
    ];
    let found = reasons.into_iter().filter(|(_, fields)| !fields.is_empty());
    Ok(found
        .map(|(what, fields)| {
            format!("changes the CRD {} so that it {what} ({})", new.name(), listing(&fields))
        })
        .collect())
}
