//! New AppServices until all have converged, then a restart on the same objects.

use std::{process, slice, time::Duration};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde_json::json;
use tholepin_devkit::{control_plane::Part, progress};

use crate::{
    bench::Bench,
    cluster::{Audit, Cluster},
    figures::{Figures, Unit},
    meter,
    sides::{GROUP, Running, Side},
    workload::{self, App, end_state::EndState, floor, written::Written},
};

const TIME: &str = "time to converge";
const CPU: &str = "controller CPU per object";
const RESTART_READY: &str = "restart: time to be ready";
const RESTART_TIME: &str = "restart: time to reconcile all";
const RESTART_WRITES: &str = "restart: writes";

pub fn run(bench: &Bench, figures: &mut Figures) -> Result<()> {
    let count = bench.scale.pick(20, 300, 5_000);
    figures.note(format!("{count} AppServices. Every side must reach the floor's end state."));
    let entrants: Vec<Option<Side>> =
        [None].into_iter().chain(bench.sides_for_many_objects()?.into_iter().map(Some)).collect();
    let (mut cluster, groups) = (Cluster::start(bench)?, [GROUP.to_owned()]);
    workload::define(&cluster, &groups)?;
    // The module is compiled now, as the peers have been.
    bench
        .programs
        .start_app_services(Side::Tholepin, &cluster.kubeconfig, &groups, &[])?
        .wait_until_ready()?;
    let apps = workload::seed(&cluster, &groups, count)?;
    cluster.save()?;

    let mut reference = None;
    for side in bench.turns(&entrants) {
        let name = side.map_or(floor::NAME, Side::name);
        let _step = progress::step(format!("Converging with {name}"));
        cluster.restore()?;
        cluster.wait_until_cached(&workload::collection(GROUP))?;
        cluster.wait_until_idle()?;

        let mut turn = Turn { bench, cluster: &cluster, apps: &apps, name, figures };
        turn.converge(side).with_context(|| format!("{name} did not converge"))?;
        let state = EndState::read(&cluster, GROUP)?;
        match &reference {
            Some(reference) => {
                state.check_against(reference).with_context(|| format!("{name} is not like the floor"))?
            }
            None => reference = Some(state),
        }
        if let Some(side) = side {
            turn.restart(side).with_context(|| format!("{name} failed after a restart"))?;
        }
    }

    let ours = Side::Tholepin.name();
    let mut judge = |claim, measure, others: &[&str], at_most| {
        figures.target(claim, figures.ratio(measure, ours, others), at_most);
    };
    judge("time to converge, over the best peer's", TIME, &Side::PEER_NAMES, 1.0);
    judge("time to converge, over the floor's", TIME, &[floor::NAME], 1.1);
    judge("CPU per object, over controller-runtime's", CPU, &[Side::ControllerRuntime.name()], 0.5);
    judge("CPU per object, over kube-rs's", CPU, &[Side::KubeRs.name()], 1.4);
    judge("time to be ready after a restart, over the best peer's", RESTART_READY, &Side::PEER_NAMES, 1.0);
    judge(
        "time to reconcile all after a restart, over the best peer's",
        RESTART_TIME,
        &Side::PEER_NAMES,
        1.0,
    );
    let most = figures.find(ours, RESTART_WRITES).map(|figure| figure.most);
    figures.target("writes after a restart, in the worst round", most, 0.0);
    Ok(())
}

struct Turn<'a> {
    bench: &'a Bench,
    cluster: &'a Cluster,
    apps: &'a [App],
    name: &'static str,
    figures: &'a mut Figures,
}

