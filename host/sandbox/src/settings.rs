//! What the host tells a sandbox as it starts.

use std::ffi::OsString;
use std::path::PathBuf;

/// What holds for all the guests of a sandbox.
#[derive(Clone, Debug)]
pub struct Settings {
    /// A folder of the sandbox's own, for compiled modules. Without one, every start compiles again.
    pub cache_dir: Option<PathBuf>,
    /// The command that runs [`crate::compile_main`]. The sandbox appends that function's arguments.
    pub compiler: Vec<OsString>,
    /// A bound on the memory of all running calls together, in bytes.
    pub total_memory: Option<u64>,
}
