//! A CronJob in `v1`, as the controller reads it.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tholepin_sdk::prelude::*;

resource!(pub CronJob, "examples.tholepin.dev/v1", spec: Spec, status: Status);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub schedule: String,
    /// It is absent from an object that was written while admission was off.
    #[serde(default)]
    pub concurrency_policy: ConcurrencyPolicy,
    pub starting_deadline_seconds: Option<i64>,
    #[serde(default)]
    pub suspend: bool,
    pub successful_jobs_history_limit: Option<usize>,
    pub failed_jobs_history_limit: Option<usize>,
    pub job_template: Value,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
pub enum ConcurrencyPolicy {
    #[default]
    Allow,
    Forbid,
    Replace,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub active: Vec<JobReference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_schedule_time: Option<DateTime<Utc>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_successful_time: Option<DateTime<Utc>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobReference {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
}
