//! Deletes this host's configurations that no plugin needs, also those of a plugin that went while no host ran.

use std::sync::Arc;
use std::time::Duration;

use tholepin_cluster::{Backoff, Cluster, Mode};
use tholepin_model::names;
use tholepin_model::object::{Object, Query};
use tholepin_model::plan::{Operation, Propagation, Write};
use tokio::sync::watch;

use super::configuration::{self, Configurations, MANAGER};
use super::routes::Routes;

const RETRY: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(30) };

pub(super) struct Sweep {
    pub cluster: Cluster,
    pub configurations: Arc<[Configurations; 2]>,
    pub routes: Routes,
    pub identity: String,
}

impl Sweep {
    /// Starts once this host leads, and never returns.
    pub async fn run(self, mut leading: watch::Receiver<bool>) {
        let _ = leading.wait_for(|leads| *leads).await;
        let mut failures = 0;
        loop {
            let (changed, mut table) =
                (configuration::changed(&self.configurations), self.routes.subscribe());
            failures = if self.pass().await { 0 } else { failures + 1 };
            if failures > 0 {
                tokio::time::sleep(RETRY.delay(failures)).await;
                continue;
            }
            tokio::select! {
                () = changed => {}
                _ = table.changed() => {}
            }
        }
    }

    /// False if a delete failed.
    async fn pass(&self) -> bool {
        let mut succeeded = true;
        for Configurations { sort, resource, cache } in self.configurations.iter() {
            let is_left_over = |object: &Arc<Object>| {
                object.label(names::HOST_LABEL) == Some(&self.identity)
                    && !object.is_deleting()
                    && object
                        .label(names::PLUGIN_LABEL)
                        .is_some_and(|it| self.routes.table().is_unwanted(it, *sort))
            };
            for object in cache.watch.list(&Query::default()).unwrap_or_default() {
                if !is_left_over(&object) {
                    continue;
                }
                let (write, plugin) = (
                    Write::to(resource, &object, MANAGER, Operation::Delete(Propagation::Background)),
                    object.label(names::PLUGIN_LABEL),
                );
                match self.cluster.write(&write, Some(&object), Mode::Real).await {
                    Ok(_) => tracing::info!(plugin, "{sort} webhooks withdrawn"),
                    // The event of that change brings another pass.
                    Err(error) if matches!(error.code(), Some(404 | 409)) => {}
                    Err(error) => {
                        tracing::warn!(plugin, %error, "cannot delete the {} {}", resource.kind, object.key());
                        succeeded = false;
                    }
                }
            }
        }
        succeeded
    }
}
