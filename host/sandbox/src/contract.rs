//! The host's side of `wit/controller.wit`. Each method hands over to the model, and a [`Failure`]
//! from there ends the call: the guest cannot catch it.

use tholepin_model::failure::Failure;
use tholepin_model::plan::{self, Plan};
use tholepin_model::snapshot::Snapshot;
use tholepin_model::spec::LogLevel;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};

use self::bindings::tholepin::controller::direct;
use self::bindings::tholepin::controller::environment::{self, Level};
use self::bindings::tholepin::controller::reconciling::{self, Response};
use crate::limits::{BUILT_BYTES, LINE_BYTES, RANDOM_BYTES, quantity};
use crate::output::clip;
use crate::state::State;
use crate::verdict;

pub(crate) use self::bindings::ControllerIndices;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../wit/controller.wit",
        inline: "
            package tholepin:host;
            world controller {
                include tholepin:controller/controller@1.1.0;
                import tholepin:controller/direct@1.1.0;
            }
        ",
        world: "tholepin:host/controller",
        imports: {
            "tholepin:controller/reconciling.[method]snapshot.children": async | trappable,
            "tholepin:controller/reconciling.[method]snapshot.outdated": async | trappable,
            "tholepin:controller/reconciling.[method]snapshot.get": async | trappable,
            "tholepin:controller/reconciling.[method]snapshot.list": async | trappable,
            "tholepin:controller/reconciling.[method]snapshot.fetch": async | trappable,
            "tholepin:controller/reconciling.[method]snapshot.token": async | trappable,
            "tholepin:controller/reconciling.[method]snapshot.review-access": async | trappable,
            "tholepin:controller/reconciling.[method]snapshot.pod-log": async | trappable,
            "tholepin:controller/direct.request": async | trappable,
            "tholepin:controller/direct.describe-kind": async | trappable,
            default: trappable,
        },
        exports: { default: async },
        with: {
            "tholepin:controller/reconciling.snapshot": tholepin_model::snapshot::Snapshot,
            "tholepin:controller/reconciling.plan": tholepin_model::plan::Plan,
            "tholepin:controller/reconciling.failure": tholepin_model::failure::Failure,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<State>) -> Result<()> {
    // Only the interpreters of `tholepin dev` import this, so it is no part of the published WIT.
    linker.instance("tholepin:controller/source@1.1.0")?.func_wrap("read", |store, (): ()| {
        Ok((store.data().source.as_deref().unwrap_or_default().to_owned(),))
    })?;
    bindings::Controller::add_to_linker::<_, HasSelf<State>>(linker, |state| state)
}

impl State {
    /// Counts JSON that the host is about to parse and hold, and gives its weight. The model bounds one
    /// plan, and a guest can make many.
    fn charge(&mut self, texts: &[&str]) -> Result<usize> {
        const OVERHEAD: usize = 64;
        self.built += OVERHEAD + texts.iter().map(|text| text.len()).sum::<usize>();
        if self.built > BUILT_BYTES {
            let limit = quantity(BUILT_BYTES as u64);
            return Err(
                Failure::limit(format!("the plugin's plans together passed the limit of {limit}")).into()
            );
        }
        let weight = OVERHEAD + texts.iter().map(|text| plan::weight(text)).sum::<usize>();
        self.memory.charge(weight).map(|()| weight)
    }

    fn plan(&mut self, plan: &Resource<Plan>, texts: &[&str]) -> Result<&mut Plan> {
        let weight = self.charge(texts)?;
        let plan = self.table.get_mut(plan)?;
        plan.add_weight(weight);
        Ok(plan)
    }
}

/// A call has one snapshot, so its handle says nothing. In `describe`, a guest has no such handle.
fn present(snapshot: &mut Option<Snapshot>) -> Result<&mut Snapshot> {
    snapshot.as_mut().ok_or_else(|| wasmtime::format_err!("this call has no snapshot"))
}

impl environment::Host for State {
    fn log(&mut self, level: Level, message: String) -> Result<()> {
        let level = match level {
            Level::Debug => LogLevel::Debug,
            Level::Info => LogLevel::Info,
            Level::Warn => LogLevel::Warn,
            Level::Error => LogLevel::Error,
        };
        self.output.lock().log(level, &message);
        Ok(())
    }

    fn now(&mut self) -> Result<u64> {
        Ok(self.entropy.now_ms())
    }

    fn random(&mut self, length: u32) -> Result<Vec<u8>> {
        if length as usize > RANDOM_BYTES {
            return Err(verdict::too_much_randomness().into());
        }
        let mut bytes = vec![0; length as usize];
        self.entropy.fill(&mut bytes);
        Ok(bytes)
    }

    fn crash(&mut self, message: String) -> Result<()> {
        Err(verdict::Crash(clip(&message, LINE_BYTES)).into())
    }
}

