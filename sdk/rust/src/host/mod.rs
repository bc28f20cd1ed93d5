//! What a snapshot reads from and a plan is handed to: the real host in a module, and a fake elsewhere.
//! The two have the same methods, so the rest of the SDK is the same code on every target.

// The generated bindings, the borrowed handle, the allocator and the entropy hooks cross the module's boundary.
#![cfg_attr(target_arch = "wasm32", allow(unsafe_code))]

#[cfg(all(target_arch = "wasm32", not(feature = "own-allocator")))]
mod arena;
#[cfg(target_arch = "wasm32")]
pub mod bindings;
#[cfg(target_arch = "wasm32")]
pub(crate) mod runtime;
#[cfg(target_arch = "wasm32")]
mod wasm;

#[cfg(not(target_arch = "wasm32"))]
pub(crate) mod fake;
#[cfg(not(target_arch = "wasm32"))]
pub(crate) mod matching;

#[cfg(not(target_arch = "wasm32"))]
pub(crate) use fake::{HostPlan, HostSnapshot};
#[cfg(target_arch = "wasm32")]
pub(crate) use wasm::{HostPlan, HostSnapshot};
