//! One plugin's lifecycle: load the desired version, wait for its caches, pass the gate and the canary, and take over.
//! Until then the last good version runs, loaded from the state folder if necessary.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use bytes::Bytes;
use futures::future::OptionFuture;
use tholepin_model::crd::Crd;
use tholepin_model::names;
use tholepin_model::spec::Spec;
use tholepin_runtime::controller::{Canary, ControllerStates, Loops};
use tholepin_runtime::live::Wait;
use tholepin_runtime::plugin::crds::Reach;
use tholepin_runtime::plugin::{LoadError, LoadedPlugin, PreparedPlugin};
use tokio::sync::watch;

use super::error::{RETRY, RolloutError, SLOW_RETRY};
use super::gate::Verdict;
use super::status::{Problem, Status};
use super::{gate, obtain, serving};
use crate::desired::{DesiredPlugin, DesiredVersion};
use crate::history::{History, Phase, Stage};
use crate::host::Host;
use crate::record::Record;
use crate::webhooks::Registration;

/// How long a new version waits to join the watches that the old one has started on demand.
const INHERITING: Duration = Duration::from_secs(10);

pub(super) struct Lifecycle {
    pub name: String,
    pub host: Arc<Host>,
    pub status: watch::Sender<Status>,
    /// Whether its controllers may take keys.
    enabled: watch::Sender<bool>,
    pub suspended: bool,

    /// The version that runs, or that would if nothing newer could.
    pub last_good: Option<Record>,
    /// This host has run the plugin as leader, so its own record of the last good version is the newest.
    pub has_led: bool,
    pub history: History,
    pub running: Option<(PreparedPlugin, Loops)>,
    /// The new version that has a share of the running one's objects.
    pub canary: Option<Arc<Canary>>,
    pub controller_states: Arc<ControllerStates>,
    /// Keeps the webhooks of the running version registered.
    registration: Option<Registration>,
}

/// Reconciles the plugin toward each value of `updates`, until that is none or the host stops. Each value
/// of `set_aside` is a version that `tholepin rollback` takes back.
pub async fn run(
    name: String,
    host: Arc<Host>,
    mut updates: watch::Receiver<Option<DesiredPlugin>>,
    mut set_aside: watch::Receiver<String>,
    status: watch::Sender<Status>,
) {
    let (stopping, mut leading) = (host.runtime.stopping.clone(), host.leading.subscribe());
    let last_good = host.last_good.record(&name);
    let mut life = Lifecycle {
        suspended: last_good.as_ref().is_some_and(|record| record.spec.suspend),
        last_good,
        history: host.last_good.take_history(&name),
        canary: None,
        name: name.clone(),
        host: host.clone(),
        status,
        enabled: watch::Sender::new(false),
        has_led: false,
        running: None,
        registration: None,
        controller_states: Arc::default(),
    };
    loop {
        let desired = updates.borrow_and_update().clone();
        leading.mark_unchanged();
        let announced = OptionFuture::from(desired.as_ref().map(|it| life.learn_stage(it))).await.flatten();
        let is_folders = desired.as_ref().is_some_and(|desired| !desired.from_cluster);
        let election = host.election.get().filter(|_| is_folders && !host.is_leading());
        let annotation = names::stage_annotation(&name);
        let announcement = election.map(|it| it.announcement_changed(&annotation, announced.as_deref()));
        let follow = async {
            match &desired {
                Some(desired) => life.follow(desired).await,
                None => life.remove().await,
            }
            std::future::pending().await
        };
        tokio::select! {
            () = follow => {}
            changed = updates.changed() => if changed.is_err() { return },
            _ = leading.changed(), if desired.is_some() => {}
            Some(()) = OptionFuture::from(announcement) => {}
            Ok(()) = set_aside.changed() => if let Some(desired) = &desired {
                let version = set_aside.borrow().clone();
                life.set_stage(desired, Some(Stage::new(version, Phase::RolledBack, desired.revision.reconcile_at.clone())));
            },
            () = stopping.cancelled() => return,
        }
    }
}

