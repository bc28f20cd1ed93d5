//! What both `xtask` and the author's tools need: a local control plane, and the toolchains that
//! build a plugin. All of it is synchronous and quick to compile, because `xtask` waits for it.

pub mod assets;
pub mod control_plane;
pub mod disk;
pub mod language;
pub mod originals;
pub mod process;
pub mod progress;
pub mod project;
pub mod text;
pub mod tools;
pub mod tree;
