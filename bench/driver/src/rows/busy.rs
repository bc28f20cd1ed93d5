//! The controllers of `density` while each gets an edit every few seconds: memory, CPU and the delay of an edit.

use std::{slice, thread, time::Duration};

use anyhow::{Context, Result};
use serde_json::json;
use tholepin_devkit::progress;
use xtask::repository;

use super::density::{self, OBJECTS_EACH};
use crate::{
    bench::{Bench, Scale},
    cluster::Cluster,
    figures::{Figures, Unit, quantile},
    fleet,
    meter::Memory,
    sides::{PluginFolder, Running, Side, controller_name},
    workload::{
        self, App,
        edits::{Editor, PACE},
    },
};

const LANGUAGES: [&str; 4] =
    ["app-service", "app-service-python", "app-service-typescript", "app-service-go"];
const PEER: &str = "controller-runtime, separate, filtered";
const MIX: &str = "tholepin, four languages";

#[derive(Clone, Copy)]
enum Entrant {
    /// A host whose plugins take turns in these languages.
    Host(&'static str, &'static [&'static str]),
    Peer,
}

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let controllers = bench.scale.pick(2, 12, 100);
    figures.note(format!(
        "{controllers} controllers with {OBJECTS_EACH} objects each, and each plugin has a module of its own. With the \
         shorter interval no module is ever unmapped, and with the longer one each edit has to map one again."
    ));
    let mut entrants = vec![Entrant::Host("tholepin, Rust", &LANGUAGES[..1])];
    entrants.extend((bench.scale != Scale::Tiny).then_some(Entrant::Host(MIX, &LANGUAGES)));
    entrants.extend(bench.sides(&[Side::ControllerRuntime])?.iter().map(|_| Entrant::Peer));
    let groups: Vec<String> = (0..controllers).map(|n| format!("g{n}.bench.tholepin.dev")).collect();
    let cluster = Cluster::start(bench)?;
    let apps: Vec<App> = density::prepare(&cluster, &groups)?.into_iter().step_by(OBJECTS_EACH).collect();
    let mut editor = Editor::new(&cluster, &apps);
    let intervals = bench.scale.pick([0.05, 0.1], [2.5, 5.0], [2.5, 5.0]);

    for entrant in bench.turns(&entrants) {
        let name = match entrant {
            Entrant::Host(name, _) => name,
            Entrant::Peer => PEER,
        };
        let _step = progress::step(format!("Running {name}, after compiling any new modules"));
        let (mut audit, mut processes) = (cluster.audit()?, start(bench, &cluster, &groups, entrant)?);
        let objects = controllers * OBJECTS_EACH / processes.len();
        for count in (1..=objects).step_by(OBJECTS_EACH).chain([objects]) {
            processes.iter_mut().try_for_each(|process| process.wait_for_reconciles(count).map(drop))?;
        }
        workload::wait_until_quiet(&mut processes, &mut audit)?;
        fleet::rest(bench, &mut processes[0])?;
        let cpu = || processes.iter().map(Running::cpu).sum::<Result<Duration>>();
        for interval in intervals {
            let gap = Duration::from_secs_f64(interval / controllers as f64);
            let wait = |_: &App, _: &str| {
                thread::sleep(if gap > PACE { gap.mul_f64(0.9) } else { Duration::ZERO });
                Ok(())
            };
            let (mut delays, mut samples, mut busy) = (Vec::new(), Vec::new(), Duration::ZERO);
            for _ in 0..bench.scale.pick(1, 3, 3) {
                let before = cpu()?;
                delays
                    .extend(editor.edit(|_| true, wait).with_context(|| format!("not all of {name} work"))?);
                busy += cpu()? - before;
                samples.push(processes.iter().map(Running::memory).sum::<Result<Memory>>()?);
            }
            let most = |of: fn(&Memory) -> f64| samples.iter().map(of).fold(0.0, f64::max);
            let mut record = |measure: &str, unit, sample| {
                figures.record(name, &format!("every {interval} s: {measure}"), unit, sample)
            };
            record("PSS", Unit::Mebibytes, most(|memory| memory.pss));
            record("anonymous", Unit::Mebibytes, most(|memory| memory.anonymous));
            record("CPU for each edit", Unit::Milliseconds, busy.as_secs_f64() * 1e3 / delays.len() as f64);
            record("p50", Unit::Milliseconds, quantile(&delays, 0.5));
            record("p99", Unit::Milliseconds, quantile(&delays, 0.99));
        }
    }
    for measure in intervals.map(|interval| format!("every {interval} s: PSS")) {
        figures.target(
            format!("{measure} of the mix, over that of {PEER}"),
            figures.ratio(&measure, MIX, &[PEER]),
            0.1,
        );
    }
    Ok(())
}

fn start(bench: &Bench, cluster: &Cluster, groups: &[String], entrant: Entrant) -> Result<Vec<Running>> {
    let (programs, kubeconfig) = (&bench.programs, &cluster.kubeconfig);
    let Entrant::Host(_, languages) = entrant else {
        let start = |group| {
            programs.start_app_services(
                Side::ControllerRuntime,
                kubeconfig,
                slice::from_ref(group),
                &["--filtered"],
            )
        };
        return groups.iter().map(start).collect();
    };
    let folder = PluginFolder::new()?;
    for (group, language) in groups.iter().zip(languages.iter().cycle()) {
        folder.add(
            controller_name(group),
            &repository::plugin(language)?,
            json!({"config": {"group": group}}),
        )?;
    }
    let compiled = fleet::compiled(&format!("busy-{}", languages.len()))?;
    Ok(vec![programs.start_tholepin_on(kubeconfig, folder, &compiled, &[])?])
}