/// A version that is loaded, with the CRDs that it brings.
type Loaded = (Arc<LoadedPlugin>, Vec<Crd>);

pub(super) fn same_version(prepared: &PreparedPlugin, record: &Record) -> bool {
    prepared.plugin.digest == record.digest && prepared.plugin.spec == record.spec
}

impl Lifecycle {
    /// Rolls out `desired`, and then keeps the status up to date.
    async fn follow(&mut self, desired: &DesiredPlugin) {
        if let Some(webhooks) = &self.host.webhooks {
            webhooks.routes.begin_loading(&self.name, desired.deleting);
        }
        self.inherit(desired);
        // Suspending is an emergency stop, so it does not wait for a version to load.
        self.suspended = desired.wanted.as_ref().map_or(self.suspended, |wanted| wanted.spec.suspend);
        self.controller_states.set_cleans_up_only(desired.deleting);
        self.has_led |= self.host.is_leading() && !desired.mirrors;
        self.status.send_modify(|status| status.desired_version = None);
        // Until a canary is back, the old version would undo what it has done to its share.
        let is_in_canary = self.history.stage.as_ref().is_some_and(|stage| stage.phase == Phase::Canary);
        self.enable(desired, !is_in_canary || self.canary.is_some());

        // A module is pulled once, however often its load is tried.
        let mut pulled = None;
        for attempt in 1.. {
            let outcome = match &desired.wanted {
                _ if desired.mirrors => self.start_last_good(desired, None).await.map_err(RolloutError::from),
                Ok(wanted) => self.roll_out(desired, wanted, &mut pulled).await,
                Err(error) => Err(LoadError::permanent(anyhow!("{error}")).into()),
            };
            self.canary = None;
            let Err(RolloutError { problem, retry }) = outcome else { break };
            let fell_back = desired.mirrors || self.fall_back(desired, attempt == 1).await;
            self.report(desired, Some(problem));
            if retry.is_none() && fell_back {
                return;
            }
            tokio::time::sleep(retry.unwrap_or(RETRY).delay(attempt)).await;
        }
        drop(pulled);
        loop {
            let Some((running, _)) = &self.running else { return self.report(desired, None) };
            let (views, leads) = (running.views.clone(), self.host.is_leading());
            let unregistered = match self.registration.as_mut().filter(|_| leads) {
                Some(registration) => registration.problem().await.map(Problem::Unregistered),
                None => None,
            };
            let wait = views.wait();
            self.report(
                desired,
                wait.clone().filter(|wait| !wait.is_brief()).map(Problem::Waiting).or(unregistered),
            );
            tokio::select! {
                () = views.wait_changed(wait.as_ref()) => {}
                Some(()) = OptionFuture::from(self.registration.as_mut().map(Registration::changed)) => {}
            }
        }
    }

    /// Lets the controllers take keys if they `are_ready`, the host leads and the plugin is not suspended.
    fn enable(&self, desired: &DesiredPlugin, are_ready: bool) {
        let enabled = are_ready && self.host.is_leading() && !desired.mirrors && !self.suspended;
        self.enabled.send_if_modified(|known| std::mem::replace(known, enabled) != enabled);
    }

