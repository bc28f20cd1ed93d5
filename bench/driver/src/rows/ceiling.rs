//! What each controller can do when the API server is not what holds it back.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::{
    bench::Bench,
    figures::{Figures, Unit},
    fleet::{self, Fleet},
    sides::Side,
};

#[derive(Clone, Copy)]
struct Entrant {
    name: &'static str,
    side: Side,
    flags: &'static [&'static str],
}

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let count = bench.scale.pick(50, 4_000, 10_000);
    figures.note(format!(
        "{count} new AppServices reach a running controller at once. In the quiet pass, someone else then \
         annotates each Deployment. In the unread pass, a field of each Deployment's status changes that no \
         controller reads. The server speaks JSON only, where a real one sends controller-runtime protobuf."
    ));
    let sides = bench.sides(&[Side::Tholepin, Side::ControllerRuntime, Side::KubeRs])?;
    let mut entrants: Vec<Entrant> =
        sides.into_iter().map(|side| Entrant { name: side.name(), side, flags: &[] }).collect();
    entrants.insert(
        1,
        Entrant { name: "tholepin, no recorder", side: Side::Tholepin, flags: &["--recorder-size", "0"] },
    );
    Fleet::rust(1).warm(bench)?;
    bench.turns(&entrants).into_iter().try_for_each(|entrant| turn(bench, figures, entrant, count))?;
    let ours = Side::Tholepin.name();
    for (measure, peer, at_most) in
        [("quiet: CPU for each", Side::ControllerRuntime, 0.7), ("unread: CPU for each", Side::KubeRs, 1.0)]
    {
        let ratio = figures.ratio(measure, ours, &[peer.name()]);
        figures.target(format!("{measure}, over {}'s", peer.name()), ratio, at_most);
    }
    figures.target("unread: reconciles", figures.median(ours, "unread: reconciles"), 0.0);
    Ok(())
}

fn turn(
    bench: &Bench,
    figures: &mut Figures,
    Entrant { name, side, flags }: Entrant,
    count: usize,
) -> Result<()> {
    let fleet = Fleet::rust(1);
    let server = fleet.server()?;
    let mut controller = match side {
        Side::Tholepin => fleet.start(bench, &server, flags)?,
        _ => bench.programs.start_app_services(side, &server.kubeconfig(), &fleet.groups(), flags)?,
    };
    controller.wait_for("its caches to sync", |running| {
        Ok(server.traffic()?.lists >= 2 && running.get("/readyz").is_some())
    })?;
    let mut record = |pass: &str, measure: &str, unit, sample| {
        figures.record(name, &format!("{pass}: {measure}"), unit, sample)
    };
    let each = |time: Duration| time.as_secs_f64() * 1e6 / count as f64;
    let rate = |time: Duration| (count as f64 / time.as_secs_f64()).round();

    let (idle, server_idle) = (fleet::settle(&mut controller)?, server.cpu()?);
    fleet.seed(&server, count)?;
    let began = Instant::now();
    let ended = fleet::converge(&mut controller, &server, count)?;
    let converged = fleet::settle(&mut controller)?;
    let (reconciles, writes) = (controller.reconciles(), server.traffic()?.writes);
    record("new", "objects a second", Unit::Count, rate(ended - began));
    record("new", "CPU for each", Unit::Microseconds, each(converged - idle));
    record("new", "the server's CPU for each", Unit::Microseconds, each(server.cpu()? - server_idle));
    record("new", "reconciles", Unit::Count, reconciles as f64);
    record("new", "writes", Unit::Count, writes as f64);

    server.touch("apps/v1", "deployments", 1, false)?;
    let began = Instant::now();
    controller.wait_for_reconciles(reconciles as usize + count)?;
    record("quiet", "objects a second", Unit::Count, rate(began.elapsed()));
    let quiet = fleet::settle(&mut controller)?;
    record("quiet", "CPU for each", Unit::Microseconds, each(quiet - converged));
    record("quiet", "writes", Unit::Count, (server.traffic()?.writes - writes) as f64);

    let reconciles = controller.reconciles();
    server.report_on_deployments()?;
    record("unread", "CPU for each", Unit::Microseconds, each(fleet::settle(&mut controller)? - quiet));
    record("unread", "reconciles", Unit::Count, (controller.reconciles() - reconciles) as f64);
    Ok(())
}
