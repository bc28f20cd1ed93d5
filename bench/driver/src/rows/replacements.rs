//! Reloader and trust-manager, beside one host with the plugins that replace them and reflector.

use std::{collections::BTreeMap, thread, time::Duration};

use anyhow::{Context, Result};
use tholepin_devkit::progress;

use crate::{
    bench::Bench,
    cluster::{Audit, Cluster},
    figures::{Figures, Unit, quantile},
    replacing::{
        changes::{self, Changes, PACE},
        objects::{self, ANNOTATED, DASHBOARDS, Spread, WORKLOADS},
        processes::{self, Processes, REFLECTOR},
    },
};

/// Under its rate limit, trust-manager takes 80 s of each round for the wide Bundle alone.
const MOST_ROUNDS: usize = 2;
const MEMORY: [&str; 4] =
    ["PSS during changes: median", "PSS during changes: highest", "PSS when idle", "peak RSS, with start-up"];
const PHASES: [&str; 3] = ["at start-up", "for the changes", "when idle"];
const ALL_REQUESTS: &str = "requests in all";
const DELAYS: [&str; 4] = [
    "to the pod template: p50",
    "to the pod template: p99",
    "to the last target of the small Bundle",
    "to the last target of the wide Bundle",
];

struct Size {
    teams: usize,
    reloads: usize,
    small_bundle_edits: usize,
    /// At full size it is the time between two rounds of the host's access reviews.
    idle: Duration,
}

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let (teams, reloads, small_bundle_edits, idle) =
        bench.scale.pick((3, 4, 1, 1), (20, 30, 3, 25), (200, 80, 3, 25));
    let size = Size { teams, reloads, small_bundle_edits, idle: Duration::from_secs(idle) };
    let targets =
        |spreads: &[Spread]| spreads.iter().map(|spread| spread.targets(teams).len()).sum::<usize>();
    figures.note(format!(
        "{teams} namespaces, {} workloads of which {} are annotated, and {} ConfigMaps and Secrets. {} Bundles have {} \
         targets, and {} reflected sources have {} mirrors. {reloads} changes reload a workload, at one edit every {} ms. \
         The idle time is {idle} s.",
        teams * WORKLOADS,
        teams * ANNOTATED,
        teams * (2 * WORKLOADS + DASHBOARDS),
        Spread::BUNDLES.len(),
        targets(&Spread::BUNDLES),
        Spread::REFLECTED.len(),
        targets(&Spread::REFLECTED),
        PACE.as_millis(),
    ));
    let mut cluster = Cluster::start(bench)?;
    processes::prepare(bench, &cluster)?;
    let step = progress::step(format!("Filling {teams} namespaces"));
    objects::seed(&cluster, teams)?;
    cluster.save()?;
    drop(step);

    let (ours, theirs) = (Processes::HOST, Processes::ORIGINALS);
    let sides = if bench.only_tholepin { vec![ours] } else { vec![ours, theirs] };
    if bench.rounds > MOST_ROUNDS {
        figures.note(format!("This row has only {MOST_ROUNDS} rounds."));
    }
    for side in bench.turns(&sides).into_iter().take(MOST_ROUNDS * sides.len()) {
        let _step = progress::step(format!("Running {side}"));
        cluster.restore()?;
        cluster.wait_until_idle()?;
        turn(bench, &cluster, &size, side, figures).context(side)?;
    }

    for measure in MEMORY {
        figures.target(
            format!("{measure}, over the originals'"),
            figures.ratio(measure, ours, &[theirs]),
            0.5,
        );
    }
    for measure in [ALL_REQUESTS].into_iter().chain(DELAYS) {
        figures.target(
            format!("{measure}, over the originals'"),
            figures.ratio(measure, ours, &[theirs]),
            1.0,
        );
    }
    // The originals may send none in a phase, which leaves no ratio.
    for measure in PHASES.map(|phase| format!("requests {phase}")) {
        let both = figures.median(ours, &measure).zip(figures.median(theirs, &measure));
        figures.target(format!("{measure}, beyond the originals'"), both.map(|(a, b)| (a - b).max(0.0)), 0.0);
    }
    Ok(())
}