    async fn roll_out(
        &mut self,
        desired: &DesiredPlugin,
        wanted: &DesiredVersion,
        pulled: &mut Option<(Record, Bytes)>,
    ) -> Result<(), RolloutError> {
        let (host, spec) = (self.host.clone(), &wanted.spec);
        host.allowed.check(&self.name, desired, spec).map_err(LoadError::permanent)?;
        if spec.module.oci.is_some()
            && self.last_good.as_ref().is_some_and(|old| obtain::pin(desired, spec, old).is_none())
        {
            // A pull can take minutes.
            self.fall_back(desired, false).await;
        }
        let (record, mut bytes) = match pulled.clone() {
            Some(pulled) => pulled,
            None => obtain::for_desired(&host, &self.name, desired, wanted, self.last_good.as_ref())
                .await
                .map_err(|error| LoadError::transient(error).at(wanted.place()))?,
        };
        *pulled = record.pin.is_some().then(|| (record.clone(), bytes.clone()));
        self.status.send_modify(|status| status.desired_version = Some(record.version()));
        let stage = self.stage_of(desired, &record);
        if let Some(stage) = stage.clone().filter(Stage::is_undone) {
            return Err(self.undo(desired, stage).await);
        }
        if let Some((running, _)) =
            self.running.as_ref().filter(|(running, _)| same_version(running, &record))
        {
            // A version that never took over may have had its conversions served.
            host.webhooks.iter().for_each(|webhooks| webhooks.routes.convert_with(&running.plugin));
            self.finish_crds(running).await?;
            self.promote(desired, &record);
            self.keep(record, &bytes);
            return Ok(());
        }

        // A version that has a stage has passed the gate.
        let old = self.last_good.as_ref().filter(|_| host.gates);
        let is_gated = stage.is_none() && old.is_some_and(|old| gate::applies(old, &record));
        let is_rollback = gate::is_approved(&record) && self.history.has(&record);
        let is_untried = old.is_some_and(|old| old.version() != record.version())
            && stage.is_none_or(|stage| stage.phase == Phase::Canary);
        let mut canary = spec.rollout.canary.filter(|_| is_untried && !is_rollback);
        if canary.is_some() && !is_gated {
            self.fall_back(desired, true).await;
        }
        if is_gated
            && let Err(LoadError { error, transient }) =
                self.start_last_good(desired, Some((&record.digest, &bytes))).await
        {
            let problem = Problem::Held(Verdict::blind(&record, &error, transient));
            return Err(RolloutError { problem, retry: transient.then_some(RETRY) });
        }
        let placed = |error: LoadError| error.at(wanted.place());
        let loaded = self.load(desired, spec, bytes.clone()).await.map_err(placed)?;
        let prepared = if is_gated || canary.is_some() {
            let prepared = self.open(loaded, Some(Reach::Absent)).await.map_err(placed)?;
            if is_gated {
                self.pass_gate(desired, &prepared, wanted).await?;
            }
            let converts = prepared.plugin.converter.is_some();
            if canary.is_some() && converts && !prepared.crd_updates().await.map_err(placed)?.is_empty() {
                tracing::warn!(
                    "the new version changes a CRD and serves conversions, so it takes all objects with no canary"
                );
                canary = None;
            }
            if canary.is_none() {
                self.serve_conversions(&prepared.plugin, &record, &bytes).await?;
            }
            self.finish_crds(&prepared).await?;
            prepared
        } else {
            self.serve_conversions(&loaded.0, &record, &bytes).await?;
            let prepared = self.open(loaded, Some(Reach::Needed)).await.map_err(placed)?;
            self.admit_meanwhile(&prepared);
            prepared
        };
        self.wait_for_caches(desired, &prepared).await;
        if let Some((old, _)) = &self.running {
            // A kind that is slow to sync must not hold up the version. Its users wait for it anyway.
            let _ = tokio::time::timeout(INHERITING, prepared.inherit_watches(old)).await;
        }
        self.finish_crds(&prepared).await?;
        if let Some(canary) = canary {
            // Its room is for modules that are loading, and a canary can last for days.
            (*pulled, bytes) = (None, Bytes::copy_from_slice(&bytes));
            self.run_canary(desired, (&prepared, &record), canary).await?;
            self.serve_conversions(&prepared.plugin, &record, &bytes).await?;
        }
        self.promote(desired, &record);
        self.keep(record, &bytes);
        self.take_over(prepared);
        Ok(())
    }

