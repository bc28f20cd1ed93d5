//! One plugin's life: load what is wished, wait for its caches, pass the gate, and take over.
//! Until it has, the last good version runs, from the state folder if need be.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use bytes::Bytes;
use tholepin_cluster::Backoff;
use tokio::sync::watch;

use super::crds::Reach;
use super::gate::{self, Verdict};
use super::last_good::Record;
use super::obtain;
use super::prepared::{Prepared, Refusal};
use super::status::{Problem, Status};
use super::wish::{Wanted, Wish};
use crate::controller::{Loop, Work};
use crate::host::Host;
use crate::live::View;

const RETRY: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(30) };
/// How long to spend on counting what a plugin that was removed while no host ran has left behind.
const LAST_LOOK: Duration = Duration::from_secs(60);

/// Why the wished version does not run, and whether that may pass by itself.
struct Setback {
    problem: Problem,
    passing: bool,
}

impl From<Refusal> for Setback {
    fn from(Refusal { error, passing }: Refusal) -> Self {
        Setback { problem: Problem::NotLoaded(format!("{error:#}")), passing }
    }
}

struct Lifecycle {
    name: String,
    host: Arc<Host>,
    status: watch::Sender<Status>,
    /// Whether its controllers may take keys.
    go: watch::Sender<bool>,
    suspended: bool,
    /// The version that runs, or that would if nothing newer could.
    last_good: Option<Record>,
    /// It has been this host's to run, so what this host remembers of it is the newest.
    has_led: bool,
    running: Option<(Prepared, Vec<Loop>)>,
    works: Vec<Arc<Work>>,
}

/// Keeps the plugin as `wishes` has it, until that is none or the host stops.
pub(super) async fn run(
    name: String,
    host: Arc<Host>,
    mut wishes: watch::Receiver<Option<Wish>>,
    status: watch::Sender<Status>,
) {
    let (stopping, mut leading) = (host.stopping.clone(), host.leading.subscribe());
    let last_good = host.last_good.record(&name);
    let mut life = Lifecycle {
        suspended: last_good.as_ref().is_some_and(|record| record.spec.suspend),
        last_good,
        name,
        host,
        status,
        go: watch::Sender::new(false),
        has_led: false,
        running: None,
        works: Vec::new(),
    };
    loop {
        let wish = wishes.borrow_and_update().clone();
        leading.mark_unchanged();
        let follow = async {
            match &wish {
                Some(wish) => life.follow(wish).await,
                None => life.remove().await,
            }
            std::future::pending().await
        };
        tokio::select! {
            () = follow => {}
            changed = wishes.changed() => if changed.is_err() { return },
            _ = leading.changed(), if wish.is_some() => {}
            () = stopping.cancelled() => return,
        }
    }
}

fn same_version(prepared: &Prepared, record: &Record) -> bool {
    prepared.version.digest == record.digest && prepared.version.spec == record.spec
}

impl Lifecycle {
    /// Works toward `wish`, and then keeps the status true.
    async fn follow(&mut self, wish: &Wish) {
        self.inherit(wish);
        // Suspending is an emergency stop, so it does not wait for a version to load.
        self.suspended = wish.wanted.as_ref().map_or(self.suspended, |wanted| wanted.spec.suspend);
        let leads = self.host.is_leading() && !wish.mirrors;
        self.has_led |= leads;
        let go = leads && !self.suspended;
        self.go.send_if_modified(|known| std::mem::replace(known, go) != go);

        for attempt in 1.. {
            let outcome = match &wish.wanted {
                _ if wish.mirrors => self.start_last_good(wish).await.map_err(Setback::from),
                Ok(wanted) => self.roll_out(wish, wanted).await,
                Err(error) => Err(Refusal::lasting(anyhow!("{error}")).into()),
            };
            let Err(Setback { problem, passing }) = outcome else { break };
            let fell_back = wish.mirrors || self.fall_back(wish, attempt == 1).await;
            self.report(wish, Some(problem));
            if !passing && fell_back {
                return;
            }
            tokio::time::sleep(RETRY.delay(attempt)).await;
        }
        loop {
            let Some((running, _)) = &self.running else { return self.report(wish, None) };
            let wait = running.wait();
            self.report(
                wish,
                wait.as_ref().filter(|wait| !wait.is_brief()).map(|wait| Problem::Waiting(wait.to_string())),
            );
            running.wait_changed(wait.as_ref()).await;
        }
    }

