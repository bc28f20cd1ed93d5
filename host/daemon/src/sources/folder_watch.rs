//! Watches the plugins folder, and reads it once changes have stopped.
//!
//! Notifications are only a hint to look, so every way of swapping a file works alike. A poll
//! covers what they miss: network file systems, and modules outside the folder.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use notify::event::{AccessKind, AccessMode, ModifyKind};
use notify::{Event, EventKind, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout, timeout_at};

use super::folder::Folder;
use crate::desired::{DesiredPlugins, classify};

const POLL: Duration = Duration::from_secs(2);
/// Changes this close together are handled as one.
const REST: Duration = Duration::from_millis(50);
/// How long a file that is open for writing may pause before it is read as it is.
const WRITER_PAUSE: Duration = Duration::from_secs(2);
/// How long a file may be missing while an editor puts the new one in its place.
const ABSENCE: Duration = Duration::from_millis(400);
/// The longest that a stream of changes can put off the next reading.
const MOST_DELAY: Duration = Duration::from_secs(10);

fn notifications(path: &Path) -> (Option<RecommendedWatcher>, mpsc::Receiver<Event>) {
    let (sender, events) = mpsc::channel(256);
    let forward = move |event: notify::Result<Event>| {
        // The host's own reads of the folder must not trigger another read.
        let is_change = |event: &Event| {
            !event.kind.is_access() || event.kind == EventKind::Access(AccessKind::Close(AccessMode::Write))
        };
        if let Some(event) = event.ok().filter(is_change) {
            let _ = sender.try_send(event);
        }
    };
    let watcher = notify::recommended_watcher(forward)
        .and_then(|mut watcher| watcher.watch(path, RecursiveMode::NonRecursive).map(|()| watcher));
    let watcher =
        watcher.inspect_err(|error| tracing::warn!(%error, "cannot watch {}; polling it", path.display()));
    (watcher.ok(), events)
}

/// Returns when it is time to look at the folder again.
async fn rested(events: &mut mpsc::Receiver<Event>) {
    let mut next = match timeout(POLL, events.recv()).await {
        Ok(None) => return tokio::time::sleep(POLL).await,
        other => other.ok().flatten(),
    };
    let (mut being_written, deadline) = (HashSet::<PathBuf>::new(), Instant::now() + MOST_DELAY);
    while let Some(event) = next {
        let ours =
            |path: &PathBuf| path.file_name().is_some_and(|name| classify(&name.to_string_lossy()).is_some());
        for path in event.paths.into_iter().filter(ours) {
            match event.kind {
                EventKind::Modify(ModifyKind::Data(_)) => drop(being_written.replace(path)),
                EventKind::Modify(ModifyKind::Metadata(_)) => {}
                _ => drop(being_written.take(&path)),
            }
        }
        let rest = if being_written.is_empty() { REST } else { WRITER_PAUSE };
        next = timeout_at(deadline.min(Instant::now() + rest), events.recv()).await.ok().flatten();
    }
}

/// Calls `publish` with the folder's desired plugins, at the start and after every change. It never
/// returns.
pub async fn watch(mut folder: Folder, mut publish: impl FnMut(DesiredPlugins)) {
    let (_watcher, mut events) = notifications(folder.path());
    let (mut known, mut readable) = (Vec::new(), true);
    loop {
        let mut files = tokio::task::block_in_place(|| folder.files());
        if files.as_ref().is_ok_and(|files| known.iter().any(|name| !files.contains_key(name))) {
            tokio::time::sleep(ABSENCE).await;
            files = tokio::task::block_in_place(|| folder.files());
        }
        match &files {
            Ok(files) => {
                known = files.keys().cloned().collect();
                publish(tokio::task::block_in_place(|| folder.desired_plugins(files)));
            }
            Err(error) if readable => {
                tracing::warn!(%error, "cannot read the plugins folder {}; its plugins run on", folder.path().display());
            }
            Err(_) => {}
        }
        readable = files.is_ok();
        rested(&mut events).await;
    }
}
