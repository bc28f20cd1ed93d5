//! Decides what runs. The runtime then runs it.
//!
//! ```text
//! sources (folder, cluster) -> desired -> plugins -> rollout (obtain, load, gate) -> runtime
//!                                                       -> status -> server, the Plugin's status
//!                                                       -> webhooks
//! ```

pub mod allocator;
pub mod allowed;
mod desired;
mod host;
mod last_good;
pub mod leader;
pub mod log;
mod plugins;
mod process;
pub mod registry;
mod rollout;
pub mod run;
pub mod server;
pub mod sources;
mod state;
pub mod uninstall;
pub mod webhooks;
