//! The Jobs of a CronJob: how one is named and made, and what is read of it.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use tholepin_sdk::prelude::*;

use crate::cron_job::{CronJob, JobReference};

pub const JOB: Kind<Job> = Kind::from_static("batch/v1", "Job");

const SCHEDULED_AT: &str = "examples.tholepin.dev/scheduled-at";

/// A Job's name becomes a label of its pods, so it has at most 63 characters. Eleven are kept for its ending.
const LONGEST_NAME: usize = 52;

#[derive(Deserialize)]
pub struct Job {
    pub metadata: Metadata,
    #[serde(default)]
    status: JobStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JobStatus {
    completion_time: Option<DateTime<Utc>>,
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Phase {
    Active,
    Succeeded,
    Failed,
}

impl Job {
    pub fn phase(&self) -> Phase {
        let holds = |name| self.status.conditions.iter().any(|it| it.r#type == name && it.status == "True");
        if holds("Complete") {
            Phase::Succeeded
        } else if holds("Failed") {
            Phase::Failed
        } else {
            Phase::Active
        }
    }

    pub fn scheduled_at(&self) -> Option<DateTime<Utc>> {
        self.metadata.annotations.get(SCHEDULED_AT)?.parse().ok()
    }

    pub fn succeeded_at(&self) -> Option<DateTime<Utc>> {
        self.status.completion_time.filter(|_| self.phase() == Phase::Succeeded)
    }

    pub fn is_terminating(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }
}

/// Refuses the name of a CronJob that leaves no room for the names of its Jobs.
pub fn check_name(cron_job: &str) -> Result<(), String> {
    if cron_job.len() > LONGEST_NAME {
        return Err(format!(
            "must have at most {LONGEST_NAME} characters, since the name of each Job adds to it"
        ));
    }
    Ok(())
}

/// One time has one name, so the API server refuses a second Job for it.
pub fn name(cron_job: &CronJob, time: DateTime<Utc>) -> String {
    format!("{}-{}", cron_job.metadata.name, time.timestamp() / 60)
}

pub fn for_time(cron_job: &CronJob, time: DateTime<Utc>) -> Value {
    let template = &cron_job.spec.job_template;
    let mut annotations = template["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.insert(SCHEDULED_AT.into(), json!(time));
    json!({
        "apiVersion": JOB.api_version(),
        "kind": JOB.name(),
        "metadata": {
            "name": name(cron_job, time),
            "labels": template["metadata"]["labels"],
            "annotations": annotations,
        },
        "spec": template["spec"],
    })
}

pub fn reference(cron_job: &CronJob, name: String) -> JobReference {
    let namespace = cron_job.metadata.namespace.clone();
    JobReference { api_version: JOB.api_version().into(), kind: JOB.name().into(), namespace, name }
}
