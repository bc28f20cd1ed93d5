//! A module as one plugin runs it, with that plugin's limits, its share of the slots and its call history.
//!
//! A call overruns if it times out, or runs for long and then passes another limit. A plugin whose calls keep doing
//! so is demoted to one low-priority thread. After a period with no overruns, its first other call restores its priority.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use parking_lot::Mutex;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::Entropy;
use tholepin_model::plan::Plan;
use tholepin_model::snapshot::Snapshot;
use tokio::sync::Semaphore;
use tracing::Instrument;

use crate::call::{Call, CallStats, Outcome};
use crate::exports::{Consult, Convert, Describe, Export, Reconcile};
use crate::limits::{Limits, OWN_SLOTS, PLUGIN_SLOTS, SLOTS_OF_A_WEBHOOK};
use crate::module::Module;
use crate::sandbox::Sandbox;
use crate::scheduler::Lane;

/// This many overruns, with no quiet period between them, demote a plugin.
const STRIKES: u32 = 3;

/// The length of a quiet period, in multiples of the plugin's timeout.
const QUIET_TIMEOUTS: u32 = 3;

/// One running plugin. Calls may run at once, and dropping a call's future stops it.
pub struct Guest {
    sandbox: Sandbox,
    module: Arc<Module>,
    limits: Limits,
    does_io: bool,
    is_webhook: bool,
    slots: Semaphore,
    own_slots: Arc<Semaphore>,
    record: Mutex<Record>,
}

impl Guest {
    /// `does_io` says that its reconciles may wait on the network. Such calls together hold at most
    /// half the slots, and so do those of any plugin that turns out to wait.
    pub fn new(sandbox: &Sandbox, module: Arc<Module>, limits: Limits, does_io: bool) -> Guest {
        let (sandbox, slots) = (sandbox.clone(), Semaphore::new(PLUGIN_SLOTS));
        Guest {
            sandbox,
            module,
            limits,
            does_io,
            is_webhook: false,
            slots,
            own_slots: Arc::new(Semaphore::new(OWN_SLOTS)),
            record: Mutex::default(),
        }
    }

    /// The same module as one webhook, with slots and a call history of its own. A call gets at most `timeout`.
    pub fn for_webhook(&self, timeout: Duration) -> Guest {
        let limits = Limits { timeout: timeout.min(self.limits.timeout), ..self.limits };
        Guest {
            is_webhook: true,
            slots: Semaphore::new(SLOTS_OF_A_WEBHOOK),
            ..Guest::new(&self.sandbox, self.module.clone(), limits, false)
        }
    }

    /// The module that it runs.
    pub fn module(&self) -> &Arc<Module> {
        &self.module
    }

    /// Whether its calls now run on the low-priority thread.
    pub fn is_demoted(&self) -> bool {
        self.record.lock().lane() == Lane::Demoted
    }

    /// The manifest's JSON. The clock reads 0 and the seed is fixed, so it depends on `config` alone.
    /// If the plugin refuses the config, the failure has the reason `InvalidConfig`.
    pub async fn describe(&self, config: &str) -> Outcome<String> {
        self.call(Describe { config: config.to_owned() }, Entropy::new(0, [0; 32]), false).await
    }

    /// The plan for a snapshot. The snapshot's reads are polled on the sandbox's threads, so one that
    /// needs the host's runtime must spawn there.
    pub async fn reconcile(&self, snapshot: Snapshot) -> Outcome<Plan> {
        self.reconcile_and_check(snapshot, |plan| std::future::ready(Ok(plan))).await
    }

    /// As [`Guest::reconcile`]. `check` is given the plan on the call's thread, and within its time limit.
    pub async fn reconcile_and_check<
        T: Send + 'static,
        Checking: Future<Output = Result<T, Failure>> + Send,
    >(
        &self,
        snapshot: Snapshot,
        check: impl FnOnce(Plan) -> Checking + Send + 'static,
    ) -> Outcome<T> {
        let entropy = snapshot.entropy();
        self.call(Reconcile { snapshot, check }, entropy, self.does_io).await
    }

