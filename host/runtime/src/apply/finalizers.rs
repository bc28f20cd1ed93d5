//! Sends the writes that the finalizer sequence of [`tholepin_model::finalizers`] asks for.

use std::sync::Arc;

use tholepin_model::finalizers::{self, FinalizerChange};
use tholepin_model::inputs::{Inputs, State, Subject};
use tholepin_model::object::Object;
use tholepin_model::plan::{self, Write, Writes};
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
        match Write::finalizers(&resource, &parent, manager, &change.add, &change.remove) {
            Some(write) => self.send(&write).await,
            None => Ok(()),
        }
    }

    /// Reads about `parent` that no call of the plugin shares.
    fn own_reads(&self, inputs: Arc<dyn Inputs>, parent: &Arc<Object>) -> Arc<Reads> {
        Reads::new(self.view.config.clone(), Subject::new(parent.clone(), 0, [0; 32]), inputs)
    }

    /// Updates outdated owner references and tracking labels on the children of `parent`. Returns whether
    /// any child needed that.
    pub async fn mend_marks(&mut self, inputs: Arc<dyn Inputs>, parent: &Arc<Object>) -> Result<bool, Stop> {
        let reads = self.own_reads(inputs, parent);
        let writes = plan::mark_writes(&reads).await?;
        if !writes.is_empty() {
            self.confirm_parent(&reads).await?;
        }
        for write in &writes {
            self.send(write).await?;
        }
        Ok(!writes.is_empty())
    }

    /// Deletes the label-tracked children of an object that is being deleted, and removes the finalizer for
    /// them once none is left. `call` is the state and the plan of the plugin's call, if there was one.
    pub async fn clean_up_tracked_children(
        &mut self,
        inputs: Arc<dyn Inputs>,
        parent: &Arc<Object>,
        call: Option<(State, &Writes)>,
        orphans: bool,
    ) -> Result<(), Stop> {
        let is_due = call.is_none_or(|(state, plan)| state == State::Live && plan.leaves_children_alone());
        if !is_due || !finalizers::tracks_children(&self.view.config, parent) {
            return Ok(());
        }
        let reads = self.own_reads(inputs, parent);
        let Some((writes, untrack)) = plan::cleanup_writes(&reads, orphans).await? else {
            return Ok(());
        };
        self.confirm_kinds(&reads).await?;
        for write in &writes {
            self.send(write).await?;
        }
        self.change_finalizers(parent, &untrack).await
    }
}
