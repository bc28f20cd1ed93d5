mod admission;
mod conversion;
mod reconcile;
mod schedule;

use tholepin_sdk::prelude::*;

const V1: &str = "examples.tholepin.dev/v1";
const V2: &str = "examples.tholepin.dev/v2";

/// A CronJob that was made at the start of 2026. Its version follows from its schedule.
fn cron_job(schedule: impl Into<Value>) -> Value {
    let schedule = schedule.into();
    json!({
        "apiVersion": if schedule.is_object() { V2 } else { V1 },
        "kind": "CronJob",
        "metadata": {"namespace": "home", "name": "report", "uid": "u", "creationTimestamp": "2026-01-01T00:00:00Z"},
        "spec": {"schedule": schedule, "jobTemplate": {"spec": {"parallelism": 2}}},
    })
}
