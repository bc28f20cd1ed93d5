//! A component that is ready to be instantiated, and where its exports are.

use std::sync::Arc;

use wasmtime::Module;
use wasmtime::component::{ComponentExportIndex, InstancePre};

use crate::contract::ControllerIndices;
use crate::state::State;

/// A component whose imports are all supplied.
#[derive(Clone)]
pub(crate) struct Linked {
    pub(crate) pre: InstancePre<State>,
    pub(crate) controller: ControllerIndices,
    /// These two are absent from a module that is built for the world `controller`.
    pub(crate) admit: Option<ComponentExportIndex>,
    pub(crate) convert: Option<ComponentExportIndex>,
    /// Only a module that is built for the world `controller-with-direct-mode` has this.
    pub(crate) route: Option<ComponentExportIndex>,
    /// While these are held, other plugins find the same mappings.
    _shared: Arc<[Arc<Module>]>,
}

impl Linked {
    pub(crate) fn new(pre: InstancePre<State>, shared: Arc<[Arc<Module>]>) -> wasmtime::Result<Linked> {
        // A lookup also finds every other version 1 of the interface.
        let find = |interface: &str, function: &str| {
            let interface = format!("tholepin:controller/{interface}@1.1.0");
            let interface = pre.component().get_export_index(None, &interface)?;
            pre.component().get_export_index(Some(&interface), function)
        };
        let (admit, convert) = (find("admission", "admit"), find("conversion", "convert"));
        let route = find("routing", "route");
        Ok(Linked { controller: ControllerIndices::new(&pre)?, admit, convert, route, pre, _shared: shared })
    }
}