    /// Returns once `prepared` can read all its kinds. If that takes a while, the last good version runs.
    async fn wait_for_caches(&mut self, desired: &DesiredPlugin, prepared: &PreparedPlugin) {
        while let Some(wait) = self.synced(prepared).await {
            // A plugin that is being deleted can be let go only while it runs, and its kind may never return.
            if desired.deleting || !self.last_good.as_ref().is_some_and(|old| same_version(prepared, old)) {
                self.fall_back(desired, true).await;
            }
            self.report(desired, Some(Problem::Waiting(wait.clone())));
            prepared.views.wait_changed(Some(&wait)).await;
        }
    }

    pub(super) async fn synced(&self, prepared: &PreparedPlugin) -> Option<Wait> {
        serving::synced(prepared, || self.status.send_modify(|status| status.settled = true)).await
    }

    /// Loads a module that this host can run.
    pub(super) async fn load(
        &self,
        desired: &DesiredPlugin,
        spec: &Spec,
        module: Bytes,
    ) -> Result<Loaded, LoadError> {
        let (plugin, mut crds) = PreparedPlugin::load(&self.host.runtime, &self.name, spec, module).await?;
        serving::check(&self.host, &plugin).await?;
        // A plugin that is being deleted waits for the operator to cut these down, which it must not undo.
        crds.retain(|crd| !(desired.deleting && crd.is_converted()));
        Ok((plugin, crds))
    }

    /// Connects a version to its informers. Only the leader changes CRDs.
    pub(super) async fn open(
        &self,
        loaded: Loaded,
        reach: Option<Reach>,
    ) -> Result<PreparedPlugin, LoadError> {
        PreparedPlugin::open(&self.host.runtime, loaded, reach.filter(|_| self.host.is_leading())).await
    }

    /// Has every replica serve the conversions of `plugin`, before a CRD needs them. That makes it the last good
    /// version, which the standbys follow.
    async fn serve_conversions(
        &mut self,
        plugin: &Arc<LoadedPlugin>,
        record: &Record,
        module: &[u8],
    ) -> Result<(), LoadError> {
        let host = self.host.clone();
        let Some(webhooks) = host.webhooks.as_ref().filter(|_| plugin.converter.is_some()) else {
            return Ok(());
        };
        webhooks.routes.convert_with(plugin);
        self.keep(record.clone(), module);
        match host.is_leading() {
            true => webhooks.wait_for_replicas(plugin).await.map_err(LoadError::transient),
            false => Ok(()),
        }
    }

    /// A host that has just started may be called before the caches of the controllers have synced.
    pub(super) fn admit_meanwhile(&self, prepared: &PreparedPlugin) {
        self.host.webhooks.iter().for_each(|webhooks| webhooks.routes.admit_meanwhile(prepared));
    }

    /// A standby leaves the CRDs as they are until it leads.
    async fn finish_crds(&self, prepared: &PreparedPlugin) -> Result<(), LoadError> {
        if self.host.is_leading() { prepared.finish_crds().await } else { Ok(()) }
    }

    /// Judges `new` against the running version, with the cluster's CRDs left as they are.
    async fn pass_gate(
        &mut self,
        desired: &DesiredPlugin,
        new: &PreparedPlugin,
        wanted: &DesiredVersion,
    ) -> Result<(), RolloutError> {
        let Some(old) = self.running.as_ref().map(|(running, _)| running.clone()) else { return Ok(()) };
        let updates = new.crd_updates().await.map_err(|error| error.at(wanted.place()))?;
        let new = new.before(&self.host.runtime, &updates).await.map_err(|error| error.at(wanted.place()))?;
        let (verdict, began) = loop {
            self.wait_for_caches(desired, &new).await;
            old.synced().await;
            let began = std::time::Instant::now();
            // It fails if a cache goes away meanwhile, which would hide objects from the judgement.
            if let Ok(mut verdict) = gate::judge(&old, &new, &updates).await {
                gate::judge_webhooks(&self.host.runtime, &old, &new, &mut verdict).await;
                break (verdict, began);
            }
        };
        if verdict.reasons.is_empty() {
            let (Verdict { judged, not_judged, deletes, changes, .. }, took) =
                (verdict, format!("{:.2?}", began.elapsed()));
            tracing::info!(judged, not_judged, deletes, changes, took, "new version passed the gate");
            return Ok(());
        }
        let retry = verdict.transient.then_some(RETRY).or(verdict.incomplete.then_some(SLOW_RETRY));
        Err(RolloutError { retry, problem: Problem::Held(verdict) })
    }

