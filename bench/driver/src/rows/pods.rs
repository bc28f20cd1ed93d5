//! The memory of a large cache, at rest and while it is listed again.

use anyhow::{Result, ensure};
use serde_json::json;
use xtask::repository;

use crate::{
    bench::Bench,
    figures::{Figures, Unit},
    fleet,
    replay::{Server, pods},
    sides::{PluginFolder, Running, Side, total},
};

/// One pod in so many changes while the watch is broken.
const CHANGED: usize = 10;
const AT_REST: &str = "PSS at rest";
const PEAK: &str = "peak RSS of a relist";

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let count = bench.scale.pick(100, 5_000, 50_000);
    let sides = bench.sides(&[Side::Tholepin, Side::ControllerRuntime])?;
    let server = Server::start()?;
    // Compiling has a peak of its own.
    start(bench, Side::Tholepin, &server)?.wait_until_ready()?;
    server.put("v1", "pods", (0..count).map(pods::pod))?;
    figures.note(format!(
        "{count} pods of {} bytes on average, as JSON from a replayed server. A 410 forces the relist, in which one \
         pod in {CHANGED} has changed. Tholepin drops the managedFields of others; controller-runtime keeps them, as it \
         does by default.",
        server.mean_size("v1", "pods")?
    ));

    for side in bench.turns(&sides) {
        let mut controller = start(bench, side, &server)?;
        let synced = controller.wait_until_ready()?;
        if side == Side::Tholepin {
            let cached = total(&controller.get("/metrics").unwrap_or_default(), "tholepin_cache_objects");
            ensure!(cached == count as f64, "the daemon holds {cached} of {count} pods");
        }
        fleet::rest(bench, &mut controller)?;
        let at_rest = controller.memory()?;

        let lists = server.traffic()?.lists;
        controller.forget_peak()?;
        server.touch("v1", "pods", CHANGED, true)?;
        controller.wait_for("it to list again", |_| Ok(server.traffic()?.lists > lists))?;
        fleet::rest(bench, &mut controller)?;
        let after = controller.memory()?;

        let name = side.name();
        figures.record(name, "time to sync", Unit::Seconds, synced.as_secs_f64());
        figures.record(name, "peak RSS of the start", Unit::Mebibytes, at_rest.peak);
        figures.record(name, AT_REST, Unit::Mebibytes, at_rest.pss);
        figures.record(name, "RSS at rest", Unit::Mebibytes, at_rest.rss);
        figures.record(name, PEAK, Unit::Mebibytes, after.peak);
        figures.record(name, "PSS after it", Unit::Mebibytes, after.pss);
    }

    for measure in [AT_REST, PEAK] {
        let ratio = figures.ratio(measure, Side::Tholepin.name(), &[Side::ControllerRuntime.name()]);
        figures.target(format!("{measure} over that of controller-runtime"), ratio, 0.5);
    }
    Ok(())
}

/// A controller that caches every pod whole, and reconciles nothing.
fn start(bench: &Bench, side: Side, server: &Server) -> Result<Running> {
    if side != Side::Tholepin {
        return bench.programs.start_peer(side, &server.kubeconfig(), &["--cache-pods"]);
    }
    let controller = json!({
        "for": {"apiVersion": "apps/v1", "kind": "Deployment"},
        "reads": [{"apiVersion": "v1", "kind": "Pod", "cache": "full"}],
    });
    let folder = PluginFolder::new()?;
    folder.add(
        "script",
        &repository::plugin("script")?,
        json!({"config": {"manifest": {"controllers": [controller]}}}),
    )?;
    bench.programs.start_tholepin_on(&server.kubeconfig(), folder, &fleet::compiled("script")?, &[])
}
