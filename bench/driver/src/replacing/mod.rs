//! A cluster that runs Reloader and trust-manager, or the host that replaces them: its objects, the
//! processes of each side, and the changes that they pass on.

pub mod changes;
pub mod objects;
pub mod processes;
