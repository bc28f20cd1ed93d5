//! The time from one edit to its child's write: behind a start-up backlog, and then on a quiet cluster.

use std::slice;

use anyhow::{Context, Result};
use tholepin_devkit::progress;

use crate::{
    bench::Bench,
    cluster::Cluster,
    figures::{Figures, Unit, quantile},
    sides::{GROUP, Side},
    workload::{
        self,
        edits::{Editor, PACE},
        floor,
    },
};

/// A fast side leaves time for few edits in one backlog, so it is started again for more.
const MOST_STARTS: usize = 4;

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let (count, quiet_edits, backlog_edits) =
        bench.scale.pick((60, 5, 1), (1_500, 50, 10), (10_000, 200, 40));
    figures.note(format!("{count} converged AppServices, and an edit every {} ms.", PACE.as_millis()));
    let entrants: Vec<Option<Side>> =
        [None].into_iter().chain(bench.sides_for_many_objects()?.into_iter().map(Some)).collect();
    let (cluster, groups) = (Cluster::start(bench)?, [GROUP.to_owned()]);
    let start = |side| bench.programs.start_app_services(side, &cluster.kubeconfig, &groups, &[]);
    let step = progress::step(format!("Converging {count} AppServices"));
    workload::define(&cluster, &groups)?;
    // The module is compiled now, as the peers have been.
    start(Side::Tholepin)?.wait_until_ready()?;
    let apps = workload::seed(&cluster, &groups, count)?;
    floor::converge(&cluster.controller, GROUP)?;
    drop(step);

    let mut editor = Editor::new(&cluster, &apps);
    for side in bench.turns(&entrants) {
        let name = side.map_or(floor::NAME, Side::name);
        let _step = progress::step(format!("Editing under {name}"));
        cluster.wait_until_idle()?;
        let Some(side) = side else {
            let follow = |_: &_, edited: &str| floor::follow_edit(&cluster.controller, GROUP, edited);
            record(figures, name, "quiet", &editor.edit(|sent| sent < quiet_edits, follow)?);
            continue;
        };

        let (mut behind, mut starts) = (Vec::new(), 0);
        let mut running = loop {
            let (mut audit, mut running) = (cluster.audit()?, start(side)?);
            // The backlog lasts from its first reconcile until there have been as many as objects.
            running.wait_for_reconciles(1)?;
            let in_backlog = |sent| running.reconciles() < (count + sent) as u64 && sent < 10 * backlog_edits;
            let delays = editor.edit(in_backlog, |_, _| Ok(()));
            behind.extend(delays.with_context(|| format!("{name}'s log ends:\n{}", running.log_tail()))?);
            running.wait_for_reconciles(count)?;
            workload::wait_until_quiet(slice::from_mut(&mut running), &mut audit)?;
            starts += 1;
            if behind.len() >= backlog_edits || starts == bench.scale.pick(1, 2, MOST_STARTS) {
                break running;
            }
        };
        cluster.wait_until_idle()?;
        let quiet = editor.edit(|sent| sent < quiet_edits, |_, _| Ok(()))?;
        // Its last status write must land, or the next side would find work to do.
        workload::wait_until_quiet(slice::from_mut(&mut running), &mut cluster.audit()?)?;
        record(figures, name, "quiet", &quiet);
        record(figures, name, "backlog", &behind);
    }

    let ours = Side::Tholepin.name();
    for share in ["p50", "p99"] {
        let (quiet, backlog) = (format!("quiet: {share}"), format!("backlog: {share}"));
        let against_peers = figures.ratio(&quiet, ours, &Side::PEER_NAMES);
        figures.target(format!("quiet {share}, over the best peer's"), against_peers, 1.0);
        let slowdown = figures.median(ours, &backlog).zip(figures.median(ours, &quiet)).map(|(a, b)| a / b);
        figures.target(format!("{share} behind the backlog, over the quiet one"), slowdown, 3.0);
    }
    Ok(())
}

fn record(figures: &mut Figures, side: &str, phase: &str, delays: &[f64]) {
    if delays.is_empty() {
        figures.note(format!("In some round, {side} was through its backlog before an edit could be sent."));
    } else {
        figures.record(side, &format!("{phase}: p50"), Unit::Milliseconds, quantile(delays, 0.5));
        figures.record(side, &format!("{phase}: p99"), Unit::Milliseconds, quantile(delays, 0.99));
    }
    figures.record(side, &format!("{phase}: edits"), Unit::Count, delays.len() as f64);
}
