//! Keeps recent calls in three ring buffers: those that failed, those that wrote, and the quiet ones.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::call::RecordedCall;
use super::format::Recording;
use super::{export, tape};

#[derive(Default)]
struct Ring {
    /// Oldest first, each with its size.
    entries: VecDeque<(usize, Arc<RecordedCall>)>,
    bytes: usize,
}

/// Which object's reconciles are asked for.
#[derive(Debug, Default)]
pub struct RecordingQuery {
    /// Its kind or its resource's name, in any case.
    pub kind: String,
    /// Its namespace. None for any.
    pub namespace: Option<String>,
    /// Its name.
    pub name: String,
}

/// A host's recent reconciles.
pub struct Recorder {
    ring_bytes: usize,
    keeps_bodies: bool,
    next_id: AtomicU64,
    /// Failed, writing and quiet reconciles.
    rings: [Mutex<Ring>; 3],
}

impl Recorder {
    /// A recorder that holds at most `bytes`, and HTTP replies only if it `keeps_bodies`.
    pub fn new(bytes: usize, keeps_bodies: bool) -> Self {
        Recorder {
            ring_bytes: bytes / 3,
            keeps_bodies,
            next_id: AtomicU64::new(1),
            rings: Default::default(),
        }
    }

    /// A number for a call, by which its log lines and its recording are matched.
    pub fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Whether it records at all.
    pub fn is_on(&self) -> bool {
        self.ring_bytes > 0
    }

    /// Whether a text of this length could be kept at all.
    pub fn has_room_for(&self, bytes: usize) -> bool {
        bytes <= self.ring_bytes
    }

    /// Whether the operator has asked for the headers and bodies of HTTP replies.
    pub fn keeps_bodies(&self) -> bool {
        self.keeps_bodies
    }

    /// Stores `entry`, and evicts the oldest calls of the same ring buffer to make room.
    pub fn keep(&self, mut entry: RecordedCall) {
        if entry.size() > self.ring_bytes {
            entry.taped = tape::Taped::lost();
            entry.actions.take_if(|actions| actions.len() > self.ring_bytes / 2);
            if entry.size() > self.ring_bytes && entry.secrets.sizes() != (0, 0) {
                entry.drop_secrets();
            }
        }
        let sort = if entry.went_wrong() { 0 } else { 1 + usize::from(entry.is_quiet()) };
        let size = entry.size();
        if size > self.ring_bytes {
            return;
        }
        let mut ring = self.rings[sort].lock();
        ring.entries.push_back((size, Arc::new(entry)));
        ring.bytes += size;
        while ring.bytes > self.ring_bytes
            && let Some((size, _)) = ring.entries.pop_front()
        {
            ring.bytes -= size;
        }
    }

    /// Drops the calls of one plugin.
    pub fn forget(&self, plugin: &str) {
        for ring in &self.rings {
            let mut ring = ring.lock();
            ring.entries.retain(|(_, entry)| entry.config.plugin != plugin);
            ring.bytes = ring.entries.iter().map(|(size, _)| size).sum();
        }
    }

    /// How many bytes it holds.
    pub fn bytes(&self) -> usize {
        self.rings.iter().map(|ring| ring.lock().bytes).sum()
    }

    /// The newest recordings about one object, `most` of each sort, oldest first and masked. They are of
    /// the plugins for whose names `is_shown` holds.
    pub fn recordings(
        &self,
        wanted: &RecordingQuery,
        most: usize,
        is_shown: impl Fn(&str) -> bool,
    ) -> Vec<Recording> {
        let is_wanted = |entry: &RecordedCall| {
            let (key, kind) = (entry.subject.object.key(), entry.config.kind());
            let asked = wanted.kind.split('.').next().unwrap_or_default();
            // An object that is denied never gets the name that was to be generated for it.
            let is_prefix = || {
                entry.admission.is_some()
                    && entry.subject.object.field("metadata.generateName") == wanted.name
            };
            (*key.name == *wanted.name || is_prefix())
                && is_shown(&entry.config.plugin)
                && wanted.namespace.as_deref().zip(key.namespace()).is_none_or(|(a, b)| a == b)
                && [Some(kind.kind.as_str()), entry.taped.plural_of(kind)]
                    .into_iter()
                    .flatten()
                    .any(|name| name.eq_ignore_ascii_case(asked))
        };
        let mut found = Vec::new();
        for ring in &self.rings {
            let ring = ring.lock();
            let newest = ring.entries.iter().rev().filter(|(_, entry)| is_wanted(entry)).take(most);
            found.extend(newest.map(|(_, entry)| entry.clone()));
        }
        found.sort_by_key(|entry| entry.id);
        found.iter().map(|entry| export::recording(entry)).collect()
    }
}
