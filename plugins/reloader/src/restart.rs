//! Reconciles a namespace: restarts the workloads whose sources have changed, and then saves the state.
//!
//! The state is the plan's last write, so it never claims a restart that was not made. If the plan stops
//! before that write, the marks in the pod templates keep the next plan from restarting anything twice.

use jiff::Timestamp;
use tholepin_sdk::prelude::*;

use crate::changes::{self, Change, Comparison};
use crate::config::{Config, ReloadStrategy};
use crate::policy::Policy;
use crate::source::{Named, Sources};
use crate::state::{self, Record, Records, fingerprint};
use crate::workload::{self, Workload};
use crate::{marks, pause};

pub const NAMESPACE: Kind = Kind::from_static("v1", "Namespace");
pub const RESTARTS: &str = "reloader_reload_executed_total";

pub fn reconcile(namespace: Named, snapshot: &Snapshot<Config>, plan: &mut Plan) -> Result<()> {
    let (config, name) = (snapshot.config(), namespace.metadata.name.as_str());
    if config.namespaces_to_ignore.contains(name) {
        return forget(namespace, snapshot, plan);
    }
    let old = state::load(snapshot, name)?;
    let mut sources = Sources::new(snapshot, name, config.resource_label_selector.text());
    let mut restarter = Restarter {
        config,
        now: pause::timestamp(snapshot.now())?,
        expects_refusals: snapshot.last_failure().is_some(),
        plan,
    };
    let mut records = Records::new();
    for kind in workload::KINDS {
        for workload in snapshot.list(Query::new(kind.read_as::<Workload>()).in_namespace(name))? {
            let (policy, key) = (Policy::of(&workload, config), workload.to_string());
            if !policy.watches_nothing() && workload.metadata.deletion_timestamp.is_none() {
                let comparison = changes::compare(&workload, &policy, old.get(&key), &mut sources, config)?;
                records.insert(key, restarter.restart(&workload, comparison)?);
            }
        }
    }
    if records != old {
        state::save(&records, name, config, plan)?;
    }
    Ok(())
}

/// Empties the state of a namespace that is no longer watched. If it is watched again later, the changes
/// in between restart nothing.
pub fn forget(namespace: Named, snapshot: &Snapshot<Config>, plan: &mut Plan) -> Result<()> {
    let name = &namespace.metadata.name;
    if snapshot.state() != State::Gone && !state::load(snapshot, name)?.is_empty() {
        state::save(&Records::new(), name, snapshot.config(), plan)?;
    }
    Ok(())
}

struct Restarter<'a> {
    config: &'a Config,
    now: Timestamp,
    /// After a failure, one workload whose patch is refused must not hold up the others. The plan then
    /// goes on past a refusal, and a restart is recorded only once a later reconcile sees its mark.
    expects_refusals: bool,
    plan: &'a mut Plan,
}

impl Restarter<'_> {
    /// Plans the restart, if one is due, and gives the workload's next record.
    fn restart(&mut self, workload: &Workload, comparison: Comparison) -> Result<Record> {
        let Comparison { changes, mut after, before } = comparison;
        let Some(template) = self.template_patch(workload, &changes, &mut after)? else { return Ok(after) };
        let Ok(period) = pause::period(workload, self.config) else { return Ok(before) };
        if workload.annotation("tholepin.dev/paused") == Some("true") {
            return Ok(before);
        }
        let mut patch = json!({"spec": {"template": template}});
        if period.is_some() && !workload.spec.paused {
            pause::start(&mut patch, self.now, self.config);
        }
        let on_error = if self.expects_refusals { OnError::Continue } else { OnError::Stop };
        self.plan
            .patch(workload.reference(), patch)
            .patch_type(PatchType::Strategic)
            .if_unchanged()
            .on_error(on_error);
        self.plan.count(RESTARTS, 1).label("success", "true");
        Ok(if self.expects_refusals { before } else { after })
    }

    /// The patch of the pod template, unless it shows `changes` already. Notes in `after` the annotation
    /// that the template will have.
    fn template_patch(
        &self,
        workload: &Workload,
        changes: &[Change],
        after: &mut Record,
    ) -> Result<Option<Value>> {
        if self.config.reload_strategy == ReloadStrategy::EnvVars {
            return Ok(marks::variables_patch(changes));
        }
        let current = marks::annotation(workload);
        let recorded = std::mem::replace(&mut after.annotation, current.map(fingerprint));
        let Some((first, others)) = changes.split_first() else { return Ok(None) };
        // An annotation that the record knows is from an earlier restart, even if it has today's hash.
        if recorded != after.annotation && marks::annotation_shows(current, changes) {
            return Ok(None);
        }
        let annotation = marks::new_annotation(first, others, &workload.metadata.namespace, self.now)?;
        after.annotation = Some(fingerprint(&annotation));
        Ok(Some(marks::annotation_patch(&annotation)))
    }
}