    /// Takes a cluster `Plugin`'s word for its last good version: another host may have run it since.
    fn inherit(&mut self, wish: &Wish) {
        if self.has_led || !wish.from_cluster {
            return;
        }
        let own = self.last_good.take().filter(|record| record.origin == wish.origin);
        self.last_good = wish.inherited.clone().or(own);
        let current = |(running, _): &(Prepared, _)| {
            self.last_good.as_ref().is_some_and(|record| same_version(running, record))
        };
        if !self.running.as_ref().is_none_or(current) {
            self.stop();
        }
        self.publish();
    }

    async fn roll_out(&mut self, wish: &Wish, wanted: &Wanted) -> Result<(), Setback> {
        let host = self.host.clone();
        host.allowed.check(wish, &wanted.spec).map_err(Refusal::lasting)?;
        let obtained = obtain::wished(&host, wish, wanted, self.last_good.as_ref()).await;
        let (record, bytes) = obtained.map_err(|error| Refusal::passing(error).at(wanted.place()))?;
        if let Some((running, _)) =
            self.running.as_ref().filter(|(running, _)| same_version(running, &record))
        {
            running.finish_crds(&host).await?;
            self.keep(record, &bytes);
            return Ok(());
        }

        let prepared =
            Prepared::new(&host, &self.name, &wanted.spec, bytes.clone(), Some(Reach::Needed)).await;
        let prepared = prepared.map_err(|refusal| refusal.at(wanted.place()))?;
        while let Some(wait) = prepared.synced().await {
            if !self.last_good.as_ref().is_some_and(|old| same_version(&prepared, old)) {
                self.fall_back(wish, true).await;
            }
            self.report(wish, Some(Problem::Waiting(wait.to_string())));
            prepared.wait_changed(Some(&wait)).await;
        }
        if host.gates && self.last_good.as_ref().is_some_and(|old| gate::applies(old, &record)) {
            self.pass_gate(wish, &prepared, &record, &bytes).await?;
        }
        prepared.finish_crds(&host).await?;
        self.keep(record, &bytes);
        self.take_over(prepared);
        Ok(())
    }

    async fn pass_gate(
        &mut self,
        wish: &Wish,
        new: &Prepared,
        record: &Record,
        bytes: &Bytes,
    ) -> Result<(), Setback> {
        let old = match &self.running {
            Some((running, _)) => running.clone(),
            None => match self.prepare_last_good(wish, Some((&record.digest, bytes))).await {
                Ok((old, _)) => old,
                Err(Refusal { error, passing }) => {
                    return Err(Setback { problem: Problem::Held(Verdict::blind(record, &error)), passing });
                }
            },
        };
        old.synced().await;
        let began = std::time::Instant::now();
        let verdict = loop {
            let verdict = gate::judge(&old, new).await;
            // Caches that went away meanwhile would have hidden objects from the judgement.
            let Some(wait) = new.wait() else { break verdict };
            new.wait_changed(Some(&wait)).await;
        };
        if verdict.reasons.is_empty() {
            let (Verdict { judged, not_judged, deletes, changes, .. }, took) =
                (verdict, format!("{:.2?}", began.elapsed()));
            tracing::info!(judged, not_judged, deletes, changes, took, "new version passed the gate");
            return Ok(());
        }
        if self.running.is_none() {
            self.take_over(old);
        }
        Err(Setback { problem: Problem::Held(verdict), passing: false })
    }

    /// Loads the last good version. `at_hand` is a module that has been obtained already, by digest.
    async fn prepare_last_good(
        &self,
        wish: &Wish,
        at_hand: Option<(&str, &Bytes)>,
    ) -> Result<(Prepared, Bytes), Refusal> {
        let record = self.last_good.as_ref().context("there is none").map_err(Refusal::lasting)?;
        self.host.allowed.check(wish, &record.spec).map_err(Refusal::lasting)?;
        let bytes = match at_hand.filter(|(digest, _)| *digest == record.digest) {
            Some((_, bytes)) => bytes.clone(),
            None => obtain::recorded(&self.host, record)
                .await
                .map_err(|error| Refusal { error, passing: record.pin.is_some() })?,
        };
        let reach = Some(Reach::Absent).filter(|_| !wish.mirrors);
        let prepared = Prepared::new(&self.host, &self.name, &record.spec, bytes.clone(), reach).await?;
        prepared.synced().await;
        Ok((prepared, bytes))
    }

    /// Starts the last good version, if nothing runs and there is one.
    async fn start_last_good(&mut self, wish: &Wish) -> Result<(), Refusal> {
        if let Some(record) = self.last_good.clone().filter(|_| self.running.is_none()) {
            let (prepared, bytes) = self.prepare_last_good(wish, None).await?;
            self.keep(record, &bytes);
            self.take_over(prepared);
        }
        Ok(())
    }

