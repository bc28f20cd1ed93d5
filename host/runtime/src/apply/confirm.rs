//! Checks the snapshot against the API server before a write that would do harm if the cache were stale.

use tholepin_model::failure::Failure;
use tholepin_model::inputs::State;
use tholepin_model::object::Object;
use tholepin_model::plan::{Write, Writes};
use tholepin_model::reads::Reads;
use tholepin_model::{ownership, singleton};

use super::applier::{Applier, Stop};

impl Applier<'_> {
    /// Makes sure that the API server has the reconciled object as the call saw it.
    pub(super) async fn confirm_parent(&mut self, reads: &Reads) -> Result<(), Stop> {
        let seen = &reads.subject.object;
        if singleton::is(seen) {
            return Ok(());
        }
        let now = self.look(&*reads.parent_resource()?, seen.key()).await?;
        match now.as_ref().is_some_and(|now| asks_the_same(seen, now)) {
            true => Ok(()),
            false => Err(self.conflict(Some(seen), now.as_ref())),
        }
    }

    /// Checks that each optional kind which the snapshot reported as not installed is still not installed.
    pub(super) async fn confirm_kinds(&self, reads: &Reads) -> Result<(), Stop> {
        let on_demand = self.view.sources_on_demand(Some(reads.subject.object.key()));
        for source in
            self.view.sources.iter().chain(&on_demand).filter(|source| matches!(source.resource(), Ok(None)))
        {
            let kind = &source.access.kind;
            let unknown =
                |error| Failure::read_failed(format!("cannot confirm that {kind} is not installed: {error}"));
            if self.plugin.cluster.discover(kind).await.map_err(unknown)?.is_some() {
                return Err(Stop::Conflict);
            }
        }
        Ok(())
    }

    /// Makes sure, where a stale cache could do harm, that the API server agrees with the snapshot:
    /// before a delete, an adoption or, if the parent `may_be_ending`, a create.
    pub async fn confirm(&mut self, reads: &Reads, writes: &Writes, may_be_ending: bool) -> Result<(), Stop> {
        let seen = &reads.subject.object;
        // Removing the finalizer counts as a delete, because the plugin cannot clean up afterwards.
        let deletes = writes.release || !writes.prunes.is_empty() || writes.writes.iter().any(Write::deletes);
        let claims = |write: &Write| match &write.current {
            None => may_be_ending,
            Some(other) => {
                write.action.is_some_and(|(_, name)| name == "child")
                    && !ownership::is_child(&reads.config, seen, other)
            }
        };
        if reads.subject.state != State::Gone
            && (!writes.prunes.is_empty()
                || writes.writes.iter().any(|write| write.deletes() || claims(write)))
        {
            self.confirm_parent(reads).await?;
        }
        if deletes {
            self.confirm_kinds(reads).await?;
        }
        for absence in if deletes { reads.absences() } else { Vec::new() } {
            let found = self.look(&absence.resource, &absence.key).await?;
            if let Some(found) = found.filter(|found| self.view.would_show(&absence.resource.kind, found)) {
                return Err(self.conflict(None, Some(&found)));
            }
        }
        Ok(())
    }
}

/// Whether `now` differs from `seen` in nothing that its user controls.
fn asks_the_same(seen: &Object, now: &Object) -> bool {
    seen.uid() == now.uid()
        && (seen.resource_version() == now.resource_version()
            || (seen.generation() > 0
                && seen.generation() == now.generation()
                && seen.is_deleting() == now.is_deleting()
                && seen.labels().eq(now.labels())
                && seen.same_annotations(now)))
}
