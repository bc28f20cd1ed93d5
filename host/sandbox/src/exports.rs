//! The functions that a plugin exports, each with its arguments.

use tholepin_model::failure::{CONVERSION_FAILED, Failure};
use tholepin_model::plan::{Plan, weight};
use tholepin_model::snapshot::Snapshot;
use wasmtime::Store;
use wasmtime::component::{ComponentExportIndex, Instance, Resource};

use crate::limits::LINE_BYTES;
use crate::linked::Linked;
use crate::output::clip;
use crate::state::State;

/// Makes `snapshot` the one of this call, and gives the guest's handle on it.
fn lend(store: &mut Store<State>, mut snapshot: Snapshot) -> Resource<Snapshot> {
    snapshot.limit_answers(store.data().memory.limit() as usize);
    store.data_mut().snapshot = Some(snapshot);
    Resource::new_borrow(0)
}

/// One of a plugin's exports, with its arguments.
pub(crate) trait Export: Send + 'static {
    type Output: Send + 'static;

    fn call(
        self,
        instance: (&Linked, Instance),
        store: &mut Store<State>,
    ) -> impl Future<Output = wasmtime::Result<Result<Self::Output, Failure>>> + Send;
}

pub(crate) struct Describe {
    pub(crate) config: String,
}

impl Export for Describe {
    type Output = String;

    async fn call(
        self,
        (linked, instance): (&Linked, Instance),
        store: &mut Store<State>,
    ) -> wasmtime::Result<Result<String, Failure>> {
        let instance = linked.controller.load(&mut *store, &instance)?;
        Ok(instance.call_describe(store, &self.config).await?.map_err(|message| {
            Failure::from_plugin(
                &clip(&message, LINE_BYTES),
                r#"{"reason":"InvalidConfig","permanent":true}"#,
            )
        }))
    }
}

/// A reconcile, and the `check` of its plan.
pub(crate) struct Reconcile<Check> {
    pub(crate) snapshot: Snapshot,
    pub(crate) check: Check,
}

impl<Check, Checking, T> Export for Reconcile<Check>
where
    Check: FnOnce(Plan) -> Checking + Send + 'static,
    Checking: Future<Output = Result<T, Failure>> + Send,
    T: Send + 'static,
{
    type Output = T;

    async fn call(
        self,
        (linked, instance): (&Linked, Instance),
        store: &mut Store<State>,
    ) -> wasmtime::Result<Result<T, Failure>> {
        let (instance, snapshot) =
            (linked.controller.load(&mut *store, &instance)?, lend(store, self.snapshot));
        Ok(match instance.call_reconcile(&mut *store, snapshot).await? {
            Ok(plan) => (self.check)(store.data_mut().table.delete(plan)?).await,
            Err(failure) => Err(store.data_mut().table.delete(failure)?),
        })
    }
}

/// A call of `admit` or `route`, which both take JSON and a snapshot, and the `check` of its answer.
pub(crate) struct Consult<Check> {
    pub(crate) function: fn(&Linked) -> Option<ComponentExportIndex>,
    pub(crate) request: String,
    pub(crate) snapshot: Snapshot,
    pub(crate) check: Check,
}

impl<Check, T> Export for Consult<Check>
where
    Check: FnOnce(&str) -> Result<T, Failure> + Send + 'static,
    T: Send + 'static,
{
    type Output = T;

    async fn call(
        self,
        (linked, instance): (&Linked, Instance),
        store: &mut Store<State>,
    ) -> wasmtime::Result<Result<T, Failure>> {
        let index =
            (self.function)(linked).ok_or_else(|| wasmtime::format_err!("the module lacks that export"))?;
        let function =
            instance.get_typed_func::<_, (Result<String, Resource<Failure>>,)>(&mut *store, index)?;
        let snapshot = lend(store, self.snapshot);
        Ok(match function.call_async(&mut *store, (self.request, snapshot)).await?.0 {
            Ok(answer) => store.data_mut().memory.charge(weight(&answer)).map(|()| (self.check)(&answer))?,
            Err(failure) => Err(store.data_mut().table.delete(failure)?),
        })
    }
}

/// One conversion of some objects, and the `check` of its results.
pub(crate) struct Convert<Check> {
    pub(crate) arguments: (u32, String, Vec<String>),
    pub(crate) check: Check,
}

impl<Check, T> Export for Convert<Check>
where
    Check: FnOnce(Vec<String>) -> Result<T, Failure> + Send + 'static,
    T: Send + 'static,
{
    type Output = T;

    async fn call(
        self,
        (linked, instance): (&Linked, Instance),
        store: &mut Store<State>,
    ) -> wasmtime::Result<Result<T, Failure>> {
        let index =
            linked.convert.ok_or_else(|| wasmtime::format_err!("the module does not export `convert`"))?;
        let convert = instance.get_typed_func::<_, (Result<Vec<String>, String>,)>(&mut *store, index)?;
        Ok(match convert.call_async(store, self.arguments).await?.0 {
            Ok(objects) => (self.check)(objects),
            Err(message) => Err(Failure::permanent(CONVERSION_FAILED, clip(&message, LINE_BYTES))),
        })
    }
}
