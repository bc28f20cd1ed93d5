//! Works out what a return to the version before would do. It changes nothing.

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tholepin_model::spec::{Rollout, Spec};
use tholepin_model::{names, tenant};
use tholepin_runtime::plugin::PreparedPlugin;

use super::gate::{self, Verdict};
use super::obtain;
use super::status::{Problem, Status};
use crate::desired::DesiredPlugin;
use crate::host::Host;
use crate::record::Record;

/// What `tholepin rollback` shows, and what it needs to carry that out.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollback {
    /// The module of the version to return to.
    pub module: String,
    /// That version runs already, because the specified one has not taken over.
    pub is_running: bool,
    /// How many deletes it would make beyond the running version's.
    pub deletes: usize,
    /// The first of those.
    pub deleted: Vec<String>,
    /// How many objects it would make or change.
    pub changes: usize,
    /// What else could go wrong.
    pub warnings: Vec<String>,
    /// How it is done.
    pub way: Way,
}

/// How a plugin is rolled back.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Way {
    /// The cluster object gets this spec, unless it has changed since this generation.
    Spec {
        /// The spec, with its approval.
        spec: Value,
        /// The generation that the rollback was worked out for.
        generation: i64,
    },
    /// No spec can name the old module, so the host is told to set this specified version aside.
    SetAside(String),
}

/// The spec that runs `target` again by its digest, under the present policy for rollouts, and approves it.
fn spec_for(name: &str, desired: &DesiredPlugin, target: &Record) -> Option<Value> {
    let mut spec = target.spec.clone();
    spec.module.oci = Some(target.pin.as_ref().filter(|_| desired.from_cluster)?.reference.clone());
    if let Ok(wanted) = &desired.wanted {
        (spec.suspend, spec.rollout) = (wanted.spec.suspend, wanted.spec.rollout.clone());
    }
    spec.rollout.approve = Some(gate::approval(&target.digest, &spec));
    let mut spec = json!(spec);
    if names::tenant_of(name).is_some() {
        spec.as_object_mut()?.retain(|field, _| !tenant::FIXED_FIELDS.contains(&field.as_str()));
    }
    Some(spec)
}

async fn judge(
    host: &Host,
    name: &str,
    running: &PreparedPlugin,
    target: &Record,
    way: &Way,
) -> Result<Verdict> {
    let module = obtain::recorded(host, name, target).await?;
    let unlimited = Rollout { max_deletes: u64::MAX, ..Rollout::default() };
    let spec = Spec { rollout: unlimited, ..target.spec.clone() };
    let earlier =
        PreparedPlugin::new(&host.runtime, name, &spec, module, None).await.map_err(|it| it.error)?;
    let updates = match way {
        Way::Spec { .. } => earlier.crd_updates().await.map_err(|it| it.error)?,
        Way::SetAside(_) => Vec::new(),
    };
    let earlier = earlier.before(&host.runtime, &updates).await.map_err(|it| it.error)?;
    if let Some(wait) = earlier.synced().await {
        return Err(anyhow!("{wait}"));
    }
    let mut verdict = gate::judge(running, &earlier, &updates).await?;
    gate::judge_webhooks(&host.runtime, running, &earlier, &mut verdict).await;
    Ok(verdict)
}

/// The rollback of the plugin `name`: to the version before the specified one.
pub async fn preview(host: &Host, name: &str, desired: &DesiredPlugin, status: &Status) -> Result<Rollback> {
    ensure!(host.is_leading(), "this host is a standby: ask the leader");
    ensure!(status.revision.as_ref() == Some(&desired.revision), "the host is still loading it: try again");
    let last_good = status.last_good.as_ref().context("no version of it has run yet")?;
    let is_running = status.desired_version != Some(last_good.version());
    let target = match is_running {
        true => last_good.clone(),
        false => status.history.previous().context("it has run no earlier version")?.record(&desired.origin),
    };
    host.allowed.check(name, desired, &target.spec)?;
    let way = match (spec_for(name, desired, &target), &status.desired_version) {
        (Some(spec), _) => Way::Spec { spec, generation: desired.revision.generation },
        (None, Some(version)) if !matches!(status.problem, Some(Problem::Undone(_))) => {
            Way::SetAside(version.clone())
        }
        _ => {
            return Err(anyhow!(
                "the version before the specified one runs already: specify that one, or a new one"
            ));
        }
    };
    let verdict = match status.running.as_ref().filter(|_| !is_running) {
        Some(running) => {
            judge(host, name, running, &target, &way).await.context("the version before cannot run")?
        }
        None => Verdict::default(),
    };
    let mut warnings: Vec<_> = verdict.reasons.iter().map(|reason| format!("it {reason}")).collect();
    if verdict.not_judged > 0 {
        warnings.push(format!("what it would do for {} objects is not known", verdict.not_judged));
    }
    if status.running.is_none() {
        warnings.push("no version runs now, so what it would do is not known".into());
    }
    let Verdict { deletes, deleted, changes, .. } = verdict;
    let module = target.pin.map_or(target.digest, |pin| pin.reference);
    Ok(Rollback { module, is_running, deletes, deleted, changes, warnings, way })
}
