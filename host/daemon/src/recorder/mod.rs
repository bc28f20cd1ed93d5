//! The flight recorder: recent reconciles with all of their inputs, within a bound in bytes.
//!
//! An entry shares its objects with the caches, and nothing is copied or masked until someone asks
//! for it. Failed reconciles and those that wrote have shelves of their own, so that a flood of
//! quiet ones cannot push them out.

mod export;
pub mod format;
pub mod replay;
mod tape;
pub mod to_case;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use format::Recording;
use parking_lot::Mutex;
pub use tape::Tape;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{Setup, Subject};
use tholepin_model::secrets::Secrets;
use tholepin_model::spec::Limits;
use tholepin_sandbox::LogLine;

use crate::queue::Cause;

/// One call, and what came of it.
pub struct Entry {
    /// The controller that was called.
    pub setup: Arc<Setup>,
    /// Its module's digest.
    pub digest: String,
    /// The limits that it ran under.
    pub limits: Limits,
    /// What it was called about.
    pub subject: Subject,
    /// The text that its seed is the hash of.
    pub seed: String,
    /// Why it was called.
    pub causes: Vec<Cause>,
    /// What it read and fetched.
    pub taped: tape::Taped,
    /// The secrets that it met.
    pub secrets: Arc<Secrets>,
    /// Its plan as JSON, if it gave one.
    pub actions: Option<String>,
    /// Why it gave no plan, or none that is allowed.
    pub refusal: Option<Failure>,
    /// What it logged.
    pub log: Vec<LogLine>,
    /// The writes that the server took, in words.
    pub writes: Vec<String>,
    /// Why the reconcile failed, in the call or after it.
    pub failure: Option<Failure>,
    /// The plan met a newer object.
    pub conflict: bool,
}

impl Entry {
    fn size(&self) -> usize {
        let objects = self.subject.previous.iter().chain([&self.subject.object]).map(|object| object.size());
        let texts = self.actions.iter().chain(&self.writes).chain(self.log.iter().map(|line| &line.text));
        let failures = self.refusal.iter().chain(&self.failure).map(|failure| &failure.message);
        size_of::<Entry>()
            + 512
            + self.taped.size()
            + objects.sum::<usize>()
            + texts.chain(failures).map(String::len).sum::<usize>()
    }
}

#[derive(Default)]
struct Shelf {
    /// Oldest first, each with its id and size.
    entries: VecDeque<(u64, usize, Arc<Entry>)>,
    bytes: usize,
}

/// Which object's reconciles are asked for.
#[derive(Debug, Default)]
pub struct Wanted {
    /// Its kind or its resource's name, in any case.
    pub kind: String,
    /// Its namespace. None for any.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

/// A host's recent reconciles.
pub struct Recorder {
    shelf_bytes: usize,
    keeps_bodies: bool,
    next_id: AtomicU64,
    /// Failed, writing and quiet reconciles.
    shelves: [Mutex<Shelf>; 3],
}

impl Recorder {
    /// A recorder that holds at most `bytes`, and HTTP replies only if it `keeps_bodies`.
    pub fn new(bytes: usize, keeps_bodies: bool) -> Self {
        Recorder {
            shelf_bytes: bytes / 3,
            keeps_bodies,
            next_id: AtomicU64::new(1),
            shelves: Default::default(),
        }
    }

    /// Whether it records at all.
    pub fn is_on(&self) -> bool {
        self.shelf_bytes > 0
    }

    /// Whether the operator has asked for the headers and bodies of HTTP replies.
    pub fn keeps_bodies(&self) -> bool {
        self.keeps_bodies
    }

    /// Keeps `entry`, in place of the oldest of its sort.
    pub fn keep(&self, mut entry: Entry) {
        if entry.size() > self.shelf_bytes {
            entry.taped = tape::Taped::lost();
            entry.actions.take_if(|actions| actions.len() > self.shelf_bytes / 2);
        }
        let sort = if entry.failure.is_some() {
            0
        } else {
            1 + usize::from(entry.writes.is_empty() && !entry.taped.has_requests())
        };
        let (id, size) = (self.next_id.fetch_add(1, Ordering::Relaxed), entry.size());
        if size > self.shelf_bytes {
            return;
        }
        let mut shelf = self.shelves[sort].lock();
        shelf.entries.push_back((id, size, Arc::new(entry)));
        shelf.bytes += size;
        while shelf.bytes > self.shelf_bytes
            && let Some((_, size, _)) = shelf.entries.pop_front()
        {
            shelf.bytes -= size;
        }
    }

    /// How many bytes it holds.
    pub fn bytes(&self) -> usize {
        self.shelves.iter().map(|shelf| shelf.lock().bytes).sum()
    }

    /// The newest recordings about one object, `most` of each sort, oldest first and masked.
    pub fn recordings(&self, wanted: &Wanted, most: usize) -> Vec<Recording> {
        let is_wanted = |entry: &Entry| {
            let (key, kind) = (entry.subject.object.key(), entry.setup.kind());
            let asked = wanted.kind.split('.').next().unwrap_or_default();
            *key.name == *wanted.name
                && wanted.namespace.as_deref().zip(key.namespace()).is_none_or(|(a, b)| a == b)
                && [Some(kind.kind.as_str()), entry.taped.plural_of(kind)]
                    .into_iter()
                    .flatten()
                    .any(|name| name.eq_ignore_ascii_case(asked))
        };
        let mut found = Vec::new();
        for shelf in &self.shelves {
            let shelf = shelf.lock();
            let newest = shelf.entries.iter().rev().filter(|(_, _, entry)| is_wanted(entry)).take(most);
            found.extend(newest.map(|(id, _, entry)| (*id, entry.clone())));
        }
        found.sort_by_key(|(id, _)| *id);
        found.iter().map(|(id, entry)| export::recording(*id, entry)).collect()
    }
}
