//! Passes the changes of the kinds under `watches` through the plugin's predicates and handlers, and queues
//! the keys that come back.

use std::collections::BTreeMap;
use std::time::Duration;

use tholepin_model::direct::{RoutedChange, RoutedKey};
use tholepin_model::failure::READ_FAILED;
use tholepin_model::object::Key;
use tokio::time::Instant;

use super::context::Controller;
use crate::queue::{Cause, Lane};
use crate::route::route;

/// The most changes of one call.
const BATCH: usize = 256;
/// The pause after a call that could not read.
const AFTER_FAILED_READ: Duration = Duration::from_secs(1);
/// With this many keys delayed, a further one is queued at once.
const MOST_DELAYED: usize = 100_000;

impl Controller {
    /// Runs for as long as the controller does.
    pub(super) async fn route_changes(&self) {
        let mut delayed: BTreeMap<Key, Instant> = BTreeMap::new();
        // After a failure, the changes of that call go one by one, so that only the one at fault is lost.
        let mut suspects = 0;
        loop {
            let next_due = delayed.values().min().copied();
            let mut batch = tokio::select! {
                biased;
                () = tokio::time::sleep_until(next_due.unwrap_or_else(Instant::now)), if next_due.is_some() => {
                    for (key, _) in delayed.extract_if(.., |_, due| *due <= Instant::now()) {
                        self.state.queue.add(&key, Lane::Fresh, Cause::Timer);
                    }
                    continue;
                }
                batch = self.state.changes.take(if suspects > 0 { 1 } else { BATCH }) => batch,
            };
            self.view.ready().await;
            // An earlier version of the plugin may have watched other kinds.
            batch.changes.retain(|change| self.view.config.controller.routes(&change.object.kind()));
            let outcome = route(&self.plugin, &self.view, &batch.changes).await;
            self.plugin.telemetry.note_outcome(&outcome);
            match outcome.result {
                Ok(keys) => self.enqueue_routed(&batch.changes, &keys, &mut delayed),
                Err(failure) if failure.reason == READ_FAILED => {
                    self.plugin.telemetry.note_route_failure(None, &failure);
                    tokio::time::sleep(AFTER_FAILED_READ).await;
                    continue;
                }
                Err(_) if batch.changes.len() > 1 => {
                    suspects = batch.changes.len();
                    continue;
                }
                Err(failure) => {
                    let dropped = batch.changes.first().map(|change| &*change.object);
                    self.plugin.telemetry.note_route_failure(dropped, &failure);
                }
            }
            batch.changes.clear();
            suspects = suspects.saturating_sub(1);
        }
    }

    fn enqueue_routed(
        &self,
        changes: &[RoutedChange],
        keys: &[RoutedKey],
        delayed: &mut BTreeMap<Key, Instant>,
    ) {
        for routed in keys {
            let (key, RoutedChange { object, is_initial, .. }) = (routed.key(), &changes[routed.change]);
            if !routed.delay().is_zero() && delayed.len() < MOST_DELAYED {
                let due = Instant::now() + routed.delay();
                delayed.entry(key).and_modify(|known| *known = due.min(*known)).or_insert(due);
                continue;
            }
            let (lane, cause) = match object.kind() {
                _ if *is_initial => (Lane::Backlog, Cause::Start),
                kind if kind == *self.view.config.kind() && key == *object.key() => {
                    (Lane::Fresh, Cause::Object)
                }
                kind => (Lane::Fresh, Cause::Related(kind.kind, object.key().clone())),
            };
            self.state.queue.add(&key, lane, cause);
        }
    }
}
