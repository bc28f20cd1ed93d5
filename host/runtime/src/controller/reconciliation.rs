//! One reconcile under way: what it gathers for the plugin's call, and what it records of that call.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tholepin_cluster::Mode;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{Inputs, State, Subject};
use tholepin_model::object::{Key, Object};
use tholepin_model::plan::Action;
use tholepin_model::reads::Reads;
use tholepin_model::secrets::Secrets;

use super::context::Controller;
use super::state::ObjectState;
use crate::apply::{Applier, WriteLog};
use crate::evaluate::Evaluation;
use crate::live::Live;
use crate::queue::{Cause, Item};
use crate::recorder::{RecordedCall, Tape};

pub(super) struct Reconciliation<'a> {
    pub controller: &'a Controller,
    pub item: &'a Item,
    pub object_state: &'a mut ObjectState,
    pub applier: Applier<'a>,
    pub live: Arc<Live>,
    pub began: Instant,
    /// The reads of the plugin's call, once there has been one.
    pub reads: Option<Arc<Reads>>,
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
    secrets: Arc<Secrets>,
    /// Text, as a test case's seed is, so that a recording can become one.
    seed: String,
    /// A child that the call finds missing may have been taken by the deletion of the object.
    /// Only the object's first reconcile can rule that out.
    pub may_be_ending: bool,
}

impl Gathered {
    /// Notes the secrets in the plugin's plan, and keeps the plan for the recorder.
    pub fn inspector(&self) -> impl FnOnce(&[Action]) + Send + use<> {
        let (secrets, actions, records) = (self.secrets.clone(), self.actions.clone(), self.tape.is_some());
        move |planned| {
            secrets.note_actions(planned);
            *actions.lock() = records.then(|| serde_json::to_string(planned).ok()).flatten();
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
        if *object_state.uid != *object.uid() {
            *object_state = ObjectState { uid: object.uid().into(), ..ObjectState::default() };
            controller.state.failures.lock().remove(&item.key);
        }
        let (plugin, view) = (&controller.plugin, &controller.view);
        let live = Live::new(view, &plugin.cluster, &plugin.endpoints, Some(&item.key));
        let applier = Applier {
            plugin,
            view,
            stamps: &controller.stamps,
            mode: Mode::Real,
            secrets: live.secrets().clone(),
            reads_managed_fields: object_state.breaker.is_suspicious(),
            log: WriteLog::default(),
        };
        Reconciliation {
            controller,
            item,
            object_state,
            applier,
            live,
            began: Instant::now(),
            reads: None,
            recorded: None,
        }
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
            secrets: self.live.secrets().clone(),
            seed,
            may_be_ending,
        }
    }

    fn subject(&mut self, object: &Arc<Object>, state: State, seed: &str) -> Subject {
        let (controller, object_state) = (self.controller, &mut *self.object_state);
        // A name whose object has turned up is settled: the plugin now sees it among the children.
        object_state.unsettled.retain(|name| {
            let key = Key::new(name.namespace.as_deref(), &name.name);
            !matches!(
                controller.view.source(&name.to_kind()).and_then(|source| source.get(&key)),
                Ok(Some(_))
            )
        });
        let now_ms = jiff::Timestamp::now().as_millisecond().max(0) as u64;
        Subject {
            state,
            previous: object_state.previous.clone(),
            last_failure: controller.state.failures.lock().get(object.key()).cloned(),
            unsettled: object_state.unsettled.clone(),
            noop_fingerprints: object_state.noop_fingerprints.clone(),
            ..Subject::new(object.clone(), now_ms, Sha256::digest(seed).into())
        }
    }

    /// Records the call, masks the secrets in `evaluation`, and logs and counts it.
    pub fn note_call(&mut self, gathered: &Gathered, evaluation: &mut Evaluation) {
        let (plugin, secrets) = (&self.controller.plugin, self.live.secrets());
        self.recorded = gathered.tape.as_ref().map(|tape| RecordedCall {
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
        });
        evaluation.hide(secrets);
        plugin.telemetry.note_call(evaluation);
    }
}
