//! The memory of many controllers, each with a CRD of its own and all owning Deployments.

use std::{slice, thread, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use tholepin_devkit::progress;

use crate::{
    bench::Bench,
    cluster::Cluster,
    figures::{Figures, Unit},
    fleet::REST,
    meter::Memory,
    sides::{Running, Side, controller_name},
    workload::{self, App, DEPLOYMENTS, edits::Editor, floor},
};

pub(super) const OBJECTS_EACH: usize = 10;
const PSS: &str = "PSS";
const WATCHES: &str = "Deployment watches";

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    OneProcess,
    /// A process for each controller, which caches every Deployment, as is the default.
    Separate,
    /// The same, but each caches only the Deployments with its label.
    Filtered,
}

fn label(side: Side, layout: Layout) -> String {
    let layout = match layout {
        _ if side == Side::Tholepin => "",
        Layout::OneProcess => ", one process",
        Layout::Separate => ", separate",
        Layout::Filtered => ", separate, filtered",
    };
    format!("{}{layout}", side.name())
}

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let controllers = bench.scale.pick(2, 10, 100);
    figures.note(format!(
        "{controllers} controllers with {OBJECTS_EACH} objects each. Figures are sums over processes."
    ));
    let mut entrants = Vec::new();
    for side in bench.sides(&Side::ALL)? {
        entrants.push((side, Layout::OneProcess));
        if [Side::ControllerRuntime, Side::KubeRs].contains(&side) {
            entrants.extend([(side, Layout::Separate), (side, Layout::Filtered)]);
        }
    }
    let groups: Vec<String> = (0..controllers).map(|n| format!("g{n}.bench.tholepin.dev")).collect();
    let cluster = Cluster::start(bench)?;
    let apps = prepare(&cluster, &groups)?;
    let step = progress::step(format!("Compiling {controllers} modules"));
    start(bench, &cluster, &groups, Side::Tholepin, Layout::OneProcess)?[0].wait_until_ready()?;
    drop(step);
    let first_of_each: Vec<App> = apps.into_iter().step_by(OBJECTS_EACH).collect();
    let mut editor = Editor::new(&cluster, &first_of_each);

    for (side, layout) in bench.turns(&entrants) {
        let name = label(side, layout);
        let _step = progress::step(format!("Running {name}"));
        let mut audit = cluster.audit()?;
        let mut processes = start(bench, &cluster, &groups, side, layout)?;
        let objects = controllers * OBJECTS_EACH / processes.len();
        processes.iter_mut().try_for_each(|process| process.wait_for_reconciles(objects).map(drop))?;
        editor
            .edit(|_| true, |_, _| Ok(()))
            .with_context(|| format!("not every controller of {name} works"))?;
        workload::wait_until_quiet(&mut processes, &mut audit)?;
        thread::sleep(bench.scale.pick(Duration::ZERO, REST, REST));

        let memory: Memory = processes.iter().map(Running::memory).sum::<Result<_>>()?;
        let cpu: Duration = processes.iter().map(Running::cpu).sum::<Result<_>>()?;
        audit.read()?;
        figures.record(&name, PSS, Unit::Mebibytes, memory.pss);
        figures.record(&name, "RSS", Unit::Mebibytes, memory.rss);
        figures.record(&name, "anonymous", Unit::Mebibytes, memory.anonymous);
        figures.record(&name, "CPU", Unit::Seconds, cpu.as_secs_f64());
        figures.record(&name, WATCHES, Unit::Count, audit.open_watches("deployments") as f64);
    }

    let ours = Side::Tholepin.name();
    for (side, layout, at_most) in [
        (Side::ControllerRuntime, Layout::Separate, 1.0 / 30.0),
        (Side::KubeRs, Layout::Separate, 1.0 / 20.0),
        (Side::ControllerRuntime, Layout::OneProcess, 1.0),
    ] {
        let other = label(side, layout);
        figures.target(format!("PSS, over that of {other}"), figures.ratio(PSS, ours, &[&other]), at_most);
    }
    let most = figures.find(ours, WATCHES).map(|figure| figure.most);
    figures.target("Deployment watches, in the worst round", most, 1.0);
    Ok(())
}

/// A converged cluster whose Deployments have the label that a filtered cache selects.
pub(super) fn prepare(cluster: &Cluster, groups: &[String]) -> Result<Vec<App>> {
    let _step = progress::step(format!("Installing {} CRDs and their objects", groups.len()));
    workload::define(cluster, groups)?;
    let apps = workload::seed(cluster, groups, OBJECTS_EACH)?;
    groups.iter().try_for_each(|group| floor::converge(&cluster.controller, group))?;
    workload::on_workers(&apps, |app| {
        let labels = json!({"app.kubernetes.io/managed-by": controller_name(&app.group)});
        cluster
            .admin
            .patch(&format!("{DEPLOYMENTS}/{}", app.name), &json!({"metadata": {"labels": labels}}))
            .map(drop)
    })?;
    Ok(apps)
}

fn start(
    bench: &Bench,
    cluster: &Cluster,
    groups: &[String],
    side: Side,
    layout: Layout,
) -> Result<Vec<Running>> {
    let flags: &[&str] = if layout == Layout::Filtered { &["--filtered"] } else { &[] };
    let start = |groups| bench.programs.start_app_services(side, &cluster.kubeconfig, groups, flags);
    match layout {
        Layout::OneProcess => Ok(vec![start(groups)?]),
        _ => groups.iter().map(|group| start(slice::from_ref(group))).collect(),
    }
}
