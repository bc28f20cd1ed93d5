//! What it takes to write a plugin and try it: toolchains, templates, code generation and a local
//! control plane. All of it is synchronous, and quick to build, because `xtask` stands on it.

pub mod assets;
pub mod control_plane;
pub mod crd;
pub mod disk;
pub mod language;
pub mod neutron;
pub mod process;
pub mod progress;
pub mod project;
pub mod repository;
pub mod scaffold;
pub mod tools;
pub mod tree;
