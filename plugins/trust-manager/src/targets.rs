//! Plans the writes to a Bundle's targets of one kind. One plan holds only a batch of them, so a call stays
//! within its limits whatever the number of namespaces. Those writes bring the next reconcile.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tholepin_sdk::prelude::*;

use crate::bundle::{BUNDLE_LABEL, Bundle, HASH_ANNOTATION, Stored};
use crate::config::Config;
use crate::content::{self, Content};

/// A batch has about this many bytes of values, but at least `MIN_WRITES` and at most `MAX_WRITES` targets.
const BATCH_BYTES: usize = 4 << 20;
const MIN_WRITES: usize = 4;
const MAX_WRITES: usize = 500;
/// Each removal reads a target of up to 1 MiB from the API server.
const MAX_REMOVALS: usize = 32;

#[derive(Default)]
pub struct Progress {
    /// Writes are left for a later reconcile.
    pub is_partial: bool,
    /// The reason and the message about a target whose name another controller has.
    pub obstacle: Option<(String, String)>,
}

pub struct Targets<'a> {
    pub kind: &'a Kind,
    pub bundle: &'a Bundle,
    /// None if the Bundle has no targets of this kind.
    pub content: Option<Content<'a>>,
    pub snapshot: &'a Snapshot<Config>,
}

impl Targets<'_> {
    pub fn sync(
        &self,
        namespaces: &BTreeSet<String>,
        plan: &mut Plan,
        progress: &mut Progress,
    ) -> Result<()> {
        let name = self.bundle.metadata.name.as_str();
        let query = Query::new(self.kind.clone().read_as::<Stored>()).field("metadata.name", name);
        let mut existing: BTreeMap<String, Metadata> = (self.snapshot.list(query)?.into_iter())
            .filter_map(|it| Some((it.metadata.namespace.clone()?, it.metadata)))
            .collect();
        if let Some(content) = &self.content {
            let mut outdated = Vec::new();
            for namespace in namespaces {
                if self.needs_write(content, namespace, existing.remove(namespace), progress) {
                    outdated.push(namespace.as_str());
                }
            }
            self.write(content, outdated, plan, progress);
        }
        existing.retain(|namespace, it| {
            self.snapshot.config().may_write_in(namespace)
                && it.deletion_timestamp.is_none()
                && it.labels.get(BUNDLE_LABEL).is_some_and(|label| label == name)
                && controller(it).is_some_and(|owner| owner.uid == self.bundle.metadata.uid)
        });
        self.remove(existing, plan, progress)
    }

    fn needs_write(
        &self,
        content: &Content,
        namespace: &str,
        existing: Option<Metadata>,
        progress: &mut Progress,
    ) -> bool {
        let Some(existing) = existing else { return true };
        match controller(&existing) {
            _ if existing.deletion_timestamp.is_some() => false,
            None => true,
            Some(owner) if owner.uid == self.bundle.metadata.uid => {
                self.snapshot.outdated_with(content.outline(namespace), Strategy::ByMetadata)
            }
            Some(owner) => {
                let (place, owner) = (self.place(namespace), format!("{} {}", owner.kind, owner.name));
                let message = format!("{place} belongs to {owner}: delete it, or leave out its namespace");
                progress.obstacle.get_or_insert((format!("Sync{}TargetFailed", self.kind.name()), message));
                false
            }
        }
    }

    fn write(&self, content: &Content, mut namespaces: Vec<&str>, plan: &mut Plan, progress: &mut Progress) {
        if namespaces.is_empty() {
            return;
        }
        let batch = (BATCH_BYTES / content.size()).clamp(MIN_WRITES, MAX_WRITES);
        if namespaces.len() > batch {
            progress.is_partial = true;
            // Each retry starts further on, so that namespaces which refuse their target hold up no others.
            let failures = self.snapshot.last_failure().map_or(0, |failure| failure.attempts as usize);
            let start = failures.wrapping_mul(batch) % namespaces.len();
            namespaces.rotate_left(start);
        }
        for namespace in namespaces.into_iter().take(batch) {
            let action = plan.child(content.target(namespace));
            action.strategy(Strategy::ByMetadata).adopt().on_error(OnError::Continue);
        }
    }

    /// Deletes the targets that are no longer wanted. One that may hold others' keys first loses the
    /// Bundle's, and a later reconcile deletes it if it is then empty.
    fn remove(
        &self,
        stale: BTreeMap<String, Metadata>,
        plan: &mut Plan,
        progress: &mut Progress,
    ) -> Result<()> {
        let (filled, mut withdrawn): (Vec<_>, Vec<_>) =
            stale.into_iter().partition(|(_, it)| it.annotations.contains_key(HASH_ANNOTATION));
        progress.is_partial |= filled.len() > MAX_REMOVALS;
        // Those that others still use stay, and must not hide the ones that have just become empty.
        withdrawn.sort_by_key(|(_, it)| {
            Reverse(it.resource_version.as_ref().and_then(|it| it.parse::<u64>().ok()))
        });

        for (namespace, _) in filled.iter().take(MAX_REMOVALS).chain(withdrawn.iter().take(MAX_REMOVALS)) {
            let Some(stored) = self.snapshot.get_live(self.place(namespace))? else { continue };
            let is_empty = stored.data.is_empty() && stored.binary_data.is_empty();
            if is_empty || self.content.as_ref().is_some_and(|content| content.is_all_of(&stored)) {
                plan.delete(self.place(namespace)).if_unchanged().on_error(OnError::Continue);
            } else {
                plan.child(content::withdrawn(self.kind, self.bundle, namespace)).on_error(OnError::Continue);
            }
        }
        Ok(())
    }

    fn place(&self, namespace: &str) -> Reference<Stored> {
        self.kind.clone().read_as().named(&self.bundle.metadata.name).in_namespace(namespace)
    }
}

fn controller(metadata: &Metadata) -> Option<&tholepin_sdk::OwnerReference> {
    metadata.owner_references.iter().find(|owner| owner.controller == Some(true))
}
