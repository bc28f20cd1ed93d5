//! Sends one write together with the steps around it: taking over inherited fields first, repairing a
//! refused apply, and recording values that admission changed.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde_json::json;
use tholepin_cluster::{Answer, Error, Mode};

use tholepin_model::object::Object;
use tholepin_model::ownership::FieldTakeOver;
use tholepin_model::plan::{Operation, PatchType, Write};
use tholepin_model::spec::LogLevel;
use tholepin_model::{fields, names};

use super::applier::{Applier, Stop};
use super::repair::{self, Found};

/// How many fruitless searches for a repair are remembered for one reconciled object.
const REMEMBERED: usize = 16;

impl Applier<'_> {
    /// Sends one write, guarded by the object as this reconcile last saw or left it.
    pub async fn send(&mut self, write: &Write) -> Result<(), Stop> {
        self.inherit_fields(write).await?;
        let mut answer = Box::pin(self.request(write)).await?;
        if let Err(refusal) = &answer
            && Box::pin(self.repair(write, refusal)).await?
        {
            answer = Ok(());
        }
        match answer {
            Ok(()) => Box::pin(self.keep_admitted_values(write)).await,
            Err(error) => Err(self.refused(write, &error).await),
        }
    }

    /// Transfers to the apply's field manager the fields that a repair, or the plugin under a former name,
    /// has set.
    async fn inherit_fields(&mut self, write: &Write) -> Result<(), Stop> {
        let current =
            write.current.as_ref().filter(|_| self.mode == Mode::Real).map(|seen| self.log.latest(seen));
        let Some(take_over) = current.and_then(|current| write.take_over(&self.view.config, &current)) else {
            return Ok(());
        };
        match Box::pin(self.request(&take_over)).await? {
            // A plugin may have RBAC permission for the subresource alone. Its apply works all the same.
            Err(error) if error.code() != Some(403) => Err(self.refused(&take_over, &error).await),
            _ => Ok(()),
        }
    }

    /// Carries out an apply that was refused as invalid, if it clashes with something that is not in
    /// the plan. False if there is no such way, and nothing was changed.
    async fn repair(&mut self, write: &Write, refusal: &Error) -> Result<bool, Stop> {
        let (Operation::Apply(wanted), Some(seen)) = (&write.operation, &write.current) else {
            return Ok(false);
        };
        let (seen, mut hasher) = (self.log.latest(seen), DefaultHasher::new());
        (seen.uid(), seen.resource_version(), fields::digest(wanted)).hash(&mut hasher);
        if refusal.invalid_fields().is_empty()
            || !write.goes_to_the_object()
            || self.log.unrepairable.contains(&hasher.finish())
        {
            return Ok(false);
        }
        let Found { patch, removed } = match repair::search(self.plugin, write, wanted, &seen).await {
            Ok(Some(found)) => found,
            Ok(None) => {
                self.log.unrepairable.truncate(REMEMBERED - 1);
                self.log.unrepairable.insert(0, hasher.finish());
                return Ok(false);
            }
            Err(error) if error.code() == Some(409) => return Err(self.refused(write, &error).await),
            Err(_) => return Ok(false),
        };

        // The search has read the object afresh, so later guards must start from that state.
        patch.current.iter().for_each(|current| self.log.note_latest(current));
        let first = self.log.sent.len();
        if let Err(error) = self.request(&patch).await? {
            return Err(self.refused(&patch, &error).await);
        }
        if self.mode == Mode::Real {
            if !removed.is_empty() {
                let mut line =
                    format!("removed {} to {write}, since the plan clashes with it", removed.join(", "));
                self.secrets.hide_in([&mut line]);
                self.plugin.telemetry.log(LogLevel::Info, format_args!("{line}"));
            }
            if let Err(error) = self.apply_after_repair(write, &seen).await? {
                return Err(self.refused(write, &error).await);
            }
        }
        // The log, the recorder and the loop breaker see the whole repair as the one write that was
        // planned.
        let after = self.log.sent.last().and_then(|sent| sent.after.clone());
        self.log.sent.truncate(first + 1);
        (self.log.sent[first].write, self.log.sent[first].after) = (write.clone(), after);
        Ok(true)
    }

    /// Sends the apply again to `repaired`, which is now as the apply should leave it, so that it owns its fields.
    async fn apply_after_repair(
        &mut self,
        write: &Write,
        repaired: &Arc<Object>,
    ) -> Result<Result<(), Error>, Stop> {
        self.inherit_fields(write).await?;
        let refusal = match self.request(write).await? {
            Err(refusal) if !refusal.invalid_fields().is_empty() => refusal,
            answer => return Ok(answer),
        };
        // The repair also owned the defaults that the server filled in. An apply removes those, and turns a map
        // that had nothing else into a null.
        let reset = Operation::TakeOver(FieldTakeOver::reset(write.subresource));
        match self.request(&Write::to(&write.resource, repaired, &write.manager, reset)).await? {
            Ok(()) => self.request(write).await,
            Err(error) => Ok(Err(if error.code() == Some(403) { refusal } else { error })),
        }
    }

    /// If admission has changed a new object in a way that the same apply would undo, notes that on
    /// the object. A host that has restarted then knows that the apply is not needed.
    async fn keep_admitted_values(&mut self, write: &Write) -> Result<(), Stop> {
        let Operation::Create { body, generated: false } = &write.operation else { return Ok(()) };
        let created =
            self.log.sent.last().filter(|sent| sent.is_rewritten).and_then(|sent| sent.after.clone());
        let Some((fingerprint, created)) = created.and_then(|it| Some((write.noop_fingerprint(&it)?, it)))
        else {
            return Ok(());
        };
        let unpinned = |operation| Write {
            pinned: false,
            ..Write::to(&write.resource, &created, &write.manager, operation)
        };
        let again = self
            .plugin
            .cluster
            .write(&unpinned(Operation::Apply(body.clone())), Some(&created), Mode::DryRun)
            .await;
        let changes_nothing = |answer: &Arc<Object>| write.noop_fingerprint(answer) == Some(fingerprint);
        if matches!(&again, Ok(Answer::Stored(answer)) if changes_nothing(answer))
            || created.annotation(names::HASH_ANNOTATION).is_some()
        {
            return Ok(());
        }
        let mark =
            json!({"metadata": {"annotations": {names::ADMITTED_ANNOTATION: format!("{fingerprint:x}")}}});
        if self.request(&unpinned(Operation::Patch(PatchType::Merge, mark))).await?.is_ok() {
            self.log.sent.pop();
        }
        Ok(())
    }
}
