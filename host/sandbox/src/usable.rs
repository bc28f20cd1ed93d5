//! Machine code that wasmtime has accepted once, as a component or as a core module.

use wasmtime::component::Component;
use wasmtime::{Engine, Module};

use crate::code::Code;
use crate::compile::Target;

/// What a file of machine code is mapped as.
pub(crate) trait Compiled: Sized + Send + 'static {
    const TARGET: Target;

    fn load(code: &mut Code, engine: &Engine) -> wasmtime::Result<Self>;
}

impl Compiled for Component {
    const TARGET: Target = Target::Plugin;

    fn load(code: &mut Code, engine: &Engine) -> wasmtime::Result<Self> {
        code.load_component(engine)
    }
}

impl Compiled for Module {
    const TARGET: Target = Target::SharedCode;

    fn load(code: &mut Code, engine: &Engine) -> wasmtime::Result<Self> {
        code.load_module(engine)
    }
}

pub(crate) struct Usable<T> {
    code: Code,
    /// The mapping that has shown `code` to be usable, until it is first asked for.
    first: Option<T>,
}

impl<T: Compiled> Usable<T> {
    pub(crate) fn check(mut code: Code, engine: &Engine) -> wasmtime::Result<Self> {
        Ok(Usable { first: Some(T::load(&mut code, engine)?), code })
    }

    /// It may block on the disk.
    pub(crate) fn map(&mut self, engine: &Engine) -> wasmtime::Result<T> {
        self.first.take().map_or_else(|| T::load(&mut self.code, engine), Ok)
    }
}
