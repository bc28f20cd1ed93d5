//! Decides what runs. The runtime then runs it.
//!
//! ```text
//! sources (folder, cluster) -> desired -> plugins -> rollout (obtain, load, gate, canary) -> runtime
//!                                                       -> status -> server, the Plugin's status
//!                                                       -> webhooks
//! ```

pub mod allowed;
mod desired;
mod history;
mod host;
mod last_good;
pub mod leader;
pub mod log;
mod loopback;
mod plugins;
mod process;
mod record;
pub mod registry;
mod rollout;
pub mod run;
pub mod server;
pub mod signature;
pub mod sources;
mod state;
pub mod stranded;
pub mod tenants;
mod traces;
pub mod uninstall;
pub mod webhooks;
