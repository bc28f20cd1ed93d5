//! One plugin's life: load what is wished, wait for its caches, and let it take over. Until it
//! has, the last good version runs, from the state folder if need be.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use tholepin_cluster::Backoff;
use tholepin_model::crd::Crd;
use tholepin_model::names;
use tholepin_model::spec::{Rollout, Spec};
use tokio::sync::watch;

use super::Version;
use super::crds::{self, Reach};
use super::last_good::{Record, digest_of};
use super::status::{Problem, Status};
use super::wish::{Wanted, Wish};
use crate::controller::{Loop, Work};
use crate::host::Host;
use crate::live::{View, Wait};

const RETRY: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(30) };
const DRAIN_POLL: Duration = Duration::from_millis(20);
/// How long to spend on counting what a plugin that was removed while no host ran has left behind.
const LAST_LOOK: Duration = Duration::from_secs(60);

/// A version whose caches are joined.
#[derive(Clone)]
struct Prepared {
    version: Arc<Version>,
    views: Vec<Arc<View>>,
}

impl Prepared {
    fn wait(&self) -> Option<Wait> {
        self.views.iter().filter_map(|view| view.wait()).min_by_key(Wait::is_brief)
    }

    /// Returns once the answer of [`Prepared::wait`] differs from `known`.
    async fn wait_changed(&self, known: Option<&Wait>) {
        loop {
            let each: Vec<_> = self.views.iter().map(|view| (view, view.wait())).collect();
            if self.wait().as_ref() != known {
                return;
            }
            futures::future::select_all(
                each.iter().map(|(view, wait)| Box::pin(view.wait_changed(wait.as_ref()))),
            )
            .await;
        }
    }
}

/// Why a version did not load.
struct Refusal {
    error: anyhow::Error,
    /// The cause lies outside the module and its spec, so it may pass by itself.
    passing: bool,
}

fn lasting(error: impl Into<anyhow::Error>) -> Refusal {
    Refusal { error: error.into(), passing: false }
}

fn passing(error: anyhow::Error) -> Refusal {
    Refusal { error, passing: true }
}

struct Lifecycle {
    name: String,
    host: Arc<Host>,
    status: watch::Sender<Status>,
    /// Whether its controllers may take keys.
    go: watch::Sender<bool>,
    running: Option<(Prepared, Vec<Loop>)>,
    works: Vec<Arc<Work>>,
    /// The last good version has had its chance.
    fell_back: bool,
}

/// Keeps the plugin as `wishes` has it, until that is none or the host stops.
pub(super) async fn run(
    name: String,
    host: Arc<Host>,
    mut wishes: watch::Receiver<Option<Wish>>,
    status: watch::Sender<Status>,
) {
    let stopping = host.stopping.clone();
    let go = watch::Sender::new(true);
    let mut life = Lifecycle { name, host, status, go, running: None, works: Vec::new(), fell_back: false };
    loop {
        let wish = wishes.borrow_and_update().clone();
        let follow = async {
            match &wish {
                Some(wish) => life.follow(wish).await,
                None => life.remove().await,
            }
        };
        tokio::select! {
            () = follow => {}
            Ok(()) = wishes.changed() => continue,
            () = stopping.cancelled() => return,
        }
        // Removed. The same name may be wished for again before this task is let go.
        if !matches!(stopping.run_until_cancelled(wishes.changed()).await, Some(Ok(()))) {
            return;
        }
    }
}

impl Lifecycle {
    /// Works toward `wish`, and then keeps the status true. It never returns.
    async fn follow(&mut self, wish: &Wish) {
        // Suspending is an emergency stop, so it does not wait for a version to load.
        if let Ok(wanted) = &wish.wanted {
            self.go.send_replace(!wanted.spec.suspend);
        }
        for attempt in 1.. {
            let outcome = match &wish.wanted {
                Ok(wanted) => self.roll_out(wish, wanted).await,
                Err(error) => Err(lasting(anyhow!("{error}"))),
            };
            let Err(refusal) = outcome else { break };
            self.fall_back().await;
            self.report(Some(Problem::NotLoaded(format!("{:#}", refusal.error))));
            if !refusal.passing {
                return std::future::pending().await;
            }
            tokio::time::sleep(RETRY.delay(attempt)).await;
        }
        while let Some((running, _)) = &self.running {
            let wait = running.wait();
            self.report(
                wait.as_ref().filter(|wait| !wait.is_brief()).map(|wait| Problem::Waiting(wait.to_string())),
            );
            running.wait_changed(wait.as_ref()).await;
        }
    }

