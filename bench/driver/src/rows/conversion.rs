//! The time to convert a list of CronJobs from v1 to v2: through the API server, and in one review.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tholepin_devkit::{process::wait_until, progress};

use crate::{
    bench::Bench,
    cluster::Cluster,
    figures::{Figures, Unit},
    meter::timed,
    sides::Side,
    webhooks::{self, Server, cron_jobs, reviews},
};

const LIST: &str = "list at v2";
const REVIEW: &str = "one review of all";

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let count = bench.scale.pick(20, 1_000, 10_000);
    figures.note(format!("{count} CronJobs that are stored at v1, on an API server without a watch cache."));
    let sides = bench.sides(&webhooks::SIDES)?;
    // A watch cache holds converted objects, so a list from it would call no webhook.
    let cluster = Cluster::start_with(bench, &["--watch-cache=false"])?;
    cron_jobs::define(&cluster)?;
    cron_jobs::seed(&cluster, count)?;
    let (stored, time) = list(&cluster, "v1")?;
    figures.note(format!("A list at v1, which needs no conversion, took {:.2} s.", time.as_secs_f64()));
    let review = reviews::conversion(&stored);
    drop(stored);

    for side in bench.turns(&sides) {
        let _step = progress::step(format!("Converting with {}", side.name()));
        let server = Server::start(bench, &cluster, side, &[])?;
        measure(&cluster, &server, &review, count, |measure, unit, sample| {
            figures.record(side.name(), measure, unit, sample)
        })
        .with_context(|| format!("{}'s log ends:\n{}", side.name(), server.running.log_tail()))?;
    }

    for measure in [LIST, REVIEW] {
        let ratio = figures.ratio(measure, Side::Tholepin.name(), &[Side::ControllerRuntime.name()]);
        figures.target(format!("{measure}, over controller-runtime's"), ratio, 1.0);
    }
    Ok(())
}

fn measure(
    cluster: &Cluster,
    server: &Server,
    review: &str,
    count: usize,
    mut record: impl FnMut(&str, Unit, f64),
) -> Result<()> {
    let first = format!("{}/report-00000", cron_jobs::collection("v2"));
    wait_until("the API server to call the webhook", Duration::from_secs(60), || {
        Ok((cluster.admin.get(&first).is_ok() && server.requests() > 0.0).then_some(()))
    })?;
    cluster.wait_until_idle()?;

    let (requests, cpu) = (server.requests(), server.running.cpu()?);
    let (listed, time) = list(cluster, "v2")?;
    let (cpu, requests) = (server.running.cpu()? - cpu, server.requests() - requests);
    ensure!(requests > 0.0, "the API server answered the list without calling the webhook");
    cron_jobs::check_converted(&listed, count)?;
    record(LIST, Unit::Seconds, time.as_secs_f64());
    record("list at v2: webhook CPU", Unit::Seconds, cpu.as_secs_f64());
    record("list at v2: reviews", Unit::Count, requests);

    cluster.wait_until_idle()?;
    let cpu = server.running.cpu()?;
    let (answer, time) = timed(|| server.conversion.send(review))?;
    let cpu = server.running.cpu()? - cpu;
    cron_jobs::check_converted(&reviews::converted(&answer)?, count)?;
    record(REVIEW, Unit::Seconds, time.as_secs_f64());
    record("one review of all: webhook CPU", Unit::Seconds, cpu.as_secs_f64());
    record("peak RSS", Unit::Mebibytes, server.running.memory()?.peak);
    Ok(())
}

/// The CronJobs at a version, and the time until the last byte of them had come.
fn list(cluster: &Cluster, version: &str) -> Result<(Value, Duration)> {
    let (text, time) = timed(|| cluster.admin.get(&cron_jobs::collection(version)))?;
    Ok((serde_json::from_str::<Value>(&text)?["items"].take(), time))
}