impl Turn<'_> {
    fn record(&mut self, measure: &str, unit: Unit, sample: f64) {
        self.figures.record(self.name, measure, unit, sample);
    }

    fn record_per_object(&mut self, measure: &str, time: Duration) {
        self.record(measure, Unit::Milliseconds, time.as_secs_f64() * 1e3 / self.apps.len() as f64);
    }

    fn start(&self, side: Side) -> Result<Running> {
        self.bench.programs.start_app_services(side, &self.cluster.kubeconfig, &[GROUP.into()], &[])
    }

    /// With no side, the floor does the work.
    fn converge(&mut self, side: Option<Side>) -> Result<()> {
        let cluster = self.cluster;
        let others = || -> Result<[Duration; 3]> {
            Ok([cluster.cpu(Part::ApiServer)?, cluster.cpu(Part::Etcd)?, meter::cpu(process::id())?])
        };
        let (mut audit, mut written) = (cluster.audit()?, Written::default());
        let (before, mut began) = (others()?, Timestamp::now());
        let mut running = side.map(|side| self.start(side)).transpose()?;
        let expected = 2 * self.apps.len();
        if let Some(running) = &mut running {
            began = Timestamp::now() - running.began.elapsed();
            running.wait_for("every write", |_| Ok(written.read(&mut audit)? >= expected))?;
            workload::wait_until_quiet(slice::from_mut(running), &mut audit)?;
        } else {
            floor::converge(&cluster.controller, GROUP)?;
            let limit = Duration::from_secs(60);
            tholepin_devkit::process::wait_until("the audit log", limit, || {
                Ok((written.read(&mut audit)? >= expected).then_some(()))
            })?;
        }
        let after = others()?;

        self.record(TIME, Unit::Seconds, written.last.duration_since(began).as_secs_f64());
        if let Some(running) = &running {
            self.record_per_object(CPU, running.cpu()?);
        }
        for (index, whose) in ["API server", "etcd", "driver"].into_iter().enumerate() {
            self.record_per_object(&format!("{whose} CPU per object"), after[index] - before[index]);
        }
        self.record("writes", Unit::Count, audit.writes() as f64);
        self.record("other requests", Unit::Count, audit.reads() as f64);
        if let Some(running) = &running {
            let memory = running.memory()?;
            self.record("reconciles", Unit::Count, running.reconciles() as f64);
            self.record("RSS", Unit::Mebibytes, memory.rss);
            self.record("PSS", Unit::Mebibytes, memory.pss);
            self.record("peak RSS", Unit::Mebibytes, memory.peak);
        }
        Ok(())
    }

    fn restart(&mut self, side: Side) -> Result<()> {
        self.cluster.wait_until_idle()?;
        let mut audit = self.cluster.audit()?;
        let mut running = self.start(side)?;
        let ready = running.wait_until_ready()?;
        let time = running.wait_for_reconciles(self.apps.len())?;
        workload::wait_until_quiet(slice::from_mut(&mut running), &mut audit)?;

        self.record(RESTART_READY, Unit::Seconds, ready.as_secs_f64());
        self.record(RESTART_TIME, Unit::Seconds, time.as_secs_f64());
        self.record(RESTART_WRITES, Unit::Count, audit.writes() as f64);
        self.record("restart: reconciles", Unit::Count, running.reconciles() as f64);
        self.record_per_object("restart: controller CPU per object", running.cpu()?);
        self.record("restart: PSS", Unit::Mebibytes, running.memory()?.pss);
        self.check_pruning(&mut running, &mut audit)
    }

    /// A side that never looked for stale children would be doing less than the others.
    fn check_pruning(&self, running: &mut Running, audit: &mut Audit) -> Result<()> {
        let app = &self.apps[0];
        self.cluster.admin.patch(&app.path(), &json!({"spec": {"deploymentName": "renamed"}}))?;
        running.wait_for("a renamed child to be pruned", |_| {
            Ok(audit.read()?.iter().any(|request| request.wrote("deployments") && request.verb == "delete"))
        })?;
        let exists =
            |name: &str| self.cluster.admin.get(&format!("{}/{name}", workload::DEPLOYMENTS)).is_ok();
        ensure!(exists("renamed") && !exists(&app.name), "it did not replace a renamed child");
        Ok(())
    }
}
