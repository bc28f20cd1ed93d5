//! Compiles, limits and calls plugins. This is the only crate that knows wasmtime.
//!
//! Every call runs in a fresh instance, on threads that the sandbox owns. A guest has no files,
//! sockets, arguments or environment, and its clocks and randomness come from its snapshot. Whatever
//! it does, its call ends in an [`Outcome`], within its [`Limits`].
//!
//! [`Sandbox::load`] turns a file's bytes into a [`Module`], and a [`Guest`] calls one.

mod burst;
mod cache;
mod call;
mod code;
mod compile;
mod contract;
mod engine;
mod error;
mod exports;
mod guest;
pub mod limits;
mod linked;
mod loader;
mod mappings;
mod memory;
mod module;
mod output;
mod priority;
mod sandbox;
mod scheduler;
mod seal;
mod settings;
mod shared_code;
mod split;
mod state;
mod supplier;
mod threads;
mod usable;
mod verdict;
mod wasi;
mod wasi_context;
mod wrap;

pub use crate::call::Outcome;
pub use crate::compile::compile_main;
pub use crate::error::Error;
pub use crate::guest::Guest;
pub use crate::limits::Limits;
pub use crate::module::Module;
pub use crate::output::LogLine;
pub use crate::priority::wake_promptly;
pub use crate::sandbox::Sandbox;
pub use crate::settings::Settings;
pub use crate::wrap::component;
