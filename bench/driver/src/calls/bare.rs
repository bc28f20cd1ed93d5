//! A call with nothing of the host in it: wasmtime, and imports that give ready answers.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use wasmtime::{
    Store, StoreContextMut,
    component::{
        ComponentExportIndex, InstancePre, Linker, LinkerInstance, Resource, ResourceType, WasmStr,
        types::ComponentItem,
    },
};

use super::{
    cost::{self, Cost},
    hosted::{Answers, Hosted},
};

struct Snapshot;
struct Plan;
struct Failure;

struct State {
    answers: Arc<Answers>,
    actions: usize,
}

fn define(interface: &mut LinkerInstance<State>, name: &str) -> wasmtime::Result<()> {
    type Me = (Resource<Snapshot>,);
    let act = |mut store: StoreContextMut<State>| {
        store.data_mut().actions += 1;
        Ok(())
    };
    match name {
        "snapshot" => interface.resource(name, ResourceType::host::<Snapshot>(), |_, _| Ok(())),
        "plan" => interface.resource(name, ResourceType::host::<Plan>(), |_, _| Ok(())),
        "failure" => interface.resource(name, ResourceType::host::<Failure>(), |_, _| Ok(())),
        "[method]snapshot.controller" => interface.func_wrap(name, |_, _: Me| Ok((0_u32,))),
        "[method]snapshot.state" => interface.func_wrap(name, |_, _: Me| Ok(("live",))),
        "[method]snapshot.object" => {
            interface.func_wrap(name, |store, _: Me| Ok((store.data().answers.object.clone(),)))
        }
        "[method]snapshot.config" => {
            interface.func_wrap(name, |store, _: Me| Ok((store.data().answers.config.clone(),)))
        }
        "[method]snapshot.children" => interface
            .func_wrap(name, |store, _: (Resource<Snapshot>, WasmStr)| {
                Ok((store.data().answers.children.clone(),))
            }),
        "[method]snapshot.outdated" => {
            interface.func_wrap(name, |_, _: (Resource<Snapshot>, WasmStr, WasmStr)| Ok((false,)))
        }
        "[constructor]plan" => interface.func_wrap(name, |_, (): ()| Ok((Resource::<Plan>::new_own(0),))),
        "[method]plan.child" | "[method]plan.prune" => {
            interface.func_wrap(name, move |store, _: (Resource<Plan>, WasmStr, WasmStr)| act(store))
        }
        "[method]plan.status" | "[method]plan.condition" => {
            interface.func_wrap(name, move |store, _: (Resource<Plan>, WasmStr)| act(store))
        }
        _ => {
            let complaint = format!("the bare side has no answer for {name}");
            interface.func_new(name, move |_, _, _, _| Err(wasmtime::format_err!("{complaint}")))
        }
    }
}

pub struct Bare {
    linked: InstancePre<State>,
    reconcile: ComponentExportIndex,
    answers: Arc<Answers>,
}

impl Bare {
    /// With the machine code, the engine and the answers of `hosted`.
    pub fn beside(hosted: &Hosted) -> Result<Self> {
        let component = &hosted.module().component()?;
        let (engine, mut linker) = (component.engine(), Linker::new(component.engine()));
        for (name, import) in component.component_type().imports(engine) {
            let ComponentItem::ComponentInstance(items) = import.ty else { continue };
            let mut interface = linker.instance(name)?;
            for (name, item) in items.exports(engine) {
                if matches!(item.ty, ComponentItem::ComponentFunc(_) | ComponentItem::Resource(_)) {
                    define(&mut interface, name)?;
                }
            }
        }
        Ok(Self {
            linked: linker.instantiate_pre(component)?,
            reconcile: component
                .get_export_index(None, "reconcile")
                .context("the plugin has no `reconcile`")?,
            answers: Arc::new(hosted.answers()?),
        })
    }

    fn call(&self) -> Result<()> {
        let mut store = Store::new(self.linked.engine(), State { answers: self.answers.clone(), actions: 0 });
        store.set_epoch_deadline(u32::MAX.into());
        let instance = self.linked.instantiate(&mut store)?;
        let reconcile = instance
            .get_typed_func::<(Resource<Snapshot>,), (Result<Resource<Plan>, Resource<Failure>>,)>(
                &mut store,
                &self.reconcile,
            )?;
        let (returned,) = reconcile.call(&mut store, (Resource::new_borrow(0),))?;
        ensure!(returned.is_ok() && store.data().actions > 0, "the plugin planned nothing");
        Ok(())
    }

    pub fn time(&self, calls: usize) -> Result<Cost> {
        cost::time(calls, |calls| (0..calls).try_for_each(|_| self.call()))
    }
}
