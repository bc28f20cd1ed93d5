//! Reconciles a workload: ends its pause, and records events on it for its restarts and for mistakes in
//! its annotations. It reads no other object unless there is something to report.

use tholepin_sdk::prelude::*;

use crate::config::Config;
use crate::policy::Policy;
use crate::restart::NAMESPACE;
use crate::source::{Named, Sources};
use crate::workload::Workload;
use crate::{marks, pause};

pub fn reconcile(workload: Workload, snapshot: &Snapshot<Config>, plan: &mut Plan) -> Result<()> {
    let config = snapshot.config();
    pause::end_on_time(&workload, pause::timestamp(snapshot.now())?, config, plan);
    let policy = Policy::of(&workload, config);
    if policy.watches_nothing() {
        return Ok(());
    }

    let previous = snapshot.previous::<Workload>()?;
    let mut warnings = mistakes(&workload, config);
    if let Some(previous) = previous.as_ref().filter(|_| !warnings.is_empty()) {
        let reported = mistakes(previous, config);
        warnings.retain(|warning| !reported.contains(warning));
    }
    let before_restart = previous.filter(|previous| marks::differ(previous, &workload));
    let namespace = &workload.metadata.namespace;
    if (warnings.is_empty() && before_restart.is_none()) || !is_watched(namespace, snapshot)? {
        return Ok(());
    }

    for warning in warnings {
        plan.warning("InvalidAnnotation", warning);
    }
    let Some(previous) = before_restart else { return Ok(()) };
    // A rollback changes marks too, but not to the hashes that the sources have now.
    let mut sources = Sources::new(snapshot, namespace, config.resource_label_selector.text());
    let mut causes = Vec::new();
    for id in policy.watches(&mut sources, &[])?.into_keys() {
        let hash = sources.get(&id)?.map(|source| source.hash.as_str());
        if (hash.is_some() || config.reload_on_delete) && marks::gained(&previous, &workload, &id, hash) {
            causes.push(format!("{} {}", id.kind.name(), id.name));
        }
    }
    if !causes.is_empty() {
        plan.event("Reloaded", format!("Restarted for a change of {}", causes.join(", ")));
    }
    Ok(())
}

fn mistakes(workload: &Workload, config: &Config) -> Vec<String> {
    let mut mistakes = Policy::of(workload, config).mistakes();
    mistakes.extend(pause::period(workload, config).err());
    mistakes
}

fn is_watched(namespace: &str, snapshot: &Snapshot<Config>) -> Result<bool> {
    let config = snapshot.config();
    if config.namespaces_to_ignore.contains(namespace) {
        return Ok(false);
    }
    let Some(selector) = config.namespace_selector.text() else { return Ok(true) };
    let query = Query::new(NAMESPACE.read_as::<Named>()).labels(selector).field("metadata.name", namespace);
    Ok(!snapshot.list(query)?.is_empty())
}
