//! Reconciles a case's object until nothing is written, with the caches up to date before each call.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::{Result, bail};
use tholepin_cluster::{Expectation, Fence};
use tholepin_model::inputs::LastFailure;
use tholepin_runtime::controller::Stepper;
use tholepin_runtime::live::View;
use tholepin_runtime::plugin::LoadedPlugin;

use super::bench::Bench;
use super::compare;
use super::compare::{Departure, How, Picture};
use super::endpoints::{Script, Server};
use super::stage::{Played, Stage};
use crate::cases::format::Case;
use crate::cases::replies::Endpoints;
use crate::cases::scene::Scene;

/// The most differences that one finding lists.
pub(super) const SHOWN: usize = 10;
/// A plugin that has written in this many reconciles is assumed never to converge.
const MOST_ROUNDS: usize = 40;
/// A plugin is also assumed never to converge if it resumes writing this often after a reconcile with no
/// write.
const MOST_RELAPSES: usize = 2;
/// Two items in random order keep their order for this many reconciles in only one run of 65,536.
const QUIET_ROUNDS: usize = 16;

/// How much evidence is needed that a plugin has converged.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Proof {
    /// One reconcile writes nothing.
    Quick,
    /// Many consecutive reconciles write nothing, and the last runs in a later second than the first.
    Thorough,
}

/// One case on the stage.
pub(super) struct Run<'a> {
    pub bench: &'a Bench,
    pub case: &'a Case,
    pub scene: &'a Scene,
    pub stage: &'a Stage<'a>,
    pub server: &'a Server,
    pub plugin: &'a Arc<LoadedPlugin>,
    pub view: &'a Arc<View>,
    /// The cluster as it was last seen.
    pub now: Picture,
    pub played: Vec<Played>,
}

impl Run<'_> {
    /// Puts the case on the stage afresh.
    pub async fn begin(&mut self) -> Result<()> {
        self.stage.clear().await?;
        self.look().await?;
        self.played = self.stage.set(self.scene)?;
        self.look().await?;
        let given = &self.scene.subject.object;
        let stored = self.now.get(&(given.kind(), given.key().clone())).unwrap_or(given);
        let endpoints = Endpoints::new(&self.case.replies).map_err(anyhow::Error::msg)?;
        *self.server.replies.lock() = Script { endpoints, uids: (given.uid().into(), stored.uid().into()) };
        Ok(())
    }

    /// Brings the picture and the caches up to date, and returns the previous picture.
    pub async fn look(&mut self) -> Result<Picture> {
        let now = self.stage.picture().await?;
        let gone = self.now.iter().filter(|(id, old)| now.get(id).is_none_or(|new| new.uid() != old.uid()));
        let gone = gone.map(|(_, old)| (old, Expectation::deleted(old)));
        let news = now.values().map(|new| (new, Expectation::stored(new))).chain(gone);
        let shown = news.filter(|(object, _)| self.view.would_show(&object.kind(), object));
        self.view.catch_up(&shown.map(|(_, written)| written).collect::<Vec<_>>()).await;
        Ok(std::mem::replace(&mut self.now, now))
    }

    /// One reconcile. Gives its failure, and what it changed if it sent a write.
    async fn step(&mut self, stepper: &Stepper) -> Result<(Option<LastFailure>, Option<Vec<Departure>>)> {
        let sent = self.plugin.telemetry.metrics.writes_sent.get();
        let failure = stepper.step(self.scene.subject.object.key()).await;
        if let Some(cause) = self.server.replies.lock().endpoints.unanswered.take() {
            bail!("in a later reconcile, {cause}");
        }
        if self.plugin.telemetry.metrics.writes_sent.get() == sent {
            return Ok((failure, None));
        }
        let before = self.look().await?;
        let changes = compare::changes(&before, &self.now);
        for played in &self.played {
            if let Some(child) = self.now.get(&played.id) {
                self.stage.play(played, child.generation(), "stage")?;
            }
        }
        if !self.played.is_empty() {
            self.look().await?;
        }
        Ok((failure, Some(changes)))
    }

    fn stepper(&self) -> Stepper {
        Stepper::new(&self.bench.runtime, self.plugin, self.view)
    }

    /// Reconciles until `writes` have reached the server, and loses the rest as a crash would.
    pub async fn interrupt_after(&mut self, writes: i64) -> Result<()> {
        let (stepper, left) = (self.stepper(), &self.bench.writes_left);
        left.store(writes, Ordering::SeqCst);
        let mut outcome = Ok(true);
        for _ in 0..MOST_ROUNDS {
            if left.load(Ordering::SeqCst) > 0 && matches!(outcome, Ok(true)) {
                outcome = self.step(&stepper).await.map(|(_, changes)| changes.is_some());
            }
        }
        left.store(i64::MAX, Ordering::SeqCst);
        self.bench.runtime.cluster.set_fence(Fence::Open);
        outcome.map(drop)
    }

    /// Reconciles until nothing is written. Gives how many writes that took.
    pub async fn settle(&mut self, proof: Proof, when: &str) -> Result<i64> {
        let (stepper, left) = (self.stepper(), self.bench.writes_left.clone());
        left.store(i64::MAX, Ordering::SeqCst);
        let needed = if proof == Proof::Quick { 1 } else { QUIET_ROUNDS };
        let (mut rounds, mut relapses, mut quiet, mut failed, mut writes) = (0, 0, 0, 0, 0);
        let mut last = Vec::new();
        while quiet < needed {
            if proof == Proof::Thorough && quiet + 1 == needed {
                let into_second = jiff::Timestamp::now().subsec_millisecond().unsigned_abs();
                tokio::time::sleep(Duration::from_millis(u64::from(1010 - into_second))).await;
            }
            let (failure, changes) = self.step(&stepper).await?;
            let fruitless = changes.as_ref().is_none_or(Vec::is_empty);
            // A failure may be transient, because an endpoint's next reply may differ.
            failed = if failure.is_some() && fruitless { failed + 1 } else { 0 };
            if let Some(LastFailure { reason, message, .. }) = failure.as_ref().filter(|_| failed > 3) {
                bail!(Unsettled(vec![format!("{when}it keeps failing: {reason}: {message}")]));
            }
            let Some(changes) = changes else {
                quiet += usize::from(failure.is_none());
                continue;
            };
            (rounds, relapses, quiet) = (rounds + 1, relapses + usize::from(quiet > 0), 0);
            writes = i64::MAX - left.load(Ordering::SeqCst);
            if !changes.is_empty() {
                last = changes;
            }
            if rounds >= MOST_ROUNDS || relapses >= MOST_RELAPSES {
                bail!(never_settles(when, &last, fruitless));
            }
        }
        Ok(writes)
    }
}

fn never_settles(when: &str, last: &[Departure], fruitless: bool) -> Unsettled {
    if fruitless {
        return Unsettled(vec![format!(
            "{when}it never settles: it keeps sending a write that changes nothing"
        )]);
    }
    let mut lines = vec![format!("{when}it never settles; this keeps changing:")];
    for departure in last.iter().take(SHOWN) {
        lines.push(format!("  {departure}"));
        let advice = match departure.how {
            How::Field(_) => departure.advice(),
            _ => Some(
                "a name or a recreated field that differs in each reconcile, or a `create` with no check",
            ),
        };
        lines.extend(advice.map(|advice| format!("    it looks like {advice}")));
    }
    Unsettled(lines)
}

/// The lines that say how a plugin failed a trial.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub(super) struct Unsettled(pub Vec<String>);
