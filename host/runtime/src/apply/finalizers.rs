//! Sends the writes that the finalizer sequence of [`tholepin_model::finalizers`] asks for.

use std::sync::Arc;

use tholepin_model::finalizers::{self, FinalizerChange};
use tholepin_model::inputs::{Inputs, State, Subject};
use tholepin_model::object::Object;
use tholepin_model::plan::{Write, Writes};
use tholepin_model::reads::Reads;

use super::applier::{Applier, Stop};

impl Applier<'_> {
    /// Makes `change` to the finalizers of the reconciled object, unless they are so already.
    pub async fn change_finalizers(
        &mut self,
        parent: &Arc<Object>,
        change: &FinalizerChange,
    ) -> Result<(), Stop> {
        let Some(resource) = self.view.sources[0].resource()? else { return Ok(()) };
        let (parent, manager) = (self.log.latest(parent), &self.view.config.manager);
        match Write::finalizers(&resource, &parent, manager, change.add.as_deref(), &change.remove) {
            Some(write) => self.send(&write).await,
            None => Ok(()),
        }
    }

    /// Deletes the label-tracked children of an object that is being deleted, and takes their finalizer
    /// off once it guards none. `call` is the state and the plan of the plugin's call, if there was one.
    pub async fn clean_up_tracked_children(
        &mut self,
        inputs: Arc<dyn Inputs>,
        parent: &Arc<Object>,
        call: Option<(State, &Writes)>,
        orphans: bool,
    ) -> Result<(), Stop> {
        if !finalizers::may_untrack_children(&self.view.config, parent, call) {
            return Ok(());
        }
        let subject = Subject { state: State::Deleting, ..Subject::new(parent.clone(), 0, [0; 32]) };
        let reads = Reads::new(self.view.config.clone(), subject, inputs);
        let Some((writes, untrack)) = finalizers::cleanup_writes(&reads, orphans).await? else {
            return Ok(());
        };
        for write in &writes {
            self.send(write).await?;
        }
        self.change_finalizers(parent, &untrack).await
    }
}
