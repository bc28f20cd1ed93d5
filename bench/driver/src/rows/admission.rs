//! The latency of cron-job's admission webhooks: in an idle process, and in one that converges AppServices.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tholepin_devkit::{process::wait_until, progress};

use crate::{
    bench::Bench,
    cluster::{Audit, Cluster},
    figures::{Figures, Unit, quantile},
    meter::timed,
    sides::{GROUP, Side},
    webhooks::{self, Server, cron_jobs, reviews},
    workload,
};

const MUTATING: &str = "mutating";
const VALIDATING: &str = "validating";
const CREATE: &str = "dry-run create";
const IDLE: &str = "idle";
const CONVERGING: &str = "converging";

/// Longer than an idle server takes over each, so that the requests are no load of their own.
const REVIEW_PACE: Duration = Duration::from_millis(2);
const CREATE_PACE: Duration = Duration::from_millis(8);
/// The first requests open the connections and fill the processor's caches, and are not counted.
const WARM_UP: usize = 10;

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let (count, window) = bench.scale.pick((200, 50), (1_500, 1_000), (10_000, 3_000));
    let window = Duration::from_millis(window);
    figures.note(format!(
        "In each phase, reviews go straight to the server for {} s, and creates to the API server for twice as \
         long. The second phase is at the start of a backlog of {count} AppServices.",
        window.as_secs_f64()
    ));
    let sides = bench.sides(&webhooks::SIDES)?;
    let (mut cluster, groups) = (Cluster::start(bench)?, [GROUP.to_owned()]);
    workload::define(&cluster, &groups)?;
    // The module is compiled now, as the peer has been.
    bench
        .programs
        .start_app_services(Side::Tholepin, &cluster.kubeconfig, &groups, &[])?
        .wait_until_ready()?;
    workload::seed(&cluster, &groups, count)?;
    cron_jobs::define(&cluster)?;
    cluster.save()?;

    for side in bench.turns(&sides) {
        let _step = progress::step(format!("Admitting with {}", side.name()));
        cluster.restore()?;
        cluster.wait_until_cached(&workload::collection(GROUP))?;
        let mut turn = Turn { cluster: &cluster, side, window, figures };

        let idle = Server::start(bench, &cluster, side, &[])?;
        let created = wait_until_called(&cluster, &idle)?;
        cluster.wait_until_idle()?;
        turn.measure(IDLE, &idle, &created)?;
        drop(idle);

        let mut audit = cluster.audit()?;
        let mut busy = Server::start(bench, &cluster, side, &groups)?;
        let (created, mut before) = (wait_until_called(&cluster, &busy)?, 0);
        busy.running.wait_for("its first Deployment", |_| {
            before += new_deployments(&mut audit)?;
            Ok(before > 0)
        })?;
        turn.measure(CONVERGING, &busy, &created)?;
        let meanwhile = new_deployments(&mut audit)?;
        figures.record(side.name(), "converging: Deployments made meanwhile", Unit::Count, meanwhile as f64);
        if before + meanwhile >= count {
            figures.note(format!("In some round, {} had converged before the last request.", side.name()));
        }
    }

    let (ours, peer) = (Side::Tholepin.name(), Side::ControllerRuntime.name());
    for request in [MUTATING, VALIDATING, CREATE] {
        for share in ["p50", "p99"] {
            let [idle, converging] = [IDLE, CONVERGING].map(|phase| format!("{phase}: {request}, {share}"));
            let against_peer = figures.ratio(&idle, ours, &[peer]);
            figures.target(format!("{request} {share}, over controller-runtime's"), against_peer, 1.0);
            let under_load = figures.ratio(&converging, ours, &[peer]);
            figures.target(
                format!("{request} {share} while converging, over controller-runtime's"),
                under_load,
                1.5,
            );
            let slowdown =
                figures.median(ours, &converging).zip(figures.median(ours, &idle)).map(|(a, b)| a / b);
            figures.target(format!("{request} {share} while converging, over the idle one"), slowdown, 1.5);
        }
    }
    Ok(())
}

fn new_deployments(audit: &mut Audit) -> Result<usize> {
    Ok(audit.read()?.iter().filter(|request| request.wrote("deployments")).count())
}

fn is_defaulted(created: &Value) -> bool {
    created["spec"]["concurrencyPolicy"] == "Allow"
}

