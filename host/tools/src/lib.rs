//! What a plugin's author runs: `new`, `build`, `codegen`, `dev`, `test`, `plan`, `replay` and `rbac`.

pub mod cases;
pub mod codegen;
pub mod crd;
pub mod dev;
pub mod module_file;
pub mod plugin_file;
pub mod preview;
pub mod replay;
pub mod roles;
pub mod scaffold;
