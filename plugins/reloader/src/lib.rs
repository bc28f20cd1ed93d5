//! Restarts a Deployment, StatefulSet or DaemonSet when a ConfigMap or Secret that it uses changes. It
//! follows the annotations of Stakater's Reloader, and leaves the same marks in a pod template.
//!
//! The controller of Namespaces finds the changes and makes the restarts, so that one write saves the
//! state of a whole namespace. The controllers of workloads end pauses and record events.

mod changes;
mod config;
mod marks;
mod pause;
mod policy;
mod report;
mod restart;
mod source;
mod state;
#[cfg(test)]
mod tests;
mod workload;

use tholepin_sdk::prelude::*;
use tholepin_sdk::{Metric, Projection};

use crate::config::Config;
use crate::workload::Workload;

plugin!(describe);

fn describe(config: &Config) -> Result<Plugin<Config>> {
    config.check()?;
    let mut namespaces = Controller::new(restart::NAMESPACE.read_as(), restart::reconcile)
        .cache(Cache::Metadata)
        .triggers([Trigger::Labels])
        .writes(config.state_kind().kind());
    if let Some(selector) = config.namespace_selector.text() {
        namespaces = namespaces.labels(selector).tombstone(restart::forget);
    }
    for kind in workload::KINDS {
        let access = Access::new(kind).verbs([Verb::Patch]);
        namespaces = namespaces.writes(access.projection(Projection::of::<Workload>()));
    }
    let restarts = Metric::counter(restart::RESTARTS, "Restarts of workloads.").labels(["success"]);
    let mut plugin = Plugin::new().metric(restarts).controller(reading_sources(namespaces, config));

    for kind in workload::KINDS {
        let workloads = Controller::new(kind.read_as(), report::reconcile)
            .projection(Projection::of::<Workload>())
            .previous()
            .reads(Access::new(restart::NAMESPACE).cache(Cache::Metadata));
        plugin = plugin.controller(reading_sources(workloads, config));
    }
    Ok(plugin)
}

fn reading_sources<T: serde::de::DeserializeOwned>(
    controller: Controller<T, Config>,
    config: &Config,
) -> Controller<T, Config> {
    config.source_kinds().fold(controller, |controller, kind| {
        let access = Access::new(kind.kind());
        // The selector must not hide the state.
        match config.resource_label_selector.text().filter(|_| kind != config.state_kind()) {
            Some(selector) => controller.reads(access.selector(selector)),
            None => controller.reads(access),
        }
    })
}
