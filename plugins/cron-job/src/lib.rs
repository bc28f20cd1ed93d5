//! Makes Jobs on a schedule, from a CRD with two versions. It has a webhook of each kind.

mod admission;
mod conversion;
mod cron_job;
mod job;
mod reconcile;
mod schedule;

use tholepin_sdk::Webhook;
use tholepin_sdk::prelude::*;

use cron_job::CronJob;

const V2: Kind = Kind::from_static("examples.tholepin.dev/v2", "CronJob");

plugin!(describe);

fn describe(_: &NoConfig) -> Result<Plugin> {
    // Only the conversions know v2: the API server converts each request to v1 for the rest.
    let v1 = CronJob::kind;
    Ok(Plugin::new()
        .crd(include_str!("../crd.yaml"))
        .controller(Controller::new(v1(), reconcile::reconcile).owns(job::JOB).failure_condition("Ready"))
        .webhook(Webhook::mutating(v1().read_as(), admission::default))
        .webhook(Webhook::validating(v1().read_as(), admission::validate))
        .conversion(v1().read_as(), V2.read_as(), conversion::to_v2)
        .conversion(V2.read_as(), v1().read_as(), conversion::to_v1))
}

#[cfg(test)]
mod tests;
