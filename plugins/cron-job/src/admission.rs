//! Defaults and validates a CronJob before it is stored.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tholepin_sdk::prelude::*;
use tholepin_sdk::{Admission, Operation};

use crate::conversion::{self, SPELLING};
use crate::job;
use crate::schedule::Schedule;

/// The fields that the webhooks use. The others are not parsed, and the host's patch leaves them alone.
#[derive(Serialize, Deserialize)]
pub struct Submitted {
    #[serde(default)]
    metadata: SubmittedMetadata,
    spec: Option<SubmittedSpec>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct SubmittedMetadata {
    #[serde(skip_serializing)]
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    annotations: Option<BTreeMap<String, String>>,
}

/// A mutation comes before the schema's check, so these can hold anything. The schema has the better message.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SubmittedSpec {
    #[serde(skip_serializing)]
    schedule: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    concurrency_policy: Value,
}

impl Submitted {
    fn schedule(&self) -> &str {
        self.spec.as_ref().and_then(|spec| spec.schedule.as_str()).unwrap_or_default()
    }
}

pub fn default(cron_job: &mut Submitted, _: &Snapshot, _: &mut Admission) -> Result<()> {
    let Some(spec) = &mut cron_job.spec else { return Ok(()) };
    if spec.concurrency_policy.is_null() {
        spec.concurrency_policy = "Allow".into();
    }
    if let Some(annotations) = &mut cron_job.metadata.annotations
        && let Some(annotation) = annotations.remove(SPELLING)
        && let Some(current) = conversion::without_stale(&spec.schedule, &annotation)
    {
        annotations.insert(SPELLING.into(), current);
    }
    Ok(())
}

/// An update is judged only by what it changes, so an object that is older than this webhook can
/// still be suspended, relabelled or freed of a finalizer.
pub fn validate(cron_job: Submitted, snapshot: &Snapshot, admission: &mut Admission) -> Result<()> {
    if let Err(fix) = job::check_name(&cron_job.metadata.name)
        && admission.operation() == Operation::Create
    {
        admission.deny(fix).field("metadata.name");
    }
    if let Err(fix) = Schedule::parse(cron_job.schedule()) {
        if snapshot.previous::<Submitted>()?.is_some_and(|stored| stored.schedule() == cron_job.schedule()) {
            admission.warn(format!("spec.schedule: {fix}"));
        } else {
            admission.deny(fix).field("spec.schedule");
        }
    }
    Ok(())
}
