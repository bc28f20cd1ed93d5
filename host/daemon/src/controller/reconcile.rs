//! One reconcile: decide where the object stands, keep its finalizers right, call the plugin and
//! carry out its plan.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use sha2::{Digest, Sha256};
use tholepin_cluster::Mode;
use tholepin_model::failure::Failure;
use tholepin_model::inputs::{Inputs, State, Subject};
use tholepin_model::names;
use tholepin_model::object::{Key, Object};
use tholepin_model::plan::{self, Action, StatusChange, Writes};
use tholepin_model::reads::Reads;

use super::Controller;

use super::work::{Memory, Tombstone};
use crate::apply::{Applier, Stop, Trail};
use crate::evaluate::evaluate;
use crate::live::Live;
use crate::queue::{Cause, Item, Lane, Timer};
use crate::recorder::{Entry, Tape};

/// After this many failures a tombstone is dropped, so that it cannot block its name for ever.
const TOMBSTONE_ATTEMPTS: u32 = 10;

/// One reconcile under way.
pub(super) struct Turn<'a> {
    pub controller: &'a Controller,
    pub item: &'a Item,
    pub memory: &'a mut Memory,
    pub applier: Applier<'a>,
    pub live: Arc<Live>,
    pub began: Instant,
    /// The reads of the plugin's call, once there has been one.
    pub call: Option<Arc<Reads>>,
    /// That call as the recorder will keep it.
    pub entry: Option<Entry>,
}

impl Controller {
    pub(super) async fn reconcile(&self, item: &Item, memory: &mut Memory) -> Timer {
        let key = &item.key;
        if let Some(tombstone) = self.work.first_tombstone(key) {
            return self.deliver(item, memory, tombstone).await;
        }
        let object = match self.view.parent(key) {
            Ok(Some(object)) => object,
            Ok(None) => return self.forget(key, memory),
            // No key is handed out again until the kind can be read.
            Err(_) => {
                item.causes.iter().for_each(|cause| self.work.queue.add(key, item.lane, cause.clone()));
                return Timer::Keep;
            }
        };
        let echoed = memory.echo.as_deref() == Some(object.resource_version());
        if echoed && item.causes == [Cause::Object] {
            return Timer::Keep;
        }
        if object.is_paused() {
            return Timer::Clear;
        }
        if *memory.uid == *object.uid()
            && let Some(delay) = memory.breaker.delay(&object, &self.view.setup.manager)
        {
            return Timer::Set(delay);
        }
        let mut turn = self.begin(item, memory, &object);
        let result = turn.serve(&object).await;
        let untouched = turn.call.is_none() && matches!(result, Ok(None));
        let timer = turn.conclude(&object, result).await;
        if untouched
            && !self.view.setup.controller.parents.selects(&object)
            && object.finalizers().next().is_none()
        {
            return self.forget(key, memory);
        }
        timer
    }

    fn begin<'a>(&'a self, item: &'a Item, memory: &'a mut Memory, object: &Object) -> Turn<'a> {
        if *memory.uid != *object.uid() {
            *memory = Memory { uid: object.uid().into(), ..Memory::default() };
            self.work.failures.lock().remove(&item.key);
        }
        let (version, view) = (&self.version, &self.view);
        let live = Live::new(view, &version.cluster, &version.endpoints, Some(&item.key));
        let (secrets, looks_for_rivals) = (live.secrets().clone(), memory.breaker.is_suspicious());
        Turn {
            controller: self,
            item,
            memory,
            applier: Applier {
                version,
                view,
                stamps: &self.stamps,
                mode: Mode::Real,
                secrets,
                looks_for_rivals,
                trail: Trail::default(),
            },
            live,
            began: Instant::now(),
            call: None,
            entry: None,
        }
    }

    /// Drops all that is kept for an object that is no longer there, or no longer ours.
    fn forget(&self, key: &Key, memory: &mut Memory) -> Timer {
        *memory = Memory { written: std::mem::take(&mut memory.written), ..Memory::default() };
        self.view.replace_interests(key, HashSet::new());
        self.work.failures.lock().remove(key);
        self.work.orphaning.lock().remove(key);
        Timer::Clear
    }

    async fn deliver(
        &self,
        item: &Item,
        memory: &mut Memory,
        Tombstone { object, state }: Tombstone,
    ) -> Timer {
        if self.view.setup.controller.tombstones && self.view.setup.grants(self.view.setup.kind(), &item.key)
        {
            let mut turn = self.begin(item, memory, &object);
            if turn.memory.called {
                // The live object's failures are not the tombstone's.
                turn.memory.attempts = 0;
            }
            let result = turn.call_about_tombstone(&object, state).await;
            let over = match &result {
                Ok(writes) => writes.as_ref().is_none_or(|writes| writes.retry.is_none()),
                Err(Stop::Failed(failure)) => failure.permanent,
                Err(Stop::Conflict) => false,
            };
            let timer = turn.conclude(&object, result).await;
            memory.called = false;
            if !over && memory.attempts < TOMBSTONE_ATTEMPTS {
                return timer;
            }
        }
        self.work.drop_first_tombstone(&item.key);
        // Whatever has its name now starts fresh, after the caches have shown the tombstone's writes.
        self.work.queue.add(&item.key, Lane::Fresh, Cause::Object);
        self.forget(&item.key, memory)
    }
}

