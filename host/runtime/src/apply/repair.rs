//! Repairs an apply that was refused as invalid. Dry runs find the fewest fields that must be removed from
//! the object for the API server to accept it.
//!
//! It first removes the unplanned parts near the fields that the server names, and widens that until
//! the server accepts. Then it puts back all that it can. See [`tholepin_model::plan::repair`].

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use tholepin_cluster::{Error, Mode};
use tholepin_model::manifest::Subresource;
use tholepin_model::names;
use tholepin_model::object::Object;
use tholepin_model::plan::repair::{Paths, Repair, describe};
use tholepin_model::plan::{Operation, PatchType, Write};

use crate::plugin::LoadedPlugin;

/// The most dry runs of one search.
const DRY_RUNS: u32 = 200;

/// A repair that the API server accepts.
pub(super) struct Found {
    /// The patch that gives the object the state that the apply should have produced.
    pub patch: Write,
    /// The removed fields that are not in the plan and that the plugin did not own.
    pub removed: Vec<String>,
}

struct Search<'a> {
    plugin: &'a LoadedPlugin,
    repair: Repair,
    /// The patch to send, with its operations still to be filled in.
    write: Write,
    dry_runs: u32,
}

/// Why a search ended early.
enum End {
    GaveUp,
    Failed(Error),
}

impl Search<'_> {
    fn patch(&self, removed: &Paths) -> Write {
        Write {
            operation: Operation::Patch(PatchType::Json, self.repair.patch(removed)),
            ..self.write.clone()
        }
    }

    /// The fields that the server finds invalid once `removed` is gone. Empty if it accepts the object.
    async fn refused_without(&mut self, removed: &Paths) -> Result<BTreeSet<String>, End> {
        self.dry_runs = self.dry_runs.checked_sub(1).ok_or(End::GaveUp)?;
        self.plugin.throttle.pace().await;
        match self
            .plugin
            .cluster
            .write(&self.patch(removed), self.write.current.as_deref(), Mode::DryRun)
            .await
        {
            Ok(_) => Ok(BTreeSet::new()),
            Err(error) if error.is_transient() => Err(End::Failed(error)),
            // An admission refusal names no fields, so it gives the search nowhere to look.
            Err(error) if error.invalid_fields().is_empty() => Err(End::GaveUp),
            Err(error) => Ok(error.invalid_fields().iter().map(|field| without_positions(field)).collect()),
        }
    }

    /// Some parts whose removal makes the object valid.
    async fn enough(&mut self) -> Result<Paths, End> {
        let mut refused = self.refused_without(&Paths::new()).await?;
        let (mut needed, mut removed, mut widened) = (Paths::new(), Paths::new(), 0);
        while !refused.is_empty() {
            let near = &self.repair.near(&refused, widened) - &needed;
            if near == removed {
                widened += 1;
                if refused.iter().all(|field| field.split(['.', '[']).count() < widened) {
                    return Err(End::GaveUp);
                }
                continue;
            }
            removed = near;
            let now = self.refused_without(&removed).await?;
            if now.is_empty() {
                break;
            }
            // A new complaint is about a part that is required or immutable, or was hidden by the first.
            let new = &now - &refused;
            let missed = &self.repair.near(&new, 0) & &removed;
            if missed.is_empty() {
                refused.extend(new);
            }
            needed.extend(missed);
        }
        Ok(removed)
    }

    /// Shrinks `removed` to the parts that must go, by putting back half of them at a time.
    async fn least(&mut self, mut removed: Paths) -> Result<Paths, End> {
        loop {
            let (before, mut groups) = (removed.len(), vec![Vec::from_iter(removed.clone())]);
            while let Some(mut group) = groups.pop() {
                let fewer = &removed - &group.iter().cloned().collect();
                if !fewer.is_empty() && self.refused_without(&fewer).await?.is_empty() {
                    removed = fewer;
                } else if group.len() > 1 {
                    let half = group.split_off(group.len() / 2);
                    groups.extend([group, half]);
                }
            }
            // One part may be able to stay only together with another.
            if removed.len() == before || removed.len() == 1 {
                return Ok(removed);
            }
        }
    }

    async fn run(&mut self) -> Result<Paths, End> {
        let enough = self.enough().await?;
        let (mut removed, mut whole) = (self.least(enough).await?, Paths::new());
        // Of a map, it may be enough that some members go.
        while let Some(path) = removed.difference(&whole).next().cloned() {
            let mut finer = self.repair.members(&path);
            let has_several = finer.len() > 1;
            finer.extend(removed.iter().filter(|other| **other != path).cloned());
            if has_several && self.refused_without(&finer).await?.is_empty() {
                removed = self.least(finer).await?;
            }
            whole.insert(path);
        }
        Ok(removed)
    }
}

/// Removing an entry moves those after it, so a refusal is recognised without its positions.
fn without_positions(field: &str) -> String {
    field
        .split(['[', ']'])
        .filter(|part| part.parse::<usize>().is_err())
        .collect::<Vec<_>>()
        .join(".")
        .replace("..", ".")
}

/// The repair for `write`, an apply of `wanted` to `seen`. None if removing others' parts does not help.
pub(super) async fn search(
    plugin: &LoadedPlugin,
    write: &Write,
    wanted: &Value,
    seen: &Object,
) -> Result<Option<Found>, Error> {
    let Some(live) = plugin.cluster.get_whole(&write.resource, &write.key).await? else { return Ok(None) };
    let Ok(current) = Object::from_value(&live) else { return Ok(None) };
    if current.uid() != seen.uid() || (write.pinned && current.resource_version() != seen.resource_version())
    {
        return Ok(None);
    }
    let mut search = Search {
        plugin,
        repair: Repair::new(live, wanted, &write.manager, Subresource::name(write.subresource)),
        write: Write {
            action: write.action,
            subresource: write.subresource,
            ..Write::to(
                &write.resource,
                &Arc::new(current),
                &format!("{}{}", write.manager, names::REPAIR_SUFFIX),
                Operation::Patch(PatchType::Json, Value::Null),
            )
        },
        dry_runs: DRY_RUNS,
    };
    match search.run().await {
        Ok(removed) => Ok(Some(Found {
            patch: search.patch(&removed),
            removed: removed.iter().map(|path| describe(path)).collect(),
        })),
        Err(End::GaveUp) => Ok(None),
        Err(End::Failed(error)) => Err(error),
    }
}
