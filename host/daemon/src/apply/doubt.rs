//! Writes whose fate is unknown. Until the caches show one, a reconcile could clean up without
//! seeing what it made, so each later reconcile first asks the API server whether it has happened.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tholepin_model::failure::Failure;
use tholepin_model::object::{Key, Object, Resource};
use tholepin_model::plan::Write;

use super::{Applier, Stop};

/// The API server gives a request up after a minute, so a write that has not happened by then will not.
const LIFE: Duration = Duration::from_secs(65);

/// A write that may have happened, or may yet.
pub struct Doubt {
    resource: Arc<Resource>,
    key: Key,
    /// The object that it was to meet.
    before: Option<Arc<Object>>,
    at: Instant,
}

impl Doubt {
    pub(super) fn new(write: &Write, before: Option<&Arc<Object>>) -> Self {
        let (resource, key) = (write.resource.clone(), write.key.clone());
        Doubt { resource, key, before: before.cloned(), at: Instant::now() }
    }

    /// Whether both are about one object.
    pub fn is_about_the_same(&self, other: &Doubt) -> bool {
        self.key == other.key && self.resource.kind == other.resource.kind
    }
}

impl Applier<'_> {
    /// Looks at the object of each doubt. One that has changed ends its doubt, and is a conflict.
    pub async fn dispel(&mut self, doubts: &mut Vec<Doubt>) -> Result<(), Stop> {
        let mut outcome = Ok(());
        for index in (0..doubts.len()).rev() {
            let Doubt { resource, key, before, at } = &doubts[index];
            let is_over = at.elapsed() > LIFE;
            let now = match self.version.cluster.get(resource, key).await {
                Ok(now) => now,
                // With no right to look, asking again would stop the object for good.
                Err(error) if error.code() == Some(403) => {
                    doubts.remove(index);
                    continue;
                }
                Err(error) => {
                    let why = format!("cannot tell whether {} {key} was written: {error}", resource.kind);
                    let retry_after_ms = error.retry_after().map(|delay| delay.as_millis() as u64);
                    return Err(Failure { retry_after_ms, ..Failure::read_failed(why) }.into());
                }
            };
            let [was, is] = [before, &now].map(|object| object.as_ref().map(|it| it.resource_version()));
            if was != is {
                outcome = Err(self.conflict(before.as_ref(), now.as_ref()));
            }
            if was != is || is_over {
                doubts.remove(index);
            }
        }
        outcome
    }
}