impl direct::Host for State {
    async fn request(
        &mut self,
        _: Resource<Snapshot>,
        request: String,
        body: String,
    ) -> Result<(u16, String)> {
        // The host keeps what was written until the call ends.
        self.charge(&[&request, &body])?;
        let reply = self.waits.on("request", present(&mut self.snapshot)?.request(&request, &body)).await?;
        Ok((reply.status, reply.body))
    }

    async fn describe_kind(&mut self, _: Resource<Snapshot>, kind: String) -> Result<Option<String>> {
        Ok(self.waits.on("describe-kind", present(&mut self.snapshot)?.describe_kind(&kind)).await?)
    }

    fn record_event(&mut self, _: Resource<Snapshot>, regarding: String, event: String) -> Result<()> {
        Ok(present(&mut self.snapshot)?.record_event(&regarding, &event)?)
    }

    fn note_index(
        &mut self,
        _: Resource<Snapshot>,
        reference: String,
        index: String,
        values: String,
    ) -> Result<()> {
        Ok(present(&mut self.snapshot)?.note_index(&reference, &index, &values)?)
    }
}

impl reconciling::Host for State {}

impl reconciling::HostSnapshot for State {
    fn controller(&mut self, _: Resource<Snapshot>) -> Result<u32> {
        Ok(present(&mut self.snapshot)?.controller())
    }

    fn object(&mut self, _: Resource<Snapshot>) -> Result<String> {
        Ok(present(&mut self.snapshot)?.object())
    }

    fn state(&mut self, _: Resource<Snapshot>) -> Result<String> {
        Ok(present(&mut self.snapshot)?.state().to_owned())
    }

    fn previous(&mut self, _: Resource<Snapshot>) -> Result<Option<String>> {
        Ok(present(&mut self.snapshot)?.previous())
    }

    fn config(&mut self, _: Resource<Snapshot>) -> Result<String> {
        Ok(present(&mut self.snapshot)?.config())
    }

    fn last_failure(&mut self, _: Resource<Snapshot>) -> Result<Option<String>> {
        Ok(present(&mut self.snapshot)?.last_failure())
    }

    async fn children(&mut self, _: Resource<Snapshot>, kind: String) -> Result<Vec<String>> {
        Ok(self.waits.on("children", present(&mut self.snapshot)?.children(&kind)).await?)
    }

    async fn outdated(&mut self, _: Resource<Snapshot>, wanted: String, options: String) -> Result<bool> {
        let weight = plan::weight(&wanted);
        self.memory.charge(weight)?;
        let answer =
            self.waits.on("outdated", present(&mut self.snapshot)?.outdated(&wanted, &options)).await;
        self.memory.refund(weight);
        Ok(answer?)
    }

    async fn get(
        &mut self,
        _: Resource<Snapshot>,
        reference: String,
        options: String,
    ) -> Result<Option<String>> {
        Ok(self.waits.on("get", present(&mut self.snapshot)?.get(&reference, &options)).await?)
    }

    async fn list(&mut self, _: Resource<Snapshot>, kind: String, options: String) -> Result<Vec<String>> {
        Ok(self.waits.on("list", present(&mut self.snapshot)?.list(&kind, &options)).await?)
    }

    async fn fetch(
        &mut self,
        _: Resource<Snapshot>,
        endpoint: String,
        request: String,
        body: Vec<u8>,
    ) -> Result<Result<Response, String>> {
        let reply =
            self.waits.on("fetch", present(&mut self.snapshot)?.fetch(&endpoint, &request, body)).await?;
        Ok(reply.map(|reply| Response { status: reply.status, headers: reply.headers, body: reply.body }))
    }

    fn failed_writes(&mut self, _: Resource<Snapshot>) -> Result<Vec<String>> {
        Ok(present(&mut self.snapshot)?.failed_writes())
    }

    async fn token(&mut self, _: Resource<Snapshot>, request: String) -> Result<Option<String>> {
        Ok(self.waits.on("token", present(&mut self.snapshot)?.token(&request)).await?)
    }

    async fn review_access(&mut self, _: Resource<Snapshot>, request: String) -> Result<String> {
        Ok(self.waits.on("review-access", present(&mut self.snapshot)?.review_access(&request)).await?)
    }

    async fn pod_log(&mut self, _: Resource<Snapshot>, request: String) -> Result<Option<String>> {
        Ok(self.waits.on("pod-log", present(&mut self.snapshot)?.pod_log(&request)).await?)
    }

    fn drop(&mut self, _: Resource<Snapshot>) -> Result<()> {
        Ok(())
    }
}

impl reconciling::HostPlan for State {
    fn new(&mut self) -> Result<Resource<Plan>> {
        Ok(self.table.push(Plan::default())?)
    }