fn turn(bench: &Bench, cluster: &Cluster, size: &Size, side: &str, figures: &mut Figures) -> Result<()> {
    let is_host = side == Processes::HOST;
    let mut start = cluster.audit()?;
    let mut processes =
        if is_host { Processes::host(bench, cluster)? } else { Processes::originals(cluster)? };
    let spreads = Spread::BUNDLES.into_iter().chain(Spread::REFLECTED.into_iter().filter(|_| is_host));
    let targets: Vec<_> = spreads.flat_map(|spread| spread.targets(size.teams)).collect();
    changes::last_writes(&mut processes, &mut start, &targets)?;
    cluster.wait_until_idle()?;
    start.read()?;

    let (changes, mut stream) = (Changes { cluster, teams: size.teams }, cluster.audit()?);
    let (delays, pss) = processes.sampling_pss(|processes| {
        let reloads = changes.reload(processes, size.reloads)?;
        let mut small = Vec::new();
        for _ in 0..size.small_bundle_edits {
            small.push(changes.replace(processes, Spread::JAVA_BUNDLE)?);
            // client-go's rate limit then allows a whole burst again.
            thread::sleep(bench.scale.pick(0, 1, 1) * Duration::from_millis(1500));
        }
        let wide = changes.replace(processes, Spread::WIDE_BUNDLE)?;
        if is_host {
            let mirrored = changes.replace(processes, Spread::REFLECTED_SECRET)?;
            figures.record(side, "to the last mirror", Unit::Milliseconds, mirrored);
        }
        Ok([quantile(&reloads, 0.5), quantile(&reloads, 0.99), quantile(&small, 0.5), wide])
    })?;
    stream.read()?;

    let mut idle = cluster.audit()?;
    thread::sleep(size.idle);
    idle.read()?;
    processes.check()?;

    for (measure, delay) in DELAYS.into_iter().zip(delays) {
        figures.record(side, measure, Unit::Milliseconds, delay);
    }
    let rest = processes.memory()?;
    for (measure, value) in
        MEMORY.into_iter().zip([quantile(&pss, 0.5), quantile(&pss, 1.0), rest.pss, rest.peak])
    {
        figures.record(side, measure, Unit::Mebibytes, value);
    }
    figures.record(side, "anonymous when idle", Unit::Mebibytes, rest.anonymous);
    figures.record(side, "CPU in all", Unit::Seconds, processes.cpu()?.as_secs_f64());
    record_requests(figures, side, [&start, &stream, &idle]);
    Ok(())
}

/// What the host sends as reflector counts apart. What it sends as itself, such as a watch, is shared work.
fn record_requests(figures: &mut Figures, side: &str, phases: [&Audit; 3]) {
    let (is_first_round, mut all) = (figures.find(side, ALL_REQUESTS).is_none(), 0);
    for (phase, audit) in PHASES.into_iter().zip(phases) {
        let (apart, shared): (Vec<_>, Vec<_>) =
            audit.requests().partition(|request| request.impersonated_user.username == REFLECTOR);
        all += shared.len();
        figures.record(side, &format!("requests {phase}"), Unit::Count, shared.len() as f64);
        if side == Processes::HOST {
            figures.record(side, &format!("reflector's requests {phase}"), Unit::Count, apart.len() as f64);
        }

        let mut counts = BTreeMap::new();
        for request in &shared {
            let resource = Some(&*request.object.resource).filter(|resource| !resource.is_empty());
            *counts.entry((&request.verb, resource.unwrap_or("discovery"))).or_insert(0) += 1;
        }
        let sorts: Vec<String> =
            counts.iter().map(|((verb, resource), n)| format!("{n} {verb} {resource}")).collect();
        if is_first_round && !sorts.is_empty() {
            figures
                .note(format!("The requests of {side} {phase}, in the first round: {}.", sorts.join(", ")));
        }
    }
    figures.record(side, ALL_REQUESTS, Unit::Count, all as f64);
}