    /// As [`Lifecycle::start_last_good`]. False if it failed and is worth another try.
    async fn fall_back(&mut self, wish: &Wish, warn: bool) -> bool {
        let Err(refusal) = self.start_last_good(wish).await else { return true };
        if warn {
            tracing::warn!(error = format!("{:#}", refusal.error), "cannot start the last good version");
        }
        !refusal.passing
    }

    /// Makes `record` the last good version.
    fn keep(&mut self, record: Record, module: &[u8]) {
        tokio::task::block_in_place(|| self.host.last_good.save(&self.name, record.clone(), module));
        self.last_good = Some(record);
        self.publish();
    }

    fn take_over(&mut self, prepared: Prepared) {
        // The old loops take no more keys, and listen on until the new ones do.
        let old = self.stop();
        let Prepared { version, views, .. } = &prepared;
        let work_for = |view: &Arc<View>| {
            let known = self.works.iter().find(|work| work.kind.same_objects(view.setup.kind()));
            known.cloned().unwrap_or_else(|| Work::new(&self.name, view.setup.kind(), &self.host.metrics))
        };
        self.works = views.iter().map(work_for).collect();
        let start = |(view, work)| Loop::start(version, view, work, self.go.subscribe(), &self.host.tasks);
        let loops = views.iter().zip(&self.works).map(start).collect();
        version.metrics.reloads.inc_by(old.is_some().into());
        let digest = version.digest.clone();
        self.running = Some((prepared, loops));
        self.publish();
        tracing::info!(digest, "plugin running");
    }

    /// Has the running version take no more keys, and gives it.
    fn stop(&mut self) -> Option<(Prepared, Vec<Loop>)> {
        let (old, loops) = self.running.take()?;
        loops.iter().for_each(Loop::halt);
        old.version.retired.cancel();
        Some((old, loops))
    }

    fn publish(&self) {
        self.status.send_modify(|status| {
            status.running = self.running.as_ref().map(|(running, _)| running.clone());
            (status.last_good, status.works, status.removed) =
                (self.last_good.clone(), self.works.clone(), false);
        });
    }

    /// Says how `wish` has fared, and logs what keeps it from running if that is news.
    fn report(&self, wish: &Wish, problem: Option<Problem>) {
        self.status.send_modify(|status| {
            match problem.as_ref().filter(|_| status.problem != problem) {
                Some(Problem::NotLoaded(error)) => tracing::error!(error, running = status.digest(), "plugin not loaded"),
                Some(Problem::Waiting(error)) => tracing::warn!(error, "plugin waiting"),
                Some(Problem::Held(verdict)) => {
                    let Verdict { judged, not_judged, deletes, changes, failures, approve, .. } = verdict;
                    let running = status.digest();
                    tracing::warn!(error = %verdict, judged, not_judged, deletes, changes, failures, approve, running, "plugin held");
                }
                None => {}
            }
            (status.settled, status.removed, status.suspended, status.problem) = (true, false, self.suspended, problem);
            status.revision = Some(wish.revision.clone()).filter(|_| !wish.mirrors);
        });
    }

    /// Stops the plugin, and waits for its reconciles in flight. It deletes nothing and cleans up nothing.
    async fn remove(&mut self) {
        let stopped = self.stop().map(|(running, _)| running);
        self.publish();
        // Until then its work is kept, so that if it comes back no key runs twice at once.
        for work in &self.works {
            work.queue.idle().await;
        }
        let last = match stopped {
            Some(running) => Some(running),
            None => tokio::time::timeout(LAST_LOOK, self.look_as_last_good()).await.ok().flatten(),
        };
        let held = last.map_or(0, |last| last.objects_held());
        if held > 0 {
            let name = &self.name;
            tracing::warn!(
                objects = held,
                "{held} objects still carry its finalizer, and cannot be deleted unless it runs elsewhere: \
                 put the plugin back, or run `tholepin uninstall {name}`"
            );
        }
        (self.last_good, self.has_led) = (None, false);
        tokio::task::block_in_place(|| self.host.last_good.forget(&self.name));
        self.works.clear();
        self.status.send_replace(Status { settled: true, removed: true, ..Status::default() });
        tracing::info!("plugin removed");
    }

    /// What the last good version of a plugin from the folder would see. It does not run.
    async fn look_as_last_good(&self) -> Option<Prepared> {
        let record =
            self.last_good.as_ref().filter(|record| super::folder::classify(&record.origin).is_some())?;
        let module = tokio::task::block_in_place(|| self.host.last_good.module(&record.digest))?;
        let prepared = Prepared::new(&self.host, &self.name, &record.spec, module, None).await.ok()?;
        prepared.synced().await;
        Some(prepared)
    }
}