    fn child(&mut self, plan: Resource<Plan>, object: String, options: String) -> Result<()> {
        Ok(self.plan(&plan, &[&object, &options])?.child(&object, &options)?)
    }

    fn create(&mut self, plan: Resource<Plan>, object: String, options: String) -> Result<String> {
        self.plan(&plan, &[&object, &options])?;
        Ok(self.table.get_mut(&plan)?.create(&mut present(&mut self.snapshot)?.names, &object, &options)?)
    }

    fn keep(&mut self, plan: Resource<Plan>, reference: String) -> Result<()> {
        Ok(self.plan(&plan, &[&reference])?.keep(&reference)?)
    }

    fn prune(&mut self, plan: Resource<Plan>, kind: String, options: String) -> Result<()> {
        Ok(self.plan(&plan, &[&kind, &options])?.prune(&kind, &options)?)
    }

    fn orphan(&mut self, plan: Resource<Plan>, reference: String) -> Result<()> {
        Ok(self.plan(&plan, &[&reference])?.orphan(&reference)?)
    }

    fn apply(&mut self, plan: Resource<Plan>, object: String, options: String) -> Result<()> {
        Ok(self.plan(&plan, &[&object, &options])?.apply(&object, &options)?)
    }

    fn unapply(&mut self, plan: Resource<Plan>, reference: String, options: String) -> Result<()> {
        Ok(self.plan(&plan, &[&reference, &options])?.unapply(&reference, &options)?)
    }

    fn patch(
        &mut self,
        plan: Resource<Plan>,
        reference: String,
        patch: String,
        options: String,
    ) -> Result<()> {
        Ok(self.plan(&plan, &[&reference, &patch, &options])?.patch(&reference, &patch, &options)?)
    }

    fn delete(&mut self, plan: Resource<Plan>, reference: String, options: String) -> Result<()> {
        Ok(self.plan(&plan, &[&reference, &options])?.delete(&reference, &options)?)
    }

    fn status(&mut self, plan: Resource<Plan>, value: String) -> Result<()> {
        Ok(self.plan(&plan, &[&value])?.status(&value)?)
    }

    fn condition(&mut self, plan: Resource<Plan>, condition: String) -> Result<()> {
        Ok(self.plan(&plan, &[&condition])?.condition(&condition)?)
    }

    fn remove_condition(&mut self, plan: Resource<Plan>, name: String) -> Result<()> {
        Ok(self.plan(&plan, &[&name])?.remove_condition(&name)?)
    }

    fn event(&mut self, plan: Resource<Plan>, event: String) -> Result<()> {
        Ok(self.plan(&plan, &[&event])?.event(&event)?)
    }

    fn requeue_after(&mut self, plan: Resource<Plan>, milliseconds: u64) -> Result<()> {
        Ok(self.plan(&plan, &[])?.requeue_after(milliseconds)?)
    }

    fn retry(&mut self, plan: Resource<Plan>, reason: String) -> Result<()> {
        Ok(self.plan(&plan, &[&reason])?.retry(&reason)?)
    }

    fn release(&mut self, plan: Resource<Plan>) -> Result<()> {
        Ok(self.plan(&plan, &[])?.release()?)
    }

    fn evict(&mut self, plan: Resource<Plan>, reference: String, options: String) -> Result<()> {
        Ok(self.plan(&plan, &[&reference, &options])?.evict(&reference, &options)?)
    }

    fn count(&mut self, plan: Resource<Plan>, name: String, labels: String, value: f64) -> Result<()> {
        Ok(self.plan(&plan, &[&name, &labels])?.count(&name, &labels, value)?)
    }

    fn set_gauge(&mut self, plan: Resource<Plan>, name: String, labels: String, value: f64) -> Result<()> {
        Ok(self.plan(&plan, &[&name, &labels])?.set_gauge(&name, &labels, value)?)
    }

    fn observe(&mut self, plan: Resource<Plan>, name: String, labels: String, value: f64) -> Result<()> {
        Ok(self.plan(&plan, &[&name, &labels])?.observe(&name, &labels, value)?)
    }

    fn drop(&mut self, plan: Resource<Plan>) -> Result<()> {
        self.memory.refund(self.table.delete(plan)?.weight());
        Ok(())
    }
}

impl reconciling::HostFailure for State {
    fn new(&mut self, message: String, options: String) -> Result<Resource<Failure>> {
        let message = clip(&message, LINE_BYTES);
        self.charge(&[&message, &options])?;
        Ok(self.table.push(Failure::from_plugin(&message, &options))?)
    }

    fn drop(&mut self, failure: Resource<Failure>) -> Result<()> {
        self.table.delete(failure)?;
        Ok(())
    }
}
