//! Why a sandbox did not start, or a module did not load. Each message is one line, to follow the
//! name of the file.

use crate::limits::{COMPILE_TIME, MODULE_BYTES, quantity};
use crate::output::clip;

/// Why a sandbox did not start, or a module did not load.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The host lacks something that the sandbox needs.
    #[error("cannot start the sandbox: {0}")]
    Start(String),
    /// The file has no bytes.
    #[error("the file is empty, so it is not a WebAssembly module")]
    Empty,
    /// The file is something else.
    #[error("not a WebAssembly module: make one with `tholepin build`")]
    NotWasm,
    /// The file is past [`MODULE_BYTES`].
    #[error("the module has {0} bytes, and the limit is {limit}", limit = quantity(MODULE_BYTES as u64))]
    TooBig(usize),
    /// The file is WebAssembly, but this host cannot run it as a plugin.
    #[error("{0}")]
    Unfit(String),
    /// Compiling took longer than [`COMPILE_TIME`].
    #[error("compiling the module took longer than the limit of {} minutes", COMPILE_TIME.as_secs() / 60)]
    CompileTimeout,
    /// The compiler did not run to its end. Another try may succeed.
    #[error("cannot compile the module: {0}")]
    Compiler(String),
}

/// An error and its causes on one line. It may quote names that the module chose.
pub(crate) fn one_line(error: impl std::fmt::Display) -> String {
    clip(&format!("{error:#}").split_whitespace().collect::<Vec<_>>().join(" "), 1024)
}
