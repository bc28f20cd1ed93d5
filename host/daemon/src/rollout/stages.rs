//! The canary, and the stage that outlasts a restart or a failover. A cluster object's stage is in its status. That of
//! a plugin from the folder is in the state folder, and in the shard's Lease for the other replicas.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use jiff::Timestamp;
use tholepin_model::names;
use tholepin_model::spec::Canary;
use tholepin_runtime::plugin::{LoadError, PreparedPlugin};

use super::error::RolloutError;
use super::lifecycle::Lifecycle;
use super::status::Problem;
use crate::desired::DesiredPlugin;
use crate::history::{History, Phase, Stage};
use crate::record::Record;

/// How long a host that has just started waits for the Lease to be listed.
const LEASE_PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(200);

/// A stage as the Lease has it. Tenants may read that, so it has no failure.
fn announcement(stage: &Stage) -> String {
    serde_json::json!(Stage { failure: None, ..stage.clone() }).to_string()
}

impl Lifecycle {
    pub(super) fn set_history(&mut self, history: History) {
        if self.history != history {
            tokio::task::block_in_place(|| self.host.last_good.save_history(&self.name, &history));
            self.history = history;
            self.publish();
        }
    }

    pub(super) fn announce(&self, stage: Option<&Stage>) {
        if let Some(election) = self.host.election.get().filter(|_| self.host.is_leading()) {
            election.announce(&names::stage_annotation(&self.name), stage.map(announcement));
        }
    }

    pub(super) fn set_stage(&mut self, desired: &DesiredPlugin, stage: Option<Stage>) {
        self.announce(stage.as_ref().filter(|_| !desired.from_cluster));
        self.set_history(History { stage, ..self.history.clone() });
    }

    /// Takes over the stage that a leader has announced, and gives that announcement.
    pub(super) async fn learn_stage(&mut self, desired: &DesiredPlugin) -> Option<String> {
        let election = self.host.election.get().filter(|_| !desired.from_cluster)?.clone();
        let annotation = names::stage_annotation(&self.name);
        let announced = tokio::time::timeout(LEASE_PATIENCE, election.announced(&annotation)).await.ok()?;
        let is_news = announced != self.history.stage.as_ref().map(announcement);
        if is_news && (announced.is_some() || !self.host.is_leading()) {
            let stage = announced.as_deref().and_then(|json| serde_json::from_str(json).ok());
            self.set_history(History { stage, ..self.history.clone() });
        }
        announced
    }

    /// The stage of `specified`. One that no longer holds is dropped.
    pub(super) fn stage_of(&mut self, desired: &DesiredPlugin, specified: &Record) -> Option<Stage> {
        let stage =
            self.history.stage.clone().filter(|it| it.holds_for(specified, &desired.revision.reconcile_at));
        self.set_stage(desired, stage.clone());
        stage
    }

    /// Notes that `record` has every object, which the standbys of a plugin with a canary wait to hear.
    pub(super) fn promote(&mut self, desired: &DesiredPlugin, record: &Record) {
        let is_noted = self.history.stage.as_ref().is_some_and(|stage| stage.phase == Phase::Promoted);
        if record.spec.rollout.canary.is_some() && !is_noted {
            self.set_stage(desired, Some(Stage::new(record.version(), Phase::Promoted, None)));
        }
    }

    /// Returns to the previous version if the one that `stage` has undone is the last good one.
    pub(super) async fn undo(&mut self, desired: &DesiredPlugin, stage: Stage) -> RolloutError {
        if self.last_good.as_ref().is_some_and(|record| record.version() == stage.version) {
            let returned = match self.history.previous().map(|version| version.record(&desired.origin)) {
                Some(previous) => self.return_to(desired, previous, None).await,
                None => Err(LoadError::permanent(anyhow!("this host has run no other"))),
            };
            if let Err(error) = returned {
                return error.at("the version is undone, and the one before it cannot run".into()).into();
            }
        }
        RolloutError { problem: Problem::Undone(stage), retry: None }
    }

    /// Runs `new` on its share of the objects, and returns once it may have all.
    pub(super) async fn run_canary(
        &mut self,
        desired: &DesiredPlugin,
        (new, record): (&PreparedPlugin, &Record),
        Canary { percent, duration }: Canary,
    ) -> Result<(), RolloutError> {
        let reconcile_at = &desired.revision.reconcile_at;
        let begun = || Stage::new(record.version(), Phase::Canary, reconcile_at.clone());
        let stage = self.history.stage.clone().unwrap_or_else(begun);
        let until = stage.after(duration);
        if !self.host.is_leading() {
            self.report(desired, Some(Problem::Canary { percent, until }));
            return std::future::pending().await;
        }
        let Some((_, loops)) = &self.running else { return Ok(()) };
        let canary = Arc::new(loops.start_canary(new, percent));
        self.canary = Some(canary.clone());
        self.set_stage(desired, Some(stage));
        self.report(desired, Some(Problem::Canary { percent, until }));
        tracing::info!(digest = record.digest, objects = canary.objects(), "canary running");

        let passed = async {
            tokio::time::sleep(
                Duration::try_from(until.duration_since(Timestamp::now())).unwrap_or_default(),
            )
            .await;
            while self.suspended || !canary.has_passed() {
                tokio::time::sleep(POLL).await;
            }
        };
        let failure = tokio::select! {
            failure = canary.harm() => Some(failure),
            () = passed => return Ok(()),
        };
        let stage =
            Stage { failure, ..Stage::new(record.version(), Phase::CanaryFailed, reconcile_at.clone()) };
        self.set_stage(desired, Some(stage.clone()));
        Err(RolloutError { problem: Problem::Undone(stage), retry: None })
    }
}
