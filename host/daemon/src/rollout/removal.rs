//! The end of a plugin that its source no longer has.

use std::sync::Arc;
use std::time::Duration;

use tholepin_model::names;
use tholepin_runtime::plugin::PreparedPlugin;

use super::lifecycle::Lifecycle;
use super::serving;
use super::status::Status;
use crate::desired::classify;
use crate::history::History;

/// How long to spend on counting what a plugin that was removed while no host ran has left behind.
const LAST_LOOK: Duration = Duration::from_secs(60);

impl Lifecycle {
    /// Stops the plugin, and waits for its reconciles in flight. It deletes nothing and cleans up nothing.
    pub(super) async fn remove(&mut self) {
        let stopped = self.stop().map(|(running, _)| running);
        self.publish();
        self.host.webhooks.iter().for_each(|webhooks| webhooks.routes.remove(&self.name));
        if let Some(stopped) = &stopped {
            serving::leave(&self.host, &stopped.plugin).await;
        }
        // The controller state is kept until then, so that no key is reconciled twice at once if the plugin
        // returns.
        for state in self.controller_states.all() {
            state.queue.idle().await;
        }
        let last = match stopped {
            Some(running) => Some(running),
            None => tokio::time::timeout(LAST_LOOK, self.look_as_last_good()).await.ok().flatten(),
        };
        let held = last.and_then(|last| last.objects_held().ok()).unwrap_or(0);
        if held > 0 {
            let name = &self.name;
            tracing::warn!(
                objects = held,
                "{held} objects still carry its finalizer, and cannot be deleted unless it runs elsewhere: \
                 put the plugin back, or run `tholepin uninstall {name}`"
            );
        }
        self.announce(None);
        (self.last_good, self.history, self.has_led) = (None, History::default(), false);
        tokio::task::block_in_place(|| self.host.last_good.forget(&self.name));
        self.controller_states = Arc::default();
        self.status.send_replace(Status { settled: true, removed: true, ..Status::default() });
        tracing::info!("plugin removed");
        // The namespace may go to another team.
        if names::tenant_of(&self.name).is_some() {
            self.host.runtime.recorder.forget(&self.name);
            crate::log::recent::forget(&self.name);
        }
    }

    /// What the last good version of a plugin from the folder would see. It does not run.
    async fn look_as_last_good(&self) -> Option<PreparedPlugin> {
        let record = self.last_good.as_ref().filter(|record| classify(&record.origin).is_some())?;
        let module = tokio::task::block_in_place(|| self.host.last_good.module(&record.digest))?;
        let loaded = PreparedPlugin::load(&self.host.runtime, &self.name, &record.spec, module).await.ok()?;
        serving::leave(&self.host, &loaded.0).await;
        let prepared = self.open(loaded, None).await.ok()?;
        prepared.synced().await;
        Some(prepared)
    }
}
