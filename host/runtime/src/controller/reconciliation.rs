//! One reconcile under way: what it gathers for the plugin's call, and what it records of that call.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tholepin_cluster::Mode;
use tholepin_model::failure::Failure;
use tholepin_model::finalizers;
use tholepin_model::inputs::{Inputs, State, Subject};
use tholepin_model::object::{Key, Object};
use tholepin_model::plan::{Plan, Writes};
use tholepin_model::reads::Reads;

use super::context::Controller;
use super::state::{ObjectState, Uid};
use crate::apply::{Applier, Stop, WriteLog};
use crate::conflicts::Conflict;
use crate::evaluate::{Evaluation, evaluate};
use crate::live::Live;
use crate::queue::{Cause, Item};
use crate::recorder::{RecordedCall, Recorder, Tape};

pub(super) struct Reconciliation<'a> {
    pub controller: &'a Controller,
    pub item: &'a Item,
    pub object_state: &'a mut ObjectState,
    pub applier: Applier<'a>,
    pub live: Arc<Live>,
    pub began: Instant,
    /// The reads of the plugin's call, once there has been one.
    pub reads: Option<Arc<Reads>>,
    /// The other plugin that has a child which the plan wants, and the failure that says so.
    pub conflict: Option<Conflict>,
    /// That call as the recorder will keep it.
    pub recorded: Option<RecordedCall>,
}

/// The inputs of the plugin's call.
pub(super) struct Gathered {
    pub reads: Arc<Reads>,
    /// Copies what the call reads, if the recorder is on.
    tape: Option<Arc<Tape>>,
    /// The plan as JSON, if the recorder is on.
    actions: Arc<Mutex<Option<String>>>,
    live: Arc<Live>,
    recorder: Arc<Recorder>,
    /// Text, as a test case's seed is, so that a recording can become one.
    seed: String,
    /// Whether a missing child could mean that the object is being deleted and the garbage collector
    /// removed the child. Only the object's first reconcile can rule that out.
    pub may_be_ending: bool,
}

impl Gathered {
    /// Notes the secrets in the plugin's plan, and keeps the plan for the recorder.
    pub fn inspector(&self) -> impl FnOnce(&Plan) + Send + use<> {
        let (live, actions, recorder) = (self.live.clone(), self.actions.clone(), self.recorder.clone());
        move |plan| {
            live.note_plan(plan);
            let records = recorder.is_on() && recorder.has_room_for(plan.size());
            *actions.lock() = records.then(|| serde_json::to_string(plan.actions()).ok()).flatten();
        }
    }
}

impl<'a> Reconciliation<'a> {
    pub fn begin(
        controller: &'a Controller,
        item: &'a Item,
        object_state: &'a mut ObjectState,
        object: &Object,
    ) -> Self {
        if object_state.uid != Uid::of(object) {
            *object_state = ObjectState { uid: Uid::of(object), ..ObjectState::default() };
            controller.state.failures.lock().remove(&item.key);
        }
        let (plugin, view) = (&controller.plugin, &controller.view);
        let live = plugin.inputs(view, Some(&item.key));
        let mut applier = Applier {
            plugin,
            view,
            status_schema: &controller.status_schema,
            mode: Mode::Real,
            secrets: live.secrets().clone(),
            reads_managed_fields: object_state.breaker.is_suspicious(),
            log: WriteLog::default(),
        };
        applier.log.unrepairable = std::mem::take(&mut object_state.unrepairable);
        let may_be_reloaded = item.causes.iter().any(|cause| matches!(cause, Cause::Start | Cause::Others));
        object_state.marks_checked &= !may_be_reloaded;
        applier.log.settled_status = object_state.settled_status.take().filter(|_| !may_be_reloaded);
        Reconciliation {
            controller,
            item,
            object_state,
            applier,
            live,
            began: Instant::now(),
            reads: None,
            conflict: None,
            recorded: None,
        }
    }

    /// Updates the owner references and tracking labels of the object's children after a restore, or after
    /// a change of its API version. The reconcile then starts again, so that the plugin finds those
    /// children.
    pub async fn mend_marks(&mut self, object: &Arc<Object>) -> Result<(), Stop> {
        let tracks_children = finalizers::tracks_children(&self.controller.view.config, object);
        // An object that has just been created has no children with old marks, unless it is from a backup.
        let is_new = !self.object_state.called && self.item.causes == [Cause::Object];
        if (tracks_children || !(self.object_state.marks_checked || is_new))
            && self.applier.mend_marks(self.live.clone(), object).await?
        {
            return Err(Stop::Conflict);
        }
        self.object_state.marks_checked = true;
        Ok(())
    }

