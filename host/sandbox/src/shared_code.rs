//! A compiled core module that several plugins import. It is mapped once, for as long as any of them is.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use wasmtime::{Engine, Module};

use crate::usable::Usable;

pub(crate) struct SharedCode(Mutex<(Usable<Module>, Weak<Module>)>);

impl SharedCode {
    pub(crate) fn new(code: Usable<Module>) -> SharedCode {
        SharedCode(Mutex::new((code, Weak::new())))
    }

    /// It may block on the disk.
    pub(crate) fn load(&self, engine: &Engine) -> wasmtime::Result<Arc<Module>> {
        let (code, mapped) = &mut *self.0.lock();
        if let Some(module) = mapped.upgrade() {
            return Ok(module);
        }
        let module = Arc::new(code.map(engine)?);
        *mapped = Arc::downgrade(&module);
        Ok(module)
    }
}
