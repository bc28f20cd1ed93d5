//! A Deployment with a pause period is paused at its first restart, so that the changes of that period
//! roll out together. The start of the pause is on the Deployment, so it ends on time under any host.

use std::time::SystemTime;

use jiff::{SignedDuration, Timestamp};
use tholepin_sdk::prelude::*;

use crate::config::Config;
use crate::workload::Workload;

pub fn timestamp(time: SystemTime) -> Result<Timestamp> {
    let since_epoch = time.duration_since(SystemTime::UNIX_EPOCH)?;
    Timestamp::from_millisecond(since_epoch.as_millis().try_into()?)
        .map_err(|cause| Failure::transient(format!("the host's clock is out of range: {cause}")))
}

/// The error is a message for the Deployment's owner.
pub fn period(workload: &Workload, config: &Config) -> Result<Option<SignedDuration>, String> {
    let key = &config.pause_deployment_annotation;
    let Some(text) = workload.annotation(key).filter(|_| workload.kind == "Deployment") else {
        return Ok(None);
    };
    match text.parse::<SignedDuration>() {
        Ok(period) if period.is_positive() => Ok(Some(period)),
        _ => Err(format!(
            "the annotation {key} is \"{text:.64}\", so restarts wait: set a positive duration such as 90s or \
             1h30m, or remove it"
        )),
    }
}

/// Makes a patch of a Deployment also start its pause.
pub fn start(patch: &mut Value, now: Timestamp, config: &Config) {
    patch["spec"]["paused"] = true.into();
    patch["metadata"] = json!({"annotations": {&config.pause_deployment_time_annotation: now.to_string()}});
}

/// Ends the pause if it is over, and otherwise asks for a reconcile at its end. A pause that a person
/// made has no start time, and is left alone.
pub fn end_on_time(workload: &Workload, now: Timestamp, config: &Config, plan: &mut Plan) {
    let key = &config.pause_deployment_time_annotation;
    let is_ours = |start: &&str| !start.is_empty() && workload.kind == "Deployment";
    let Some(start) = workload.annotation(key).filter(is_ours) else { return };
    // A start time that outlived its pause would make a person's next pause look like ours.
    let mut patch = json!({"metadata": {"annotations": {key: null}}});
    if workload.spec.paused {
        if let (Ok(start), Ok(Some(period))) = (start.parse::<Timestamp>(), period(workload, config)) {
            let left = period.saturating_sub(now.duration_since(start));
            if left.is_positive() {
                return plan.requeue_after(left.unsigned_abs());
            }
        }
        patch["spec"] = json!({"paused": false});
    }
    plan.patch(workload.reference(), patch).if_unchanged();
}