    async fn prepare(
        &self,
        spec: &Spec,
        bytes: Bytes,
        reach: Reach,
    ) -> Result<(Prepared, Vec<Crd>), Refusal> {
        let module = self.host.sandbox.load(bytes).await.map_err(lasting)?;
        let (version, crds) = Version::new(&self.host, &self.name, spec, module).await.map_err(lasting)?;
        version.endpoints.check().await.map_err(passing)?;
        crds::install(&version, &crds, reach).await.map_err(passing)?;
        let views = version.open_views(&self.host).await;
        Ok((Prepared { version, views }, crds))
    }

    async fn roll_out(&mut self, wish: &Wish, wanted: &Wanted) -> Result<(), Refusal> {
        let at_module =
            |refusal: Refusal| Refusal { error: refusal.error.context(wanted.place()), ..refusal };
        let built = || {
            ensure!(
                wanted.spec.service_account.is_none(),
                "spec.serviceAccount is not supported yet: remove it"
            );
            ensure!(
                wanted.spec.rollout == Rollout::default(),
                "spec.rollout is not supported yet: remove it"
            );
            Ok(())
        };
        built().with_context(|| wish.origin.clone()).map_err(lasting)?;
        let bytes = wanted.obtain().await.map_err(passing).map_err(at_module)?;
        let record = Record::new(&wish.origin, &digest_of(&bytes), &wanted.spec);
        let is_running = |(running, _): &(Prepared, _)| {
            running.version.digest == record.digest && running.version.spec == record.spec
        };
        let mut next = None;
        if !self.running.as_ref().is_some_and(is_running) {
            let (prepared, crds) =
                self.prepare(&wanted.spec, bytes.clone(), Reach::Needed).await.map_err(at_module)?;
            while let Some(wait) = prepared.wait() {
                if !wait.is_brief() {
                    if self.host.last_good.record(&self.name).as_ref() != Some(&record) {
                        self.fall_back().await;
                    }
                    self.report(Some(Problem::Waiting(wait.to_string())));
                }
                prepared.wait_changed(Some(&wait)).await;
            }
            crds::install(&prepared.version, &crds, Reach::All).await.map_err(passing)?;
            next = Some(prepared);
        }
        tokio::task::block_in_place(|| self.host.last_good.save(&self.name, record, &bytes));
        if let Some(prepared) = next {
            self.take_over(prepared);
        }
        // A last good version that stood in may have been a suspended one.
        self.go.send_replace(!wanted.spec.suspend);
        Ok(())
    }

    /// Starts the last good version, if nothing runs and there is one.
    async fn fall_back(&mut self) {
        let Some(record) =
            self.host.last_good.record(&self.name).filter(|_| self.running.is_none() && !self.fell_back)
        else {
            return;
        };
        let prepared = match tokio::task::block_in_place(|| self.host.last_good.module(&record.digest)) {
            Some(bytes) => self.prepare(&record.spec, bytes, Reach::Absent).await,
            None => Err(lasting(anyhow!("its module is missing from the state folder, or damaged"))),
        };
        match prepared {
            Ok((prepared, _)) => {
                while let Some(wait) = prepared.wait().filter(Wait::is_brief) {
                    prepared.wait_changed(Some(&wait)).await;
                }
                if record.spec.suspend {
                    self.go.send_replace(false);
                }
                self.take_over(prepared);
            }
            Err(refusal) => {
                self.fell_back = !refusal.passing;
                tracing::warn!(error = format!("{:#}", refusal.error), "cannot start the last good version");
            }
        }
    }