    /// Asks the admission webhook of the snapshot about `request`. `check` is given the answer on the call's thread.
    pub async fn admit<T: Send + 'static>(
        &self,
        request: String,
        snapshot: Snapshot,
        check: impl FnOnce(&str) -> Result<T, Failure> + Send + 'static,
    ) -> Outcome<T> {
        let entropy = snapshot.entropy();
        self.call(Consult { function: |linked| linked.admit, request, snapshot, check }, entropy, false).await
    }

    /// Asks the controller of the snapshot which keys `changes` lead to. `check` is given the answer on the call's
    /// thread.
    pub async fn route<T: Send + 'static>(
        &self,
        changes: String,
        snapshot: Snapshot,
        check: impl FnOnce(&str) -> Result<T, Failure> + Send + 'static,
    ) -> Outcome<T> {
        let entropy = snapshot.entropy();
        self.call(
            Consult { function: |linked| linked.route, request: changes, snapshot, check },
            entropy,
            false,
        )
        .await
    }

    /// Runs that `entry` of the manifest's conversions, with the clock at 0 and a fixed seed. `check` is given the
    /// results on the call's thread.
    pub async fn convert<T: Send + 'static>(
        &self,
        (entry, config): (usize, &str),
        objects: Vec<String>,
        check: impl FnOnce(Vec<String>) -> Result<T, Failure> + Send + 'static,
    ) -> Outcome<T> {
        let arguments = (entry as u32, config.to_owned(), objects);
        self.call(Convert { arguments, check }, Entropy::new(0, [0; 32]), false).await
    }

    async fn call<E: Export>(&self, export: E, entropy: Entropy, does_io: bool) -> Outcome<E::Output> {
        let _own_slot = self.slots.acquire().await;
        let (lane, (likely_brief, likely_long), expected_memory, waits) = {
            let record = self.record.lock();
            let last = (record.last_was_brief, record.last_was_long);
            (record.lane(), last, record.expected_memory, does_io || record.last_waited)
        };
        let scheduler = Arc::clone(&self.sandbox.scheduler);
        let slot = match self.is_webhook {
            true => scheduler.webhook_slot(lane).await,
            false => scheduler.slot(lane, (!waits).then_some(&self.own_slots)).await,
        };
        let share = match &self.sandbox.budget {
            Some(budget) => budget.share(expected_memory).await,
            None => None,
        };
        let call =
            Call { module: Arc::clone(&self.module), limits: self.limits, lane, likely_long, entropy, share };
        let task = async move {
            let _slot = slot;
            call.run(export, &scheduler).await
        };
        let task = self.sandbox.scheduler.run(lane, likely_brief, task.in_current_span());
        match AssertUnwindSafe(task).catch_unwind().await {
            Ok((outcome, stats)) => {
                self.judge(&stats);
                outcome
            }
            Err(_) => {
                Outcome::failed(Failure::crashed("the host failed during the call: its log has the panic"))
            }
        }
    }

    fn judge(&self, stats: &CallStats) {
        let mut record = self.record.lock();
        let before = record.lane();
        record.note(stats, Instant::now(), self.limits.timeout.saturating_mul(QUIET_TIMEOUTS));
        match (before, record.lane()) {
            (Lane::Normal, Lane::Demoted) => {
                tracing::warn!("the plugin keeps passing its limits, so it now runs at low priority");
            }
            (Lane::Demoted, Lane::Normal) => tracing::info!("the plugin runs at normal priority again"),
            _ => {}
        }
    }
}

#[derive(Default)]
struct Record {
    strikes: u32,
    last_overrun: Option<Instant>,
    /// If set, the next call of a webhook begins on the thread that serves it.
    last_was_brief: bool,
    /// If set, the next call is scheduled as a long call from its start.
    last_was_long: bool,
    /// The next call then counts as a waiting one from its start.
    last_waited: bool,
    /// Follows the largest recent call: up at once, down slowly.
    expected_memory: u64,
}

impl Record {
    fn lane(&self) -> Lane {
        if self.strikes >= STRIKES { Lane::Demoted } else { Lane::Normal }
    }

    fn note(&mut self, stats: &CallStats, now: Instant, quiet_spell: Duration) {
        self.expected_memory = stats.wanted_memory.max(self.expected_memory - self.expected_memory / 64);
        (self.last_was_brief, self.last_was_long) = (stats.was_brief, stats.was_long);
        self.last_waited = stats.waited;
        if stats.overran {
            self.strikes = self.strikes.saturating_add(1);
            self.last_overrun = Some(now);
        } else if self.last_overrun.is_some_and(|last| now.duration_since(last) >= quiet_spell) {
            self.strikes = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lane_after(calls: &[(u64, bool)]) -> Lane {
        let (mut record, start) = (Record::default(), Instant::now());
        for &(second, overran) in calls {
            let stats = CallStats { overran, ..CallStats::default() };
            record.note(&stats, start + Duration::from_secs(second), Duration::from_secs(30));
        }
        record.lane()
    }

    #[test]
    fn good_calls_between_overruns_do_not_hide_them() {
        assert_eq!(lane_after(&[(0, true), (1, false), (10, true), (11, false), (20, true)]), Lane::Demoted);
    }

    #[test]
    fn rare_overruns_are_forgiven() {
        assert_eq!(lane_after(&[(0, true), (1, true), (40, false), (50, true)]), Lane::Normal);
    }

    #[test]
    fn only_a_good_call_after_a_quiet_spell_ends_a_demotion() {
        assert_eq!(lane_after(&[(0, true), (1, true), (2, true), (300, true), (301, false)]), Lane::Demoted);
        assert_eq!(lane_after(&[(0, true), (1, true), (2, true), (32, false)]), Lane::Normal);
    }
}
