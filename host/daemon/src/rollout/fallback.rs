//! A plugin's last good version: where it comes from, and how it runs while no newer one may.

use bytes::Bytes;
use tholepin_runtime::plugin::crds::Reach;
use tholepin_runtime::plugin::{LoadError, PreparedPlugin};

use super::lifecycle::{Lifecycle, same_version};
use super::obtain;
use crate::desired::DesiredPlugin;
use crate::record::Record;

impl Lifecycle {
    /// Adopts the last good version from a cluster `Plugin`'s status, since another host may have run it
    /// meanwhile.
    pub(super) fn inherit(&mut self, desired: &DesiredPlugin) {
        if self.has_led || !desired.from_cluster {
            return;
        }
        let own = self.last_good.take().filter(|record| record.origin == desired.origin);
        if desired.inherited.is_some() || own.is_none() {
            self.history = desired.inherited_history.clone();
        }
        self.last_good = desired.inherited.clone().or(own);
        let current = |(running, _): &(PreparedPlugin, _)| {
            self.last_good.as_ref().is_some_and(|record| same_version(running, record))
        };
        if !self.running.as_ref().is_none_or(current) {
            self.stop();
        }
        self.publish();
    }

    /// Runs a version that has run before. `at_hand` is a module that has been obtained already, by digest.
    pub(super) async fn return_to(
        &mut self,
        desired: &DesiredPlugin,
        record: Record,
        at_hand: Option<(&str, &Bytes)>,
    ) -> Result<(), LoadError> {
        self.host.allowed.check(&self.name, desired, &record.spec).map_err(LoadError::permanent)?;
        let bytes = match at_hand.filter(|(digest, _)| *digest == record.digest) {
            Some((_, bytes)) => bytes.clone(),
            None => obtain::recorded(&self.host, &self.name, &record)
                .await
                .map_err(|error| LoadError { error, transient: record.pin.is_some() })?,
        };
        let reach = Some(Reach::Absent).filter(|_| !desired.mirrors);
        let loaded = self.load(desired, &record.spec, bytes.clone()).await?;
        self.host.webhooks.iter().for_each(|webhooks| webhooks.routes.convert_with(&loaded.0));
        let prepared = self.open(loaded, reach).await?;
        self.admit_meanwhile(&prepared);
        self.synced(&prepared).await;
        self.keep(record, &bytes);
        self.take_over(prepared);
        Ok(())
    }

    /// Starts the last good version, if nothing runs and there is one.
    pub(super) async fn start_last_good(
        &mut self,
        desired: &DesiredPlugin,
        at_hand: Option<(&str, &Bytes)>,
    ) -> Result<(), LoadError> {
        match self.last_good.clone().filter(|_| self.running.is_none()) {
            Some(record) => self.return_to(desired, record, at_hand).await,
            None => Ok(()),
        }
    }

    /// As [`Lifecycle::start_last_good`]. False if it failed and is worth another try.
    pub(super) async fn fall_back(&mut self, desired: &DesiredPlugin, warn: bool) -> bool {
        let Err(failed) = self.start_last_good(desired, None).await else { return true };
        if warn {
            tracing::warn!(error = format!("{:#}", failed.error), "cannot start the last good version");
        }
        !failed.transient
    }

    /// Makes `record` the last good version.
    pub(super) fn keep(&mut self, record: Record, module: &[u8]) {
        let mut history = self.history.clone();
        // A host that kept no history may have left the last good version.
        self.last_good.iter().chain([&record]).for_each(|record| history.add(record));
        self.set_history(history);
        tokio::task::block_in_place(|| self.host.last_good.save(&self.name, record.clone(), module));
        self.last_good = Some(record);
        self.publish();
    }
}
