//! Checks a new version's webhooks against the existing objects.

use std::collections::BTreeSet;

use tholepin_runtime::plugin::PreparedPlugin;
use tholepin_runtime::shared::Runtime;
use tholepin_runtime::webhook::trial::{self, ENOUGH};

use super::verdict::{Verdict, listing};

fn count(objects: &BTreeSet<String>) -> String {
    format!("{}{} objects", if objects.len() >= ENOUGH { "at least " } else { "" }, objects.len())
}

/// Adds to `verdict` what the webhooks of `new` would do beyond those of `old`.
pub async fn judge_webhooks(
    runtime: &Runtime,
    old: &PreparedPlugin,
    new: &PreparedPlugin,
    verdict: &mut Verdict,
) {
    let found =
        async { anyhow::Ok((trial::run(runtime, Some(old), new).await?, new.dropped_conversions().await?)) };
    let (trial, dropped) = match found.await {
        Ok(found) => found,
        Err(error) => {
            let is_transient = error.downcast_ref().is_some_and(tholepin_cluster::Error::is_transient);
            verdict.transient = is_transient && (verdict.transient || verdict.reasons.is_empty());
            verdict.incomplete |= verdict.reasons.is_empty();
            return verdict.reasons.push(format!("has webhooks that cannot be tried ({error:#})"));
        }
    };
    let before = verdict.reasons.len();
    verdict.judged = verdict.judged.max(trial.tried);
    // The plugin's own message may quote what it read, so it stays out of the status.
    let refused: BTreeSet<_> =
        trial.refused.iter().map(|(object, why)| format!("{object}: {}", why.summary)).collect();
    if !refused.is_empty() {
        verdict.reasons.push(format!("would refuse {} that exist ({})", count(&refused), listing(&refused)));
    }
    let lossy: BTreeSet<_> = trial.lossy.iter().map(|(object, harm)| format!("{object}: {harm}")).collect();
    if !lossy.is_empty() {
        verdict.reasons.push(format!(
            "loses data on a round trip of {} ({})",
            count(&lossy),
            listing(&lossy)
        ));
    }
    let drops = |crd| format!("drops the conversions of the CRD {crd}, which has more than one version");
    verdict.reasons.extend(dropped.iter().map(drops));
    if verdict.reasons.len() > before {
        // The objects may be mended, so it is tried again now and then.
        (verdict.transient, verdict.incomplete) = (false, verdict.incomplete || before == 0);
    }
}
