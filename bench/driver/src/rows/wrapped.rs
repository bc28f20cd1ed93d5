//! The controller-runtime peer's Reconciler as a plugin, beside its native binary.

use std::{slice, thread, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use tholepin_devkit::{disk, progress};
use xtask::repository;

use crate::{
    bench::Bench,
    cluster::Cluster,
    figures::{Figures, Unit},
    fleet::{self, REST},
    meter::Memory,
    sides::{GROUP, PluginFolder, Running, Side, controller_name},
    workload::{self, App, edits::Editor, end_state::EndState, floor, written::Written},
};

const PLUGIN: &str = "app-service-kubebuilder";
const SIDES: [Side; 2] = [Side::ControllerRuntime, Side::Tholepin];
const OBJECTS_EACH: usize = 10;
const TIME: &str = "time to converge";
const EDITS_EACH: usize = 4;
const STARTED: &str = "PSS as the first reconciles end";
const BUSY: &str = "PSS while each gets edits";
const RESTED: &str = "PSS when idle";

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let (controllers, objects) = bench.scale.pick((2, 20), (5, 300), (20, 1_000));
    figures.note(format!(
        "{objects} AppServices under one controller, timed from its start. Then {controllers} controllers with \
         {OBJECTS_EACH} objects each: so many processes of one binary, or so many plugins of one module."
    ));
    let sides = bench.sides(&SIDES)?;
    converge(bench, &sides, objects, figures)?;
    memory(bench, &sides, controllers, figures)?;

    let (ours, native) = (Side::Tholepin.name(), Side::ControllerRuntime.name());
    for (measure, at_most) in [(TIME, 1.5), (STARTED, 0.25), (BUSY, 0.25), (RESTED, 0.25)] {
        figures.target(
            format!("{measure}, over the native one's"),
            figures.ratio(measure, ours, &[native]),
            at_most,
        );
    }
    Ok(())
}

/// One controller for each of `groups`.
fn start(bench: &Bench, cluster: &Cluster, side: Side, groups: &[String]) -> Result<Vec<Running>> {
    if side != Side::Tholepin {
        let start =
            |group| bench.programs.start_app_services(side, &cluster.kubeconfig, slice::from_ref(group), &[]);
        return groups.iter().map(start).collect();
    }
    let folder = PluginFolder::new()?;
    disk::write(&folder.path().join("shared.wasm"), disk::read(&repository::plugin(PLUGIN)?)?)?;
    for group in groups {
        let config = if group == GROUP { json!({}) } else { json!({"group": group}) };
        folder.add_for_file(controller_name(group), "shared.wasm", json!({"config": config}))?;
    }
    Ok(vec![bench.programs.start_tholepin_on(&cluster.kubeconfig, folder, &fleet::compiled(PLUGIN)?, &[])?])
}

fn converge(bench: &Bench, sides: &[Side], count: usize, figures: &mut Figures) -> Result<()> {
    let (mut cluster, groups) = (Cluster::start(bench)?, [GROUP.to_owned()]);
    workload::define(&cluster, &groups)?;
    let step = progress::step(format!("Building and compiling {PLUGIN}, which takes minutes the first time"));
    start(bench, &cluster, Side::Tholepin, &groups)?[0].wait_until_ready()?;
    drop(step);
    workload::seed(&cluster, &groups, count)?;
    cluster.save()?;

    let mut reference = None;
    for side in bench.turns(sides) {
        let (name, _step) = (side.name(), progress::step(format!("Converging with {}", side.name())));
        cluster.restore()?;
        cluster.wait_until_cached(&workload::collection(GROUP))?;
        cluster.wait_until_idle()?;
        let (mut audit, mut written) = (cluster.audit()?, Written::default());
        let mut running = start(bench, &cluster, side, &groups)?;
        let began = jiff::Timestamp::now() - running[0].began.elapsed();
        let ready = running[0].wait_until_ready()?;
        running[0].wait_for("every write", |_| Ok(written.read(&mut audit)? >= 2 * count))?;
        workload::wait_until_quiet(&mut running, &mut audit)?;

        figures.record(name, TIME, Unit::Seconds, written.last.duration_since(began).as_secs_f64());
        figures.record(name, "of that, to be ready", Unit::Seconds, ready.as_secs_f64());
        let cpu = running[0].cpu()?.as_secs_f64() * 1e3 / count as f64;
        figures.record(name, "controller CPU per object", Unit::Milliseconds, cpu);
        figures.record(name, "reconciles", Unit::Count, running[0].reconciles() as f64);
        figures.record(name, "writes", Unit::Count, audit.writes() as f64);
        figures.record(name, "PSS of the one controller", Unit::Mebibytes, running[0].memory()?.pss);
        let state = EndState::read(&cluster, GROUP)?;
        match &reference {
            Some(reference) => state.check_against(reference).context("the two sides' objects differ")?,
            None => reference = Some(state),
        }
    }
    Ok(())
}

fn memory(bench: &Bench, sides: &[Side], controllers: usize, figures: &mut Figures) -> Result<()> {
    let groups: Vec<String> = (0..controllers).map(|n| format!("g{n}.bench.tholepin.dev")).collect();
    let cluster = Cluster::start(bench)?;
    workload::define(&cluster, &groups)?;
    let apps = workload::seed(&cluster, &groups, OBJECTS_EACH)?;
    groups.iter().try_for_each(|group| floor::converge(&cluster.controller, group))?;
    let first_of_each: Vec<App> = apps.into_iter().step_by(OBJECTS_EACH).collect();
    let mut editor = Editor::new(&cluster, &first_of_each);

    for side in bench.turns(sides) {
        let (name, _step) =
            (side.name(), progress::step(format!("Running {controllers} with {}", side.name())));
        let mut audit = cluster.audit()?;
        let mut processes = start(bench, &cluster, side, &groups)?;
        let objects = controllers * OBJECTS_EACH / processes.len();
        processes.iter_mut().try_for_each(|process| process.wait_for_reconciles(objects).map(drop))?;
        let total = |processes: &[Running]| processes.iter().map(Running::memory).sum::<Result<Memory>>();
        figures.record(name, STARTED, Unit::Mebibytes, total(&processes)?.pss);
        for _ in 0..bench.scale.pick(1, EDITS_EACH, EDITS_EACH) {
            thread::sleep(bench.scale.pick(0, 1, 1) * Duration::from_millis(500));
            editor
                .edit(|_| true, |_, _| Ok(()))
                .with_context(|| format!("not every controller of {name} works"))?;
        }
        figures.record(name, BUSY, Unit::Mebibytes, total(&processes)?.pss);
        figures.record(name, "of that, anonymous", Unit::Mebibytes, total(&processes)?.anonymous);
        workload::wait_until_quiet(&mut processes, &mut audit)?;
        thread::sleep(bench.scale.pick(Duration::ZERO, REST, REST));
        figures.record(name, RESTED, Unit::Mebibytes, total(&processes)?.pss);
    }
    Ok(())
}
