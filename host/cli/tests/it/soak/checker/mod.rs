//! The judgement, once the faults have stopped. It knows what each plugin's README promises, and
//! asks only the API server, etcd and Neutron what happened. It never prods the host to converge.

mod converged;
mod foreign;
mod left_behind;
mod state;
mod twice;

use std::fmt;
use std::time::{Duration, Instant};

use self::state::State;
use super::objects::*;
use super::stage::Stage;
use super::workload::Workload;
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clause {
    NotConverged,
    MadeTwice,
    ForeignTouched,
    LeftBehind,
    StillWriting,
}

#[derive(Debug)]
pub struct Finding {
    pub clause: Clause,
    pub what: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.clause, self.what)
    }
}

fn under(clause: Clause, all: Vec<String>) -> Vec<Finding> {
    all.into_iter().map(|what| Finding { clause, what }).collect()
}

/// Every clause. The host has `extra` time beyond the usual, and the workload's objects are gone afterwards.
pub fn judge(stage: &mut Stage, workload: &mut Workload, extra: Duration) -> Vec<Finding> {
    let mut findings = converge(stage, workload, patience() + extra);
    if findings.is_empty() {
        findings = still_writing(stage);
    }
    // Pods go first, or each Network would wait for its next look at its ports.
    for kinds in [&[APP_SERVICE, POD_SET, POD, SECRET][..], &[NETWORK]] {
        if findings.is_empty() {
            workload.clear(kinds);
            findings = converge(stage, workload, patience());
        }
    }
    findings.extend(in_hindsight(stage, workload));
    findings
}

/// Waits until every object has converged and nothing is left behind. Gives what is amiss at the limit.
pub fn converge(stage: &Stage, workload: &mut Workload, limit: Duration) -> Vec<Finding> {
    let began = Instant::now();
    eventually_within(limit + patience(), "a verdict", || {
        assert!(stage.host.is_running(), "the host has ended by itself");
        let state = State::read(stage);
        workload.heed_networks(&state.objects);
        let mut findings = under(Clause::NotConverged, converged::check(&state, &stage.host));
        findings.extend(under(Clause::LeftBehind, left_behind::check(&state)));
        (findings.is_empty() || began.elapsed() >= limit).then_some(findings)
    })
}

/// What a host that has converged still writes, up to the end of a restart that has it reconcile
/// everything. Only Events are allowed, since some plans have one each time.
pub fn still_writing(stage: &mut Stage) -> Vec<Finding> {
    stage.host.settle();
    let (audit, before) = (stage.world.audit_from_now(), stage.neutron_proxy.exchanges().len());
    stage.host.stop();
    stage.revive_host();
    stage.host.wait_until_ready();
    stage.host.settle();

    let to_cluster = audit.writes().into_iter().filter(|write| write.resource != "events");
    let to_cluster = to_cluster.map(|write| format!("{} {} ({})", write.verb, write.uri, write.code));
    let to_neutron = stage.neutron_proxy.exchanges().split_off(before).into_iter();
    let to_neutron = to_neutron.map(|write| format!("{} {} in Neutron", write.call.verb, write.call.uri));
    under(Clause::StillWriting, to_cluster.chain(to_neutron).collect())
}

/// What went wrong at any moment of the run, even if it has been put right since.
pub fn in_hindsight(stage: &Stage, workload: &Workload) -> Vec<Finding> {
    let (history, neutron) = (stage.history(), stage.neutron_proxy.exchanges());
    let twice = [
        twice::counted_pods(&history, &stage.committed_late),
        twice::named_children(&history, &workload.deleted, &stage.committed_late),
        twice::in_neutron(&neutron),
    ];
    let foreign = [foreign::in_cluster(&history, &workload.deleted), foreign::in_neutron(&workload.planted)];
    let mut findings = under(Clause::MadeTwice, twice.concat());
    findings.extend(under(Clause::ForeignTouched, foreign.concat()));
    findings
}
