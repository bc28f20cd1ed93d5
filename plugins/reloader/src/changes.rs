//! Compares a workload's sources with its record. A source that the record does not know is no change, so
//! neither a new installation nor an edit of the workload brings a restart.

use tholepin_sdk::prelude::*;

use crate::config::Config;
use crate::policy::{Policy, Reason};
use crate::source::{SourceName, Sources};
use crate::state::{Record, Version, fingerprint};
use crate::workload::{Container, Workload};

/// A change that restarts the workload.
pub struct Change<'a> {
    pub source: SourceName,
    pub container: &'a Container,
    /// None if the source was deleted.
    pub hash: Option<String>,
}

pub struct Comparison<'a> {
    pub changes: Vec<Change<'a>>,
    /// The record once the workload has been restarted for `changes`.
    pub after: Record,
    /// The record until then, from which the next comparison finds the same changes.
    pub before: Record,
}

pub fn compare<'a>(
    workload: &Workload,
    policy: &Policy<'a>,
    record: Option<&Record>,
    sources: &mut Sources<Config>,
    config: &Config,
) -> Result<Comparison<'a>> {
    let (uid, scope) = (fingerprint(&workload.metadata.uid), fingerprint(&policy.scope()));
    let record = record.filter(|record| record.uid == uid);
    let has_same_scope = record.is_some_and(|record| record.scope == scope);
    let annotation = record.and_then(|record| record.annotation.clone());
    let mut after = Record { uid, scope, annotation, sources: Default::default() };
    let (mut before, mut changes) = (after.clone(), Vec::new());

    for (id, watch) in policy.watches(sources, &record.map(Record::source_names).unwrap_or_default())? {
        let key = id.to_string();
        let entry = record.and_then(|record| record.sources.get(&key));
        let old = entry.and_then(Option::as_ref);
        let source = sources.get(&id)?;
        let new = source.map(|source| Version::of(source, watch.is_allowed_by(source, config)));

        let is_allowed = new.as_ref().is_some_and(|new| new.allowed);
        let (is_written, is_deleted) = match (old, &new) {
            (Some(old), Some(new)) if old.uid == new.uid => (is_allowed && old.data != new.data, false),
            _ => {
                let is_known = entry.is_some() || watch.reason == Reason::Named;
                let was_allowed = old.is_some_and(|old| old.allowed);
                (
                    config.reload_on_create && has_same_scope && is_known && is_allowed,
                    config.reload_on_delete && has_same_scope && was_allowed,
                )
            }
        };

        // The names that a pattern once matched must not pile up.
        if new.is_some() || watch.reason != Reason::Named {
            after.sources.insert(key.clone(), new.clone());
            before.sources.insert(key.clone(), new);
        }
        if is_written || is_deleted {
            before.sources.insert(key, old.cloned());
            let hash = source.filter(|_| is_written).map(|source| source.hash.clone());
            changes.push(Change { source: id, container: watch.container, hash });
        }
    }
    Ok(Comparison { changes, after, before })
}