    pub(super) fn take_over(&mut self, prepared: PreparedPlugin) {
        // The old loops stop taking keys, but keep handling watch events until the new loops do.
        let old = self.stop();
        let plugin = &prepared.plugin;
        let loops =
            Loops::start(&self.host.runtime, &prepared, &self.controller_states, self.enabled.subscribe());
        plugin.telemetry.metrics.reloads.inc_by(old.is_some().into());
        let digest = plugin.digest.clone();
        self.registration = self.host.webhooks.as_ref().and_then(|webhooks| webhooks.take_over(&prepared));
        prepared.unserved_admission().inspect(|warning| tracing::warn!("{warning}"));
        self.running = Some((prepared, loops));
        self.publish();
        tracing::info!(digest, "plugin running");
    }

    /// Stops the running version from taking keys, and returns it.
    pub(super) fn stop(&mut self) -> Option<(PreparedPlugin, Loops)> {
        let (old, loops) = self.running.take()?;
        loops.halt();
        (self.registration, self.canary) = (None, None);
        self.host.runtime.conflicts.forget(&self.name);
        Some((old, loops))
    }

    pub(super) fn publish(&self) {
        self.status.send_modify(|status| {
            status.running = self.running.as_ref().map(|(running, _)| running.clone());
            status.history = self.history.clone();
            (status.last_good, status.controller_states, status.removed) =
                (self.last_good.clone(), self.controller_states.clone(), false);
        });
    }

    /// Publishes the status for `desired`, and logs its problem if that has changed.
    pub(super) fn report(&self, desired: &DesiredPlugin, problem: Option<Problem>) {
        self.enable(desired, true);
        self.host.webhooks.iter().for_each(|webhooks| webhooks.routes.settle(&self.name));
        self.status.send_modify(|status| {
            match problem.as_ref().filter(|_| status.problem != problem) {
                Some(Problem::NotLoaded { why: error, .. }) => tracing::error!(error, running = status.digest(), "plugin not loaded"),
                Some(Problem::Waiting(wait)) => tracing::warn!(error = %wait, "plugin waiting"),
                Some(Problem::Unregistered(problem)) => tracing::error!(error = problem.why, "webhooks not registered"),
                Some(Problem::Held(verdict)) => {
                    let Verdict { judged, not_judged, deletes, changes, failures, approve, .. } = verdict;
                    let running = status.digest();
                    tracing::warn!(error = %verdict, judged, not_judged, deletes, changes, failures, approve, running, "plugin held");
                }
                Some(undone @ Problem::Undone(_)) => tracing::warn!(error = %undone, running = status.digest(), "version undone"),
                Some(Problem::Canary { .. }) | None => {}
            }
            // A plugin from the folder has no status that says what the leader runs, so the leader may be
            // running it.
            let may_run_elsewhere = if desired.mirrors { desired.leader_runs } else { matches!(problem, Some(Problem::NotLoaded { needs_person: false, .. })) };
            status.lags_leader = may_run_elsewhere && self.running.is_none() && !self.host.is_leading();
            (status.settled, status.removed, status.suspended, status.problem) = (true, false, self.suspended, problem);
            status.revision = Some(desired.revision.clone()).filter(|_| !desired.mirrors);
        });
    }
}