/// Waits until the API server calls both webhooks, and gives a CronJob as it would be stored.
fn wait_until_called(cluster: &Cluster, server: &Server) -> Result<Value> {
    let create = |object: &Value| cluster.admin.dry_run(&cron_jobs::collection("v1"), object);
    let mut invalid = cron_jobs::object(0);
    invalid["spec"]["schedule"] = "61 * * * *".into();
    let mut last = String::new();
    wait_until("the API server to call the webhooks", Duration::from_secs(60), || {
        let [created, refused] = [create(&cron_jobs::object(0)), create(&invalid)];
        last = format!("{created:?} and {refused:?}");
        let denied = refused.is_err_and(|error| error.to_string().contains("spec.schedule"));
        let created = created.ok().map(|text| serde_json::from_str(&text)).transpose()?;
        Ok(created.filter(|created| denied && is_defaulted(created)))
    })
    .with_context(|| format!("a valid and an invalid CronJob got {last}\n{}", server.running.log_tail()))
}

struct Turn<'a> {
    cluster: &'a Cluster,
    side: Side,
    window: Duration,
    figures: &'a mut Figures,
}

impl Turn<'_> {
    /// The reviews hold `created`, so that they have the metadata that the API server adds.
    fn measure(&mut self, phase: &str, server: &Server, created: &Value) -> Result<()> {
        let review = |number: usize, is_defaulted: bool| {
            let (mut object, mut own) = (created.clone(), cron_jobs::object(number));
            object["metadata"]["name"] = own["metadata"]["name"].take();
            object["spec"] = own["spec"].take();
            if is_defaulted {
                object["spec"]["concurrencyPolicy"] = "Allow".into();
            }
            reviews::admission(number, &object)
        };
        let mutating = paced(self.window / 2, REVIEW_PACE, |number| {
            let review = review(number, false);
            let (answer, time) = timed(|| server.mutating.send(&review))?;
            reviews::check_defaulted(&answer).map(|()| time)
        });
        let validating = paced(self.window / 2, REVIEW_PACE, |number| {
            let review = review(number, true);
            let (answer, time) = timed(|| server.validating.send(&review))?;
            reviews::allowed(&answer).map(|_| time)
        });
        let admin = &self.cluster.admin;
        let creates = paced(self.window * 2, CREATE_PACE, |number| {
            let (collection, object) = (cron_jobs::collection("v1"), cron_jobs::object(number));
            let (answer, time) = timed(|| admin.dry_run(&collection, &object))?;
            ensure!(is_defaulted(&serde_json::from_str(&answer)?), "it was not defaulted: {answer}");
            Ok(time)
        });

        let side = self.side.name();
        for (request, times) in [(MUTATING, mutating), (VALIDATING, validating), (CREATE, creates)] {
            let name = format!("{phase}: {request}");
            let times = times.with_context(|| format!("{side}, {name}\n{}", server.running.log_tail()))?;
            self.figures.record(side, &format!("{name}, p50"), Unit::Milliseconds, quantile(&times, 0.5));
            self.figures.record(side, &format!("{name}, p99"), Unit::Milliseconds, quantile(&times, 0.99));
            self.figures.record(side, &format!("{name}, requests"), Unit::Count, times.len() as f64);
        }
        Ok(())
    }
}

/// Makes one numbered request after another for `window`, at most one in each `pace`. Gives their times
/// in milliseconds.
fn paced(
    window: Duration,
    pace: Duration,
    request: impl Fn(usize) -> Result<Duration> + Send,
) -> Result<Vec<f64>> {
    let client = move || {
        // The time that the client itself waits for a core is not the webhook's.
        tholepin_sandbox::wake_promptly();
        time_each(window, pace, request)
    };
    thread::scope(|scope| scope.spawn(client).join().expect("the client does not panic"))
}

fn time_each(
    window: Duration,
    pace: Duration,
    request: impl Fn(usize) -> Result<Duration>,
) -> Result<Vec<f64>> {
    (0..WARM_UP).try_for_each(|number| request(number).map(drop))?;
    let (began, mut times) = (Instant::now(), Vec::new());
    while began.elapsed() < window {
        let sent = Instant::now();
        times.push(request(WARM_UP + times.len())?.as_secs_f64() * 1e3);
        thread::sleep(pace.saturating_sub(sent.elapsed()));
    }
    Ok(times)
}
