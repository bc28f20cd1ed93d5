//! How many faults of each kind hit a live request, watch or process, and how much work they hit.

use std::collections::BTreeMap;
use std::fmt;

use super::schedule::Fault;
use super::stage::Stage;
use super::workload::Workload;

#[derive(Default)]
pub struct Tally {
    faults: BTreeMap<Fault, usize>,
    edits: usize,
    api_writes: usize,
    neutron_writes: usize,
}

impl Tally {
    pub fn add(&mut self, fault: Fault, hits: usize) {
        *self.faults.entry(fault).or_default() += hits;
    }

    pub fn note_work(&mut self, stage: &Stage, workload: &Workload) {
        self.edits += workload.edits;
        self.api_writes += stage.api_proxy.exchanges().len();
        self.neutron_writes += stage.neutron_proxy.exchanges().len();
    }

    pub fn absorb(&mut self, other: Tally) {
        other.faults.into_iter().for_each(|(fault, hits)| self.add(fault, hits));
        self.edits += other.edits;
        self.api_writes += other.api_writes;
        self.neutron_writes += other.neutron_writes;
    }

    pub fn faults(&self) -> usize {
        self.faults.values().sum()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (fault, hits) in &self.faults {
            writeln!(f, "{hits:>6}  {fault:?}")?;
        }
        let Self { edits, api_writes, neutron_writes, .. } = self;
        write!(
            f,
            "{:>6}  faults that hit, among {edits} edits, {api_writes} writes of the host to the API server \
             and {neutron_writes} to Neutron",
            self.faults()
        )
    }
}