    fn take_over(&mut self, prepared: Prepared) {
        // The old loops take no more keys, and listen on until the new ones do.
        if let Some((old, loops)) = &self.running {
            loops.iter().for_each(Loop::halt);
            old.version.retired.cancel();
        }
        let Prepared { version, views } = &prepared;
        let work_for = |view: &Arc<View>| {
            let known = self.works.iter().find(|work| work.kind.same_objects(view.setup.kind()));
            known.cloned().unwrap_or_else(|| Work::new(&self.name, view.setup.kind(), &self.host.metrics))
        };
        self.works = views.iter().map(work_for).collect();
        let start = |(view, work)| Loop::start(version, view, work, self.go.subscribe(), &self.host.tasks);
        let loops = views.iter().zip(&self.works).map(start).collect();
        tracing::info!(digest = version.digest, "plugin running");
        self.status.send_modify(|status| {
            (status.digest, status.works) = (Some(version.digest.clone()), self.works.clone())
        });
        if let Some((old, _)) = self.running.replace((prepared, loops)) {
            old.version.metrics.reloads.inc();
        }
    }

    /// Says what keeps the wish from running, if that is news.
    fn report(&self, problem: Option<Problem>) {
        self.status.send_if_modified(|status| {
            if status.settled && !status.removed && status.problem == problem {
                return false;
            }
            match &problem {
                Some(Problem::NotLoaded(error)) => {
                    tracing::error!(error, running = status.digest, "plugin not loaded")
                }
                Some(Problem::Waiting(error)) => tracing::warn!(error, "plugin waiting"),
                None => {}
            }
            (status.settled, status.removed, status.problem) = (true, false, problem);
            true
        });
    }

    /// Stops the plugin, once its reconciles in flight have ended. It deletes nothing and cleans up nothing.
    async fn remove(&mut self) {
        let running = self.running.take().map(|(running, loops)| {
            loops.iter().for_each(Loop::halt);
            running.version.retired.cancel();
            running
        });
        self.status.send_modify(|status| (status.digest, status.problem) = (None, None));
        // Until then its work is kept, so that if it comes back no key runs twice at once.
        while self.works.iter().any(|work| work.queue.figures().busy > 0) {
            tokio::time::sleep(DRAIN_POLL).await;
        }
        let last = match running {
            Some(running) => Some(running),
            None => tokio::time::timeout(LAST_LOOK, self.look_as_last_good()).await.ok().flatten(),
        };
        if let Some(last) = last {
            self.warn_of_finalizers(&last);
        }
        self.works.clear();
        tokio::task::block_in_place(|| self.host.last_good.forget(&self.name));
        self.status.send_replace(Status { settled: true, removed: true, ..Status::default() });
        tracing::info!("plugin removed");
    }

    /// What the last good version would see. It does not run.
    async fn look_as_last_good(&self) -> Option<Prepared> {
        let record = self.host.last_good.record(&self.name)?;
        let bytes = tokio::task::block_in_place(|| self.host.last_good.module(&record.digest))?;
        let module = self.host.sandbox.load(bytes).await.ok()?;
        let (version, _) = Version::new(&self.host, &self.name, &record.spec, module).await.ok()?;
        let prepared = Prepared { views: version.open_views(&self.host).await, version };
        while let Some(wait) = prepared.wait().filter(Wait::is_brief) {
            prepared.wait_changed(Some(&wait)).await;
        }
        Some(prepared)
    }

    fn warn_of_finalizers(&self, last: &Prepared) {
        let name = &self.name;
        let finalizers = [names::finalizer(name), names::children_finalizer(name)];
        let parents = last.views.iter().flat_map(|view| view.parents());
        let held = parents
            .filter(|parent| finalizers.iter().any(|finalizer| parent.has_finalizer(finalizer)))
            .count();
        if held > 0 {
            tracing::warn!(
                objects = held,
                "{held} objects still carry its finalizer and cannot be deleted: put the plugin back, or run `tholepin uninstall {name}`"
            );
        }
    }
}