    /// Tries the plugin on an object that has no finalizer yet, sending nothing. If that fails before it
    /// asks for a request, this gives the failed call: nothing has been made that needs a clean-up, and a
    /// finalizer would only keep the object from being deleted.
    pub async fn try_without_finalizer(&mut self, object: &Arc<Object>) -> Option<(Gathered, Evaluation)> {
        let config = &self.controller.view.config;
        if !config.controller.finalizer || finalizers::awaits_cleanup(config, object) {
            return None;
        }
        let (called, gathered) = (self.object_state.called, self.gather(object, State::Live));
        self.live.block_requests(true);
        let evaluation = evaluate(&self.controller.plugin.guest, &gathered.reads, gathered.inspector()).await;
        if !self.live.block_requests(false) && evaluation.result.is_err() {
            return Some((gathered, evaluation));
        }
        (self.reads, self.object_state.called) = (None, called);
        None
    }

    /// The object and the state to call the plugin with, for the tombstone `last`.
    pub async fn check_tombstone(
        &self,
        last: &Arc<Object>,
        state: State,
    ) -> Result<(Arc<Object>, State), Failure> {
        let source = &self.controller.view.sources[0];
        // A watch with a selector reports an object that stops matching as deleted.
        if let Some(resource) =
            source.resource()?.filter(|_| state == State::Gone && !source.access.selector.is_empty())
        {
            let found = self.controller.plugin.cluster.get(&resource, last.key()).await;
            let found = found
                .map_err(|error| Failure::read_failed(format!("cannot tell whether it is gone: {error}")))?;
            if let Some(still) = found.filter(|found| found.uid() == last.uid()) {
                return Ok((still, State::Unselected));
            }
        }
        Ok((last.clone(), state))
    }

    /// Makes the inputs for a call about `object`.
    pub fn gather(&mut self, object: &Arc<Object>, state: State) -> Gathered {
        let (recorder, config) = (&self.controller.plugin.telemetry.recorder, &self.controller.view.config);
        let seed = hex::encode(rand::random::<[u8; 32]>());
        let tape =
            recorder.is_on().then(|| Tape::new(self.live.clone(), config.kind(), recorder.keeps_bodies()));
        let inputs = tape.clone().map_or(self.live.clone() as Arc<dyn Inputs>, |tape| tape);
        let reads = Reads::new(config.clone(), self.subject(object, state, &seed), inputs);
        self.live.secrets().note_objects(reads.subject.previous.iter().chain([object]));
        let may_be_ending = std::mem::replace(&mut self.object_state.called, true)
            || self.item.causes.iter().any(|cause| !matches!(cause, Cause::Object | Cause::Start));
        self.reads = Some(reads.clone());
        Gathered {
            reads,
            tape,
            actions: Arc::default(),
            live: self.live.clone(),
            recorder: recorder.clone(),
            seed,
            may_be_ending,
        }
    }

    fn subject(&mut self, object: &Arc<Object>, state: State, seed: &str) -> Subject {
        let (controller, object_state) = (self.controller, &mut *self.object_state);
        // Once an object with a generated name appears, its create is confirmed and the plugin sees it as a
        // child.
        object_state.unsettled.retain(|name| {
            let key = Key::new(name.namespace.as_deref(), &name.name);
            !matches!(
                controller.view.source(&name.to_kind()).map(|source| source.get(&key)),
                Some(Ok(Some(_)))
            )
        });
        let now_ms = jiff::Timestamp::now().as_millisecond().max(0) as u64;
        Subject {
            state,
            previous: object_state.previous.clone(),
            last_failure: controller.state.failures.lock().get(object.key()).cloned(),
            failed_writes: object_state.failed_writes.to_vec(),
            unsettled: object_state.unsettled.clone(),
            noop_fingerprints: object_state.noop_fingerprints.clone(),
            ..Subject::new(object.clone(), now_ms, Sha256::digest(seed).into())
        }
    }

    /// Records the call, masks the secrets in `evaluation`, and logs and counts it.
    pub fn note_call(&mut self, gathered: &Gathered, evaluation: &mut Evaluation) {
        let (plugin, secrets) = (&self.controller.plugin, self.live.secrets());
        self.recorded = gathered.tape.as_ref().map(|tape| RecordedCall {
            id: self.item.id,
            config: gathered.reads.config.clone(),
            digest: plugin.digest.clone(),
            limits: plugin.spec.limits,
            subject: gathered.reads.subject.clone(),
            seed: gathered.seed.clone(),
            causes: self.item.causes.clone(),
            taped: tape.take(),
            secrets: secrets.clone(),
            actions: gathered.actions.lock().take(),
            refusal: evaluation.result.as_ref().err().cloned(),
            log: evaluation.log.clone(),
            writes: Vec::new(),
            failure: None,
            conflict: false,
            admission: None,
        });
        evaluation.hide(secrets);
        if let Ok(Writes { taken: Some(failure), taken_by: Some(other), .. }) = &evaluation.result {
            self.conflict = Some(Conflict::over_child(other, &failure.message, self.item.taken));
        }
        plugin.telemetry.note_call(evaluation);
    }
}