impl Turn<'_> {
    fn subject(&mut self, object: &Arc<Object>, state: State, seed: &str) -> Subject {
        let (controller, memory) = (self.controller, &mut *self.memory);
        // A name whose object has turned up is settled: the plugin now sees it among the children.
        memory.unsettled.retain(|name| {
            let key = Key::new(name.namespace.as_deref(), &name.name);
            !matches!(
                controller.view.source(&name.to_kind()).and_then(|source| source.get(&key)),
                Ok(Some(_))
            )
        });
        let now_ms = jiff::Timestamp::now().as_millisecond().max(0) as u64;
        Subject {
            state,
            previous: memory.previous.clone(),
            last_failure: controller.work.failures.lock().get(object.key()).cloned(),
            unsettled: memory.unsettled.clone(),
            answers: memory.answers.clone(),
            ..Subject::new(object.clone(), now_ms, Sha256::digest(seed).into())
        }
    }

    /// Does what the object's standing calls for. Gives the plan that was carried out, if there was one.
    async fn serve(&mut self, object: &Arc<Object>) -> Result<Option<Writes>, Stop> {
        self.applier.dispel(&mut self.memory.doubts).await?;
        let setup = &self.controller.view.setup;
        let (finalizer, inherited) = (names::finalizer(&setup.plugin), &setup.take_over.finalizers);
        let Some(state) = setup.standing(object) else {
            if object.is_deleting() && setup.holds(object) {
                // No clean-up is declared any more, so nothing is left to wait for.
                self.applier
                    .change_finalizers(object, None, &[inherited.as_slice(), &[finalizer]].concat())
                    .await?;
            }
            return self.tend_tracked_children(object).await.map(|()| None);
        };
        if state == State::Live {
            self.applier
                .change_finalizers(object, setup.controller.finalizer.then_some(&finalizer), inherited)
                .await?;
        }
        let object = self.applier.trail.latest(object);
        let writes = self.call(&object, state).await?;
        if state == State::Live && !writes.tracks_children && writes.writes.is_empty() {
            self.tend_tracked_children(&object).await?;
        }
        Ok(Some(writes))
    }

    /// Deletes the label-tracked children of an object that is being deleted, and takes their
    /// finalizer off once it guards none.
    async fn tend_tracked_children(&mut self, object: &Arc<Object>) -> Result<(), Stop> {
        let finalizer = names::children_finalizer(&self.controller.view.setup.plugin);
        if !object.has_finalizer(&finalizer) {
            return Ok(());
        }
        let orphaned =
            object.has_finalizer("orphan") || self.controller.work.orphaning.lock().contains(object.key());
        let subject = Subject { state: State::Deleting, ..Subject::new(object.clone(), 0, [0; 32]) };
        let reads = Reads::new(self.controller.view.setup.clone(), subject, self.live.clone());
        let farewells = plan::farewells(&reads, orphaned).await?;
        if !object.is_deleting() && !farewells.is_empty() {
            return Ok(());
        }
        for write in &farewells {
            self.applier.send(write).await?;
        }
        self.applier.change_finalizers(object, None, &[finalizer]).await
    }

    async fn call_about_tombstone(
        &mut self,
        last: &Arc<Object>,
        state: State,
    ) -> Result<Option<Writes>, Stop> {
        let (controller, source) = (self.controller, &self.controller.view.sources[0]);
        // A watch with a selector reports an object that stops matching as deleted.
        if let Some(resource) =
            source.resource()?.filter(|_| state == State::Gone && !source.access.selector.is_empty())
        {
            let found = controller.version.cluster.get(&resource, last.key()).await;
            let found = found
                .map_err(|error| Failure::read_failed(format!("cannot tell whether it is gone: {error}")))?;
            if let Some(still) = found.filter(|found| found.uid() == last.uid()) {
                return self.call(&still, State::Unselected).await.map(Some);
            }
        }
        self.call(last, state).await.map(Some)
    }

    /// Calls the plugin, and carries out its plan.
    async fn call(&mut self, object: &Arc<Object>, state: State) -> Result<Writes, Stop> {
        let (version, setup) = (&self.controller.version, &self.controller.view.setup);
        // Text, as a test case's seed is, so that a recording can become one.
        let seed = hex::encode(rand::random::<[u8; 32]>());
        let (recorder, secrets) = (&version.recorder, self.live.secrets().clone());
        let tape =
            recorder.is_on().then(|| Tape::new(self.live.clone(), setup.kind(), recorder.keeps_bodies()));
        let inputs = tape.clone().map_or(self.live.clone() as Arc<dyn Inputs>, |tape| tape);
        let reads = Reads::new(setup.clone(), self.subject(object, state, &seed), inputs);
        secrets.note_objects(reads.subject.previous.iter().chain([object]));
        // Only a first look at an object can be sure that no missing child was taken by its deletion.
        let may_be_ending = std::mem::replace(&mut self.memory.called, true)
            || self.item.causes.iter().any(|cause| !matches!(cause, Cause::Object | Cause::Start));
        self.call = Some(reads.clone());
        let mut actions = None;
        let inspect = |planned: &[Action]| {
            secrets.note_actions(planned);
            actions = tape.as_ref().and_then(|_| serde_json::to_string(planned).ok());
        };
        let mut evaluation = evaluate(&version.guest, &reads, inspect).await;
        self.entry = tape.map(|tape| Entry {
            setup: setup.clone(),
            digest: version.digest.clone(),
            limits: version.spec.limits,
            subject: reads.subject.clone(),
            seed,
            causes: self.item.causes.clone(),
            taped: tape.take(),
            secrets: secrets.clone(),
            actions,
            refusal: evaluation.result.as_ref().err().cloned(),
            log: evaluation.log.clone(),
            writes: Vec::new(),
            failure: None,
            conflict: false,
        });
        evaluation.hide(&secrets);
        version.note_call(&evaluation);
        let writes = match evaluation.result {
            Ok(writes) => writes,
            Err(failure) => return Err(self.applier.fail(&reads, StatusChange::default(), failure).await),
        };
        self.applier.confirm(&reads, &writes, may_be_ending).await?;
        self.applier.carry_out(&reads, &writes).await?;
        Ok(writes)
    }
}
